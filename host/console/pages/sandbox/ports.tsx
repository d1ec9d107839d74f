// Previews of the pages that a sandbox serves.
import { useState } from "preact/hooks";

import { sandboxFiles } from "../../api/files.ts";
import { routed } from "../../api/guest.ts";
import { attempt, hasStatus, textOf } from "../../api/http.ts";
import { now } from "../../api/status.ts";
import type { Sandbox } from "../../api/types.ts";
import { MIB } from "../../lib/format.ts";
import { useLoad } from "../../lib/load.ts";
import { Badge, Choice, Empty, Show } from "../../ui/basics.tsx";
import { Answers } from "../../ui/dialog.tsx";
import { Markup } from "../../ui/markup.tsx";

const SHOWN_MAX = 2 * MIB;
const LISTENERS_MAX = 50;
const LISTENING = /^ *\d+: [0-9A-F]+:([0-9A-F]{4}) \S+ 0A /gm;
const MODES = [
  ["live", "Live, at its own host name"],
  ["still", "Still, without its scripts"],
] as const;

interface Target {
  port: number;
  page: string;
}

async function listeners(sandbox: Sandbox, signal: AbortSignal): Promise<number[]> {
  const read = async (table: string) => {
    try {
      return await textOf(await sandboxFiles(sandbox, now).read(table, signal), SHOWN_MAX, "cut");
    } catch (error) {
      if (hasStatus(error, 404)) return "";
      throw error;
    }
  };
  const tables = await Promise.all(["/proc/net/tcp", "/proc/net/tcp6"].map(read));
  const ports = Array.from(tables.join("\n").matchAll(LISTENING), ([, port]) =>
    parseInt(port!, 16),
  );
  return [...new Set(ports)].sort((a, b) => a - b).slice(0, LISTENERS_MAX);
}

/** It comes through the console's own origin, so it needs neither DNS nor public ports. */
function Still({ sandbox, port, page }: Target & { sandbox: Sandbox }) {
  const loaded = useLoad(async (signal) => {
    const reply = await attempt("GET", location.origin + page, routed(sandbox, port, { signal }));
    const type = reply.headers.get("Content-Type") ?? "";
    return { status: reply.status, type, text: await textOf(reply, SHOWN_MAX, "cut") };
  }, []);
  return (
    <Show of={loaded}>
      {({ status, type, text }) => (
        <>
          <div class="toolbar">
            <Badge tone={status < 400 ? "good" : "bad"}>{status || "redirect"}</Badge>
            <small>{type}</small>
          </div>
          {/html|svg/.test(type) ? (
            <Markup title="Preview" markup={text} />
          ) : (
            <pre class="output">{text}</pre>
          )}
        </>
      )}
    </Show>
  );
}

function Live({ sandbox, port, page }: Target & { sandbox: Sandbox }) {
  const domain = new URL(`https://${sandbox.domain}`);
  domain.port ||= location.port;
  const url = `https://${port}-${sandbox.sandboxID}.${domain.host}${page}`;
  return (
    <>
      <a href={url} target="_blank" rel="noreferrer">
        {url}
      </a>
      <iframe
        class="live"
        title="Preview"
        src={url}
        referrerpolicy="no-referrer"
        sandbox="allow-scripts allow-same-origin allow-forms"
      />
    </>
  );
}

export function Ports({ sandbox }: { sandbox: Sandbox }) {
  const canBeLive = !!sandbox.domain && !sandbox.trafficAccessToken;
  const [mode, setMode] = useState(canBeLive ? "live" : "still");
  const [target, setTarget] = useState<Target>();
  const open = useLoad((signal) => listeners(sandbox, signal), []);
  const Preview = mode === "live" ? Live : Still;

  return (
    <>
      <form
        class="toolbar"
        onSubmit={(event) => {
          const answers = new Answers(event.currentTarget);
          event.preventDefault();
          setTarget({
            port: answers.number("port")!,
            page: answers.text("page").replace(/^\/?/, "/"),
          });
        }}
      >
        <input
          name="port"
          aria-label="Port"
          placeholder="Port"
          type="number"
          min={1}
          max={65535}
          defaultValue={target && `${target.port}`}
          required
        />
        <input name="page" aria-label="Path" placeholder="/" />
        <button class="primary">Preview</button>
        {canBeLive && <Choice label="Kind of preview" of={MODES} value={mode} onChange={setMode} />}
      </form>
      <Show of={open}>
        {(ports) => (
          <div class="toolbar">
            <span>{ports.length ? "Listening:" : "Nothing is listening."}</span>
            {ports.map((port) => (
              <button key={port} onClick={() => setTarget({ port, page: "/" })}>
                {port}
              </button>
            ))}
            <button class="link" onClick={open.reload}>
              Look again
            </button>
          </div>
        )}
      </Show>
      {target ? (
        <Preview key={target} sandbox={sandbox} {...target} />
      ) : (
        <Empty>Choose a port to see the page that it serves.</Empty>
      )}
    </>
  );
}
