// One template's builds, and one build's log.
import { useLayoutEffect, useRef } from "preact/hooks";

import { OWN, call, get, getAll, path } from "../api/http.ts";
import { counted, mebibytes, sentence } from "../lib/format.ts";
import { LIVE_MS, useLoad } from "../lib/load.ts";
import { link } from "../lib/route.ts";
import { Action } from "../ui/action.tsx";
import { Ago, Badge, Notice, Page, Show } from "../ui/basics.tsx";
import { Table } from "../ui/table.tsx";

const FOLLOW_MS = 1000;
const TONES: Record<string, "good" | "bad"> = { ready: "good", error: "bad" };

export interface Build {
  buildID: string;
  name: string;
  tags: string[];
  status: string;
  cpuCount: number;
  memoryMB: number;
  createdAt: string;
}

export const BuildStatus = ({ status }: { status: string }) => (
  <Badge tone={TONES[status] ?? "warning"}>{status}</Badge>
);

export const sizeOf = (of: { cpuCount: number; memoryMB: number }) =>
  `${counted(of.cpuCount, "CPU")}, ${mebibytes(of.memoryMB)}`;

export const Builds = ({ builds }: { builds: Build[] }) => (
  <Table
    label="Builds"
    rows={builds.toSorted((a, b) => b.createdAt.localeCompare(a.createdAt))}
    keyOf={({ buildID }) => buildID}
    empty="There has been no build since the appliance started."
    columns={[
      [
        "Build",
        ({ name, buildID }) => <a href={link("templates", name, buildID)}>{buildID}</a>,
        "code",
      ],
      ["Template", ({ name }) => name],
      ["Status", ({ status }) => <BuildStatus status={status} />],
      ["Tags", ({ tags }) => tags.join(", "), "wide"],
      ["Size", sizeOf],
      ["Begun", ({ createdAt }) => <Ago time={createdAt} />],
    ]}
  />
);

export function TemplatePage({ name }: { name: string }) {
  const builds = useLoad(
    (signal) => getAll<Build>(path`/templates/${name}/builds`, signal),
    [name],
    LIVE_MS,
  );
  return (
    <Page title={name}>
      <Show of={builds}>{(loaded) => <Builds builds={loaded} />}</Show>
    </Page>
  );
}

interface Progress {
  status: string;
  logEntries: { message: string }[];
  reason?: { message: string };
}

const hasEnded = ({ status }: Progress) => status in TONES;

async function follow(route: string, signal: AbortSignal, last?: Progress): Promise<Progress> {
  if (last && hasEnded(last)) return last;
  const logEntries = [...(last?.logEntries ?? [])];
  for (;;) {
    const page = await get<Progress>(route, signal, { logsOffset: logEntries.length });
    if (!page.logEntries.length) return { ...page, logEntries };
    logEntries.push(...page.logEntries);
  }
}

/** It keeps to its end, unless the reader has scrolled away. */
function Log({ text }: { text: string }) {
  const shown = useRef<HTMLPreElement>(null);
  const isAtEnd = useRef(true);
  useLayoutEffect(
    () => void (isAtEnd.current && shown.current?.scrollTo(0, shown.current.scrollHeight)),
    [text],
  );
  return (
    <pre
      ref={shown}
      class="output log"
      role="log"
      aria-label="Build log"
      tabIndex={0}
      onScroll={({ currentTarget: log }) =>
        (isAtEnd.current = log.scrollHeight - log.scrollTop - log.clientHeight < 8)
      }
    >
      {text || "It has logged nothing, or the appliance has restarted since."}
    </pre>
  );
}

export function BuildPage({ name, id }: { name: string; id: string }) {
  const route = path`/templates/${name}/builds/${id}`;
  const loaded = useLoad<Progress>(
    (signal, last) => follow(`${route}/status`, signal, last),
    [route],
    FOLLOW_MS,
  );
  const cancel = loaded.data && !hasEnded(loaded.data) && (
    <Action look="danger" run={() => call("DELETE", OWN + route)} then={loaded.reload}>
      Cancel the build
    </Action>
  );

  return (
    <Page
      title={`Build of ${name}`}
      beside={loaded.data && <BuildStatus status={loaded.data.status} />}
      actions={cancel}
    >
      <Show of={loaded}>
        {({ logEntries, reason }) => (
          <>
            {reason && <Notice tone="bad">{sentence(reason.message)}</Notice>}
            <Log text={logEntries.map(({ message }) => message).join("\n")} />
          </>
        )}
      </Show>
    </Page>
  );
}
