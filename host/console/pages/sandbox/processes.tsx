// The commands that were started through the API, and on request all that the guest runs.
import { useState } from "preact/hooks";

import { checkRunning, fromBase64, rpc, watch } from "../../api/guest.ts";
import type { Sandbox } from "../../api/types.ts";
import { MIB, bytes } from "../../lib/format.ts";
import { LIVE_MS, useLoad } from "../../lib/load.ts";
import { Action } from "../../ui/action.tsx";
import { Card, Empty, Show } from "../../ui/basics.tsx";
import { Table } from "../../ui/table.tsx";

const PS_TIMEOUT_MS = 60_000;
const PS_OUTPUT_MAX = 4 * MIB;
const PS = [
  "-ww",
  "-N",
  "--ppid",
  "2",
  "--pid",
  "2",
  "-o",
  "pid=,user:32=,pcpu=,rss=,args=",
  "--sort=-pcpu",
];

interface Command {
  pid: number;
  tag?: string;
  config: { cmd: string; args?: string[]; cwd?: string };
}

async function listAll(sandbox: Sandbox) {
  const request = { process: { cmd: "ps", args: PS }, stdin: false };
  const decoder = new TextDecoder();
  let text = "";
  for await (const { data, end } of watch(
    sandbox,
    "Start",
    request,
    AbortSignal.timeout(PS_TIMEOUT_MS),
  )) {
    text += decoder.decode(fromBase64(data?.stdout ?? ""), { stream: true });
    if (text.length > PS_OUTPUT_MAX) throw new Error("the sandbox's ps prints too much");
    if (end?.exitCode)
      throw new Error(`this needs the ps of procps, and the sandbox's gave ${end.status}`);
  }
  return Array.from(
    text.matchAll(/^ *(\d+) +(\S+) +(\S+) +(\d+) +(.*)$/gm),
    ([, pid, user, cpu, kib, line], at) => ({
      at,
      pid,
      user,
      cpu,
      memory: Number(kib) * 1024,
      line: line ?? "",
    }),
  );
}

export function Processes({ sandbox }: { sandbox: Sandbox }) {
  const [all, setAll] = useState<Awaited<ReturnType<typeof listAll>>>();
  const commands = useLoad(
    async (signal) => {
      await checkRunning(sandbox, signal);
      return rpc<{ processes?: Command[] }>(sandbox, "/process.Process/List", {}, signal);
    },
    [],
    LIVE_MS,
  );
  const signal = (pid: number, name: string) =>
    rpc(sandbox, "/process.Process/SendSignal", { process: { pid }, signal: `SIGNAL_${name}` });

  return (
    <>
      <Card title="Commands">
        <Show of={commands}>
          {({ processes = [] }) => (
            <Table
              label="Commands"
              rows={processes}
              keyOf={({ pid }) => pid}
              empty="No command or terminal is running."
              columns={[
                ["PID", ({ pid }) => pid, "number"],
                [
                  "Command",
                  ({ config }) => [config.cmd, ...(config.args ?? [])].join(" "),
                  "wide code",
                ],
                ["Tag", ({ tag }) => tag && <span class="tag">{tag}</span>],
              ]}
              actions={({ pid }) => (
                <>
                  <Action run={() => signal(pid, "SIGTERM")} then={commands.reload}>
                    Terminate
                  </Action>
                  <Action look="danger" run={() => signal(pid, "SIGKILL")} then={commands.reload}>
                    Kill
                  </Action>
                </>
              )}
            />
          )}
        </Show>
      </Card>
      <Card
        title="All processes"
        actions={<Action run={async () => setAll(await listAll(sandbox))}>Run ps</Action>}
      >
        {all ? (
          <Table
            label="Processes"
            rows={all}
            keyOf={({ at }) => at}
            search={({ user, line }) => `${user} ${line}`}
            empty="It listed none."
            columns={[
              ["PID", ({ pid }) => pid, "number"],
              ["User", ({ user }) => user],
              ["CPU", ({ cpu }) => `${cpu}%`, "number"],
              ["Memory", ({ memory }) => bytes(memory), "number"],
              ["Command", ({ line }) => line, "wide code"],
            ]}
          />
        ) : (
          <Empty>
            Listing them runs a command in the sandbox, so it is done only when you ask.
          </Empty>
        )}
      </Card>
    </>
  );
}
