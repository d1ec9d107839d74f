// Traffic as it happens, newest first.
import { useMemo, useState } from "preact/hooks";

import { OWN, get, path } from "../api/http.ts";
import type { Flow } from "../api/types.ts";
import { counted } from "../lib/format.ts";
import { LIVE_MS, useLoad } from "../lib/load.ts";
import { link } from "../lib/route.ts";
import { Action } from "../ui/action.tsx";
import { Badge, Choice, Clock, Show } from "../ui/basics.tsx";
import { type Column, Table } from "../ui/table.tsx";
import { allow, routeOf } from "./policy.tsx";

const KEPT = 2048;
const RECENT = 5;
const OUTCOMES = [
  ["", "Allowed and denied"],
  ["denied", "Denied"],
  ["allowed", "Allowed"],
] as const;

async function loadFlows(route: string, signal: AbortSignal, last: Flow[] = []): Promise<Flow[]> {
  const newest = last[0];
  // Asking for the newest again shows whether the numbers have begun anew, as they do at a boot.
  let after = newest && newest.number - 1;
  let fresh: Flow[] = [];
  for (let more = true; more && fresh.length < 2 * KEPT; after = fresh[0]?.number) {
    const page = await get<{ flows: Flow[]; more: boolean }>(route, signal, { after });
    fresh = [...page.flows.reverse(), ...fresh];
    more = page.more;
  }
  const oldest = fresh.at(-1);
  if (newest && (!oldest || (oldest.number === newest.number && oldest.time !== newest.time))) {
    return loadFlows(route, signal);
  }
  const added = fresh.filter(({ number }) => number !== newest?.number);
  return added.length ? [...added, ...last].slice(0, KEPT) : last;
}

const useFlows = (route: string) =>
  useLoad<Flow[]>((signal, last) => loadFlows(route, signal, last), [route], LIVE_MS);

function targetOf({ kind, host, address, port, count = 0 }: Flow): string {
  if (kind === "unrecorded") return counted(count, "refusal");
  if (kind === "inbound") return `from ${address} to port ${port}`;
  return `${host ?? address ?? ""}${port ? `:${port}` : ""}`;
}

function detailOf(flow: Flow): string {
  if (flow.kind === "lookup") return `DNS ${flow.type ?? ""}`;
  const what = flow.method ? `${flow.method} ${flow.path ?? ""}` : (flow.protocol ?? "");
  return flow.secrets ? `${what}, with ${flow.secrets}` : what;
}

const outcomeOf = ({ allowed }: Flow) => (allowed ? "allowed" : "denied");
/** Any other refusal would stand whatever the team allowed. */
const lacksRule = (flow: Flow) => !flow.allowed && flow.rule.startsWith("team default");

const SANDBOX: Column<Flow> = [
  "Sandbox",
  ({ sandboxID = "" }) => <a href={link("sandboxes", sandboxID, "network")}>{sandboxID}</a>,
  "code",
];

interface Props {
  flows: Flow[];
  team?: string;
  then?: () => void;
}

function tableOf({ flows, team, then }: Props) {
  const columns: Column<Flow>[] = [
    ["Time", ({ time }) => <Clock time={time} />],
    ["Outcome", (flow) => <Badge tone={flow.allowed ? "good" : "bad"}>{outcomeOf(flow)}</Badge>],
    ...(flows[0]?.sandboxID ? [SANDBOX] : []),
    ["To", targetOf, "wide code"],
    ["What", detailOf, "wide"],
    ["Why", ({ rule }) => rule, "wide"],
  ];
  return {
    columns,
    rows: flows,
    keyOf: ({ number }: Flow) => number,
    actions: (flow: Flow) =>
      lacksRule(flow) && (
        <Action needs="administrator" run={() => allow(team, flow)} then={then}>
          Allow
        </Action>
      ),
  };
}

function Traffic({ route, ...props }: Omit<Props, "flows"> & { route: string }) {
  const loaded = useFlows(route);
  const [outcome, setOutcome] = useState("");
  /** Rows that move cannot be read, or pointed at. */
  const [held, setHeld] = useState<Flow[]>();
  const all = held ?? loaded.data;
  const flows = useMemo(
    () => all?.filter((flow) => !outcome || outcomeOf(flow) === outcome) ?? [],
    [all, outcome],
  );
  const filters = (
    <>
      <Choice label="Outcome" of={OUTCOMES} value={outcome} onChange={setOutcome} />
      <button onClick={() => setHeld(held ? undefined : loaded.data)}>
        {held ? "Follow" : "Hold"}
      </button>
    </>
  );

  return (
    <Show of={loaded}>
      {() => (
        <Table
          {...tableOf({ flows, ...props })}
          label="Flows"
          search={(flow) => [flow.sandboxID, targetOf(flow), detailOf(flow), flow.rule].join(" ")}
          filters={filters}
          empty={`There has been no ${outcome} traffic.`}
        />
      )}
    </Show>
  );
}

export const TeamFlows = ({ team, then }: { team: string; then: () => void }) => (
  <Traffic key={team} route={routeOf(team, "flows")} team={team} then={then} />
);

export const SandboxFlows = ({ id }: { id: string }) => (
  <Traffic route={path`${OWN}/sandboxes/${id}/flows`} />
);

/** The latest for each destination. */
function latestDenials(flows: Flow[]): Flow[] {
  const seen = new Set<string>();
  const isNew = (target: string) => !seen.has(target) && seen.add(target);
  return flows.filter((flow) => !flow.allowed && isNew(targetOf(flow))).slice(0, RECENT);
}

export const RecentDenials = () => (
  <Show of={useFlows(routeOf(undefined, "flows"))}>
    {(flows) => (
      <Table
        {...tableOf({ flows: latestDenials(flows) })}
        label="Denied flows"
        empty="Nothing of your team's has been blocked."
      />
    )}
  </Show>
);
