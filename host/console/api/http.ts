// Requests to the appliance, and whether it answers.
import { Store } from "../lib/store.ts";

export const OWN = "/redoubt/v1";
export const PROOF_HEADER = "X-Redoubt-Proof";
export const PROOF_KEPT = "redoubt.proof";

export const CANCELLED = 499;

export class ApiError extends Error {
  /** 0 if no answer came. */
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

export const hasStatus = (error: unknown, ...statuses: number[]) =>
  error instanceof ApiError && statuses.includes(error.status);

/** Whether the same request may work in a moment. */
export const isPassing = (error: unknown) => hasStatus(error, 0, 429, 502, 503, 504);

export const reachable = new Store(true);
/** Why the sign-in that this page had no longer holds. */
export const refusal = new Store("");

/** The half of a sign-in that is not in its cookie. Every tab of this origin shares it. */
export const proof = {
  get: () => localStorage.getItem(PROOF_KEPT) ?? "",
  set: (value: string) => localStorage.setItem(PROOF_KEPT, value),
  clear: () => localStorage.removeItem(PROOF_KEPT),
};

/** In a cluster: the node whose own state is shown, whichever node answers. */
export const node = new Store("");
const OF_NODE =
  /^\/redoubt\/v1\/(status|usage|(teams\/[^/]+\/)?flows|audit|update|backup|restore|support|clock)\b/;
const nodeFor = (target: string) => (OF_NODE.test(target) && node.value) || undefined;

type Query = Record<string, string | number | boolean | undefined>;

/** A tag for paths, which keeps each value to one segment. */
export function path(texts: TemplateStringsArray, ...values: (string | number)[]): string {
  const segments = values.map((value, at) => {
    if (at === 0 && value === OWN && texts[0] === "") return value;
    if (/^\.{0,2}$/.test(`${value}`)) throw new ApiError(400, `"${value}" is not a name`);
    return encodeURIComponent(value);
  });
  return String.raw(texts, ...segments);
}

export function withQuery(target: string, query: Query = {}): string {
  const given = Object.entries(query).filter(([, value]) => value !== undefined);
  const text = new URLSearchParams(given.map(([name, value]) => [name, `${value}`])).toString();
  return text ? `${target}?${text}` : target;
}

/** A link cannot carry a header, so the routes that give a file take the proof in their query. */
export const downloadLink = (target: string, query: Query = {}) =>
  withQuery(target, { ...query, node: nodeFor(target), proof: proof.get() });

export interface Options {
  query?: Query;
  json?: unknown;
  body?: BodyInit;
  headers?: Record<string, string>;
  /** A token in the headers lets it in. The sign-in only names the user in the audit log. */
  byToken?: boolean;
  /** It is passed to a guest's own server, so the sign-in stays out of it. */
  isAnonymous?: boolean;
  signal?: AbortSignal;
}

export function lost(): ApiError {
  reachable.value = false;
  return new ApiError(0, "the appliance does not answer");
}

function headersOf(
  target: string,
  { json, headers, isAnonymous }: Options,
): Record<string, string> {
  const about = nodeFor(target);
  return {
    ...(about && { "X-Redoubt-Node": about }),
    ...(json !== undefined && { "Content-Type": "application/json" }),
    ...(!isAnonymous && proof.get() && { [PROOF_HEADER]: proof.get() }),
    ...headers,
  };
}

function refused(status: number, text: string, options: Options): ApiError {
  let message = text.slice(0, 500) || `the appliance gave status ${status}`;
  try {
    message = String((JSON.parse(text) as { message?: string }).message ?? message);
  } catch {
    // The interpreter's errors are plain text.
  }
  if (status === 401 && !options.byToken) refusal.value = message;
  return new ApiError(status, message);
}

/** Gives the reply whatever its status. */
export async function attempt(method: string, target: string, options: Options = {}) {
  try {
    const reply = await fetch(withQuery(target, options.query), {
      method,
      headers: headersOf(target, options),
      body: options.json === undefined ? options.body : JSON.stringify(options.json),
      credentials: options.isAnonymous ? "omit" : "same-origin",
      cache: "no-store",
      redirect: "manual",
      signal: options.signal,
    });
    reachable.value = true;
    return reply;
  } catch (error) {
    if (options.signal?.aborted) throw error;
    // A guest's server can make a browser refuse its reply, which says nothing of the appliance.
    if (!options.isAnonymous || !reachable.value) throw lost();
    throw new ApiError(0, "nothing came from that port that a browser accepts");
  }
}

export async function send(method: string, target: string, options: Options = {}) {
  const reply = await attempt(method, target, options);
  if (!reply.ok) throw refused(reply.status, await textOf(reply, 65536, "cut"), options);
  return reply;
}

/** A reply's body, as it arrives. */
export async function* chunksOf(reply: Response): AsyncGenerator<Uint8Array<ArrayBuffer>> {
  const reader = reply.body?.getReader();
  try {
    while (reader) {
      const { done, value } = await reader.read();
      if (done) return;
      yield value;
    }
  } catch {
    throw new ApiError(0, "the connection broke off");
  } finally {
    reader?.cancel().catch(() => {});
  }
}

/** A guest can send without end, so whatever is held whole has a limit. */
export async function blobOf(reply: Response, max: number, excess: "cut" | "refuse") {
  const chunks: Blob[] = [];
  let length = 0;
  for await (const chunk of chunksOf(reply)) {
    chunks.push(new Blob([chunk]));
    if ((length += chunk.length) <= max) continue;
    if (excess === "cut") break;
    throw new ApiError(413, `it is over the ${max / 2 ** 20} MiB that the console can take here`);
  }
  return new Blob(chunks).slice(0, max);
}

export const textOf = async (reply: Response, max: number, excess: "cut" | "refuse") =>
  (await blobOf(reply, max, excess)).text();

const WHOLE_MAX = 64 * 2 ** 20;

export async function* linesFrom(reply: Response): AsyncGenerator<string> {
  const decoder = new TextDecoder();
  let held = "";
  for await (const chunk of chunksOf(reply)) {
    const lines = decoder.decode(chunk, { stream: true }).split("\n");
    lines[0] = held + lines[0];
    held = lines.pop() ?? "";
    if (held.length > WHOLE_MAX) throw new ApiError(413, "a line of the reply is too long");
    yield* lines;
  }
  if (held) yield held;
}

const jsonOf = async <T>(reply: Response) =>
  JSON.parse((await textOf(reply, WHOLE_MAX, "refuse")) || "null") as T;

export const call = async <T = void>(method: string, target: string, options?: Options) =>
  jsonOf<T>(await send(method, target, options));

export const get = <T>(target: string, signal?: AbortSignal, query?: Query) =>
  call<T>("GET", target, { signal, query });

/** As get(), but null for what does not exist. */
export const find = <T>(target: string, signal?: AbortSignal) =>
  get<T>(target, signal).catch((error: unknown) => {
    if (hasStatus(error, 404)) return null;
    throw error;
  });

/** The whole of one of E2B's paged lists. */
export async function getAll<T>(target: string, signal?: AbortSignal): Promise<T[]> {
  const all: T[] = [];
  let nextToken: string | undefined;
  do {
    const reply = await send("GET", target, { signal, query: { nextToken } });
    all.push(...(await jsonOf<T[]>(reply)));
    nextToken = reply.headers.get("X-Next-Token") ?? undefined;
  } while (nextToken);
  return all;
}

export interface Progress {
  signal: AbortSignal;
  /** Takes the share that has been sent. */
  report: (share: number) => void;
}

/** fetch() cannot tell how much it has sent. */
export function upload<T = void>(
  method: string,
  target: string,
  file: Blob,
  options: Options,
  progress?: Progress,
): Promise<T> {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open(method, withQuery(target, options.query));
    const headers = { "Content-Type": "application/octet-stream", ...headersOf(target, options) };
    for (const [name, value] of Object.entries(headers)) request.setRequestHeader(name, value);
    request.upload.onprogress = ({ loaded, total }) => progress?.report(loaded / total);
    request.onerror = () => reject(new ApiError(0, "the upload broke off"));
    request.onabort = () => reject(new ApiError(CANCELLED, "the upload was cancelled"));
    request.onload = () =>
      request.status < 300
        ? resolve(JSON.parse(request.responseText || "null") as T)
        : reject(refused(request.status, request.responseText, options));
    progress?.signal.addEventListener("abort", () => request.abort());
    request.send(file);
  });
}
