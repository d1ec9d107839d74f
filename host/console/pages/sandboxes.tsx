// The team's sandboxes.
import { useMemo, useState } from "preact/hooks";

import { get } from "../api/http.ts";
import type { Sandbox } from "../api/types.ts";
import { mebibytes } from "../lib/format.ts";
import { LIVE_MS, useLoad } from "../lib/load.ts";
import { link } from "../lib/route.ts";
import { Action } from "../ui/action.tsx";
import { Ago, Choice, Page, Show } from "../ui/basics.tsx";
import { Table } from "../ui/table.tsx";
import { createSandbox } from "./sandbox/create.tsx";
import { Controls, State } from "./sandbox/lifecycle.tsx";

const STATES = [
  ["", "Running and paused"],
  ["running", "Running"],
  ["paused", "Paused"],
] as const;

const labelsOf = ({ metadata = {} }: Sandbox) =>
  Object.entries(metadata)
    .filter(([name]) => !name.startsWith("redoubt."))
    .map(([name, value]) => `${name}=${value}`);

export function Sandboxes() {
  const [wanted, setWanted] = useState("");
  const all = useLoad(
    (signal) => get<Sandbox[]>("/sandboxes", signal, { state: "running,paused" }),
    [],
    LIVE_MS,
  );
  const rows = useMemo(
    () => all.data?.filter(({ state }) => !wanted || state === wanted) ?? [],
    [all.data, wanted],
  );
  const create = (
    <Action look="primary" run={() => createSandbox()}>
      Create sandbox
    </Action>
  );

  return (
    <Page title="Sandboxes" actions={create}>
      <Show of={all}>
        {() => (
          <Table
            label="Sandboxes"
            rows={rows}
            keyOf={({ sandboxID }) => sandboxID}
            search={(each) => [each.sandboxID, each.alias, ...labelsOf(each)].join(" ")}
            filters={<Choice label="State" of={STATES} value={wanted} onChange={setWanted} />}
            empty={
              <p>
                Your team has no {wanted} sandboxes. <a href={link("start")}>Get started</a> shows
                how a program makes one.
              </p>
            }
            columns={[
              [
                "Sandbox",
                ({ sandboxID }) => <a href={link("sandboxes", sandboxID)}>{sandboxID}</a>,
                "code",
              ],
              ["State", (each) => <State of={each} />],
              ["Template", (each) => each.alias ?? each.templateID],
              [
                "Metadata",
                (each) =>
                  labelsOf(each)
                    .slice(0, 4)
                    .map((label) => (
                      <span key={label} class="tag" title={label}>
                        {label}
                      </span>
                    )),
                "wide",
              ],
              ["Memory", (each) => mebibytes(each.memoryMB), "number"],
              ["Started", (each) => <Ago time={each.startedAt} />],
              ["Ends", (each) => each.state === "running" && <Ago time={each.endAt} />],
            ]}
            actions={(each) => <Controls of={each} then={all.reload} />}
          />
        )}
      </Show>
    </Page>
  );
}
