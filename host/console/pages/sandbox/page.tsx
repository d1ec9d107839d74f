// One sandbox, a tab at a time.
import type { ComponentChildren } from "preact";
import { useMemo, useRef } from "preact/hooks";

import { homeOf, sandboxFiles } from "../../api/files.ts";
import { call, find, path } from "../../api/http.ts";
import { may } from "../../api/session.ts";
import { now } from "../../api/status.ts";
import type { Sandbox } from "../../api/types.ts";
import { LIVE_MS, useLoad } from "../../lib/load.ts";
import { go, link } from "../../lib/route.ts";
import { Action, tell } from "../../ui/action.tsx";
import { Badge, Empty, Page, Show, Tabs } from "../../ui/basics.tsx";
import { ask } from "../../ui/dialog.tsx";
import { Field } from "../../ui/field.tsx";
import { FileBrowser } from "../../ui/file_browser.tsx";
import { Unsaved } from "../../ui/file_editor.tsx";
import { SandboxFlows } from "../flows.tsx";
import { Cells } from "./cells.tsx";
import { History } from "./history.tsx";
import { Controls, State, setLifetime } from "./lifecycle.tsx";
import { Logs } from "./logs.tsx";
import { Ports } from "./ports.tsx";
import { Processes } from "./processes.tsx";
import { Summary } from "./summary.tsx";
import { Terminal } from "./terminal.tsx";

function Files({ sandbox }: { sandbox: Sandbox }) {
  const files = useMemo(() => sandboxFiles(sandbox, now), []);
  const home = useLoad((signal) => homeOf(sandbox, signal).catch(() => "/"), []);
  return <Show of={home}>{(folder) => <FileBrowser files={files} home={folder} />}</Show>;
}

interface Tab {
  title: string;
  View: (props: { sandbox: Sandbox }) => ComponentChildren;
  /** It calls into the guest. */
  enters?: boolean;
  /** What it shows cannot be had again, so it is only hidden by another tab, or by a pause. */
  stays?: boolean;
}

const TABS: Record<string, Tab> = {
  summary: { title: "Summary", View: Summary },
  terminal: { title: "Terminal", View: Terminal, enters: true, stays: true },
  files: { title: "Files", View: Files, enters: true },
  cells: { title: "Cells", View: Cells, enters: true, stays: true },
  history: { title: "History", View: History },
  processes: { title: "Processes", View: Processes, enters: true },
  ports: { title: "Ports", View: Ports, enters: true },
  network: { title: "Network", View: ({ sandbox }) => <SandboxFlows id={sandbox.sandboxID} /> },
  logs: { title: "Logs", View: ({ sandbox }) => <Logs id={sandbox.sandboxID} /> },
};

function Views({ sandbox, current }: { sandbox: Sandbox; current: string }) {
  const opened = useRef(new Set<string>()).current;
  const isShut = sandbox.state === "paused" && !!TABS[current]?.enters;
  const shown = isShut ? undefined : current;
  const tabs = Object.entries(TABS).filter(([, { enters }]) => !enters || may("member"));
  const to = (name: string) => link("sandboxes", sandbox.sandboxID, name);

  if (shown) opened.add(shown);
  return (
    <>
      <Tabs
        label="Parts of the sandbox"
        of={tabs.map(([name, { title }]) => [title, to(name)])}
        current={to(current)}
      />
      {!tabs.some(([name]) => name === current) ? (
        <Empty>There is no such tab for your role.</Empty>
      ) : (
        isShut && <Empty>The sandbox is paused. Resume it to use this.</Empty>
      )}
      {tabs.map(
        ([name, { View, stays }]) =>
          (name === shown || (stays && opened.has(name))) && (
            <div key={name} class="view" hidden={name !== shown}>
              <View sandbox={sandbox} />
            </div>
          ),
      )}
    </>
  );
}

const takeSnapshot = (route: string) =>
  ask({
    title: "Take a snapshot",
    body: (
      <Field
        name="name"
        label="Name"
        hint="It becomes a template, and replaces any snapshot of this name."
        required
      />
    ),
    verb: "Take",
    async run(answers) {
      await call("POST", `${route}/snapshots`, { json: { name: answers.text("name") } });
      tell(`Took the snapshot ${answers.text("name")}.`);
    },
  });

export function SandboxPage({ id, tab = "summary" }: { id: string; tab?: string }) {
  const route = path`/sandboxes/${id}`;
  const loaded = useLoad((signal) => find<Sandbox>(route, signal), [id], LIVE_MS);
  const sandbox = loaded.data;

  const actions = sandbox && (
    <>
      {sandbox.state === "running" && (
        <Action
          run={() => setLifetime("Set its time", "Set", `${route}/timeout`)}
          then={loaded.reload}
        >
          Set time
        </Action>
      )}
      <Action run={() => takeSnapshot(route)}>Snapshot</Action>
      <Controls of={sandbox} then={loaded.reload} onKilled={() => go("sandboxes")} />
    </>
  );
  const state = sandbox ? (
    <State of={sandbox} />
  ) : (
    sandbox === null && <Badge tone="bad">gone</Badge>
  );

  return (
    <Page title={id} beside={state} actions={actions}>
      <Show of={loaded}>
        {(found) =>
          found ? (
            <Views sandbox={found} current={tab} />
          ) : (
            <>
              <Unsaved id={id} />
              <Logs id={id} />
            </>
          )
        }
      </Show>
    </Page>
  );
}
