// Calls into a sandbox, in the Connect protocol that E2B's SDKs use.
import { ApiError, type Options, call, chunksOf, get, path, send } from "./http.ts";
import type { Sandbox } from "./types.ts";

export const ENVD_PORT = 49983;
const HEADER_LENGTH = 5;
const LAST = 2;
const STATUSES: Record<string, number> = { not_found: 404, unavailable: 503 };

export function routed(sandbox: Sandbox, port = ENVD_PORT, options: Options = {}): Options {
  const headers = {
    "E2b-Sandbox-Id": sandbox.sandboxID,
    "E2b-Sandbox-Port": `${port}`,
    "X-Access-Token": sandbox.envdAccessToken ?? "",
    ...(sandbox.trafficAccessToken && { "E2B-Traffic-Access-Token": sandbox.trafficAccessToken }),
  };
  return {
    ...options,
    byToken: true,
    isAnonymous: port !== ENVD_PORT,
    headers: { ...headers, ...options.headers },
  };
}

export const rpc = <T = void>(sandbox: Sandbox, name: string, json: object, signal?: AbortSignal) =>
  call<T>("POST", name, routed(sandbox, ENVD_PORT, { json, signal }));

/** A call can resume a paused sandbox, so this comes before any that the user did not ask for. */
export async function checkRunning({ sandboxID }: Sandbox, signal: AbortSignal): Promise<void> {
  const { state } = await get<Sandbox>(path`/sandboxes/${sandboxID}`, signal);
  if (state !== "running") throw new ApiError(503, "the sandbox is paused");
}

export interface ProcessEvent {
  start?: { pid: number };
  data?: { stdout?: string; stderr?: string; pty?: string };
  end?: { exitCode?: number; status: string };
}

function envelope(message: object): Blob {
  const text = new TextEncoder().encode(JSON.stringify(message));
  const header = new DataView(new ArrayBuffer(HEADER_LENGTH));
  header.setUint32(1, text.length);
  return new Blob([header, text]);
}

/** The events of a command that this starts, or attaches to. */
export async function* watch(
  sandbox: Sandbox,
  method: "Start" | "Connect",
  request: object,
  signal: AbortSignal,
): AsyncGenerator<ProcessEvent> {
  const headers = { "Content-Type": "application/connect+json", "Keepalive-Ping-Interval": "20" };
  const options = routed(sandbox, ENVD_PORT, { body: envelope(request), headers, signal });
  let held = new Uint8Array();

  for await (const chunk of chunksOf(await send("POST", `/process.Process/${method}`, options))) {
    const joined = new Uint8Array(held.length + chunk.length);
    joined.set(held);
    joined.set(chunk, held.length);
    for (held = joined; held.length >= HEADER_LENGTH;) {
      const end = HEADER_LENGTH + new DataView(held.buffer, held.byteOffset).getUint32(1);
      if (held.length < end) break;
      const { event, error } = JSON.parse(
        new TextDecoder().decode(held.subarray(HEADER_LENGTH, end)),
      ) as { event: ProcessEvent; error?: { code: string; message: string } };
      if (error) throw new ApiError(STATUSES[error.code] ?? 500, error.message);
      if (held[0] === LAST) return;
      held = held.subarray(end);
      yield event;
    }
  }
  throw new ApiError(0, "the connection broke off");
}

export const fromBase64 = (text: string) =>
  Uint8Array.from(atob(text), (each) => each.charCodeAt(0));

export const toBase64 = (bytes: Uint8Array) =>
  btoa(Array.from(bytes, (each) => String.fromCharCode(each)).join(""));
