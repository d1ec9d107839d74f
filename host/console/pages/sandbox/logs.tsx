// A sandbox's log, which outlasts it.
import { get, path } from "../../api/http.ts";
import { LIVE_MS, useLoad } from "../../lib/load.ts";
import { Badge, Clock, Show } from "../../ui/basics.tsx";
import { Table } from "../../ui/table.tsx";

interface Entry {
  timestamp: string;
  level: string;
  message: string;
  fields: { source: string };
}

export function Logs({ id }: { id: string }) {
  const query = { direction: "backward", limit: 1000 };
  const loaded = useLoad(
    (signal) => get<{ logs: Entry[] }>(path`/v2/sandboxes/${id}/logs`, signal, query),
    [id],
    LIVE_MS,
  );
  return (
    <Show of={loaded}>
      {({ logs }) => (
        <Table
          label="Log"
          rows={logs.map((entry, at) => ({ ...entry, number: logs.length - at }))}
          keyOf={({ number }) => number}
          search={({ level, message }) => `${level} ${message}`}
          empty="Nothing has been logged."
          columns={[
            ["Time", ({ timestamp }) => <Clock time={timestamp} />],
            [
              "Level",
              ({ level }) => (
                <Badge tone={level === "error" ? "bad" : level === "warn" ? "warning" : "plain"}>
                  {level}
                </Badge>
              ),
            ],
            ["From", ({ fields }) => fields.source],
            ["Message", ({ message }) => message, "wide code"],
          ]}
        />
      )}
    </Show>
  );
}
