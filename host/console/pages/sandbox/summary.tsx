// What a sandbox is, and what it uses.
import { get, path } from "../../api/http.ts";
import type { Sandbox } from "../../api/types.ts";
import { MIB, bytes, counted, mebibytes, percent } from "../../lib/format.ts";
import { useLoad } from "../../lib/load.ts";
import { Ago, Card, Empty, Facts, Show } from "../../ui/basics.tsx";
import { Chart } from "../../ui/chart.tsx";

const SAMPLED_MS = 5000;

interface Sample {
  timestampUnix: number;
  cpuUsedPct: number;
  memUsed: number;
  memCache: number;
  diskUsed: number;
}

function Metrics({ id }: { id: string }) {
  const loaded = useLoad(
    (signal) => get<Sample[]>(path`/sandboxes/${id}/metrics`, signal),
    [id],
    SAMPLED_MS,
  );
  const charts = (samples: Sample[]) => {
    const common = { samples, timeOf: (each: Sample) => each.timestampUnix };
    const sized = { ...common, as: bytes, isBinary: true, reach: 4 * MIB };
    return (
      <div class="charts">
        <Chart
          {...common}
          title="CPU"
          as={percent}
          reach={100}
          series={[["Used", (each) => each.cpuUsedPct]]}
        />
        <Chart
          {...sized}
          title="Memory"
          series={[
            ["Used", (each) => each.memUsed],
            ["Cache", (each) => each.memCache],
          ]}
        />
        <Chart {...sized} title="Disk" series={[["Used", (each) => each.diskUsed]]} />
      </div>
    );
  };
  return (
    <Show of={loaded}>
      {(samples) => (samples.length ? charts(samples) : <Empty>It has no metrics yet.</Empty>)}
    </Show>
  );
}

export function Summary({ sandbox }: { sandbox: Sandbox }) {
  const { lifecycle, metadata = {}, volumeMounts = [] } = sandbox;
  const isRunning = sandbox.state === "running";
  const ending = !isRunning ? "Paused" : lifecycle?.onTimeout === "pause" ? "Pauses" : "Ends";

  return (
    <>
      <Card title="Details">
        <Facts
          of={[
            ["Template", sandbox.alias ?? sandbox.templateID],
            ["Size", `${counted(sandbox.cpuCount, "CPU")}, ${mebibytes(sandbox.memoryMB)}`],
            ["Disk", mebibytes(sandbox.diskSizeMB)],
            ["Started", <Ago time={sandbox.startedAt} />],
            [ending, <Ago time={sandbox.endAt} />],
            ...volumeMounts.map(({ name, path }): [string, string] => [`Volume ${name}`, path]),
          ]}
        />
      </Card>
      {Object.keys(metadata).length > 0 && (
        <Card title="Metadata">
          <Facts of={Object.entries(metadata)} />
        </Card>
      )}
      {isRunning && <Metrics id={sandbox.sandboxID} />}
    </>
  );
}
