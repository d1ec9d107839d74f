/**
 * Runs the redoubt CLI, which holds the login, the pinned CA and the rules of a workspace.
 * Trusts: its JSON, but no text in it that a guest chose, and no length of output.
 */
import { spawn } from "node:child_process";

export const OUTPUT_MAX = 64 << 20;
const ERRORS_KEPT = 16 << 10;

export interface Options {
  input?: string | Buffer;
  signal?: AbortSignal;
  /** Takes both outputs as they come, in place of `stdout`. */
  onData?: (chunk: Buffer) => void;
}

export interface Outcome {
  status: number;
  stdout: Buffer;
  /** Only its end. */
  stderr: string;
}

export class CliError extends Error {
  kind: string;

  constructor(message: string, kind = "") {
    super(message);
    this.kind = kind;
  }
}

export function program(): string {
  return process.env.REDOUBT_CLI || "redoubt";
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Text from a guest must not drive the user's terminal. */
export function printable(text: string): string {
  return text.replace(/[\p{Cc}\p{Cf}]/gu, (character) => encodeURIComponent(character));
}

/** An abort ends the CLI, which ends the guest's command, and then gives the signal's reason. */
export function run(words: string[], { input, signal, onData }: Options = {}): Promise<Outcome> {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    // In a session of its own, it never prompts on the agent's terminal or takes its Ctrl-C.
    const child = spawn(program(), words, { detached: true });
    const chunks: Buffer[] = [];
    let stderr = Buffer.alloc(0);
    let length = 0;
    let failure: Error | undefined;

    const stop = (reason: Error) => {
      if (!failure) child.kill("SIGTERM");
      failure ??= reason;
    };
    const abort = () => stop(signal?.reason as Error);
    const take = (chunk: Buffer, keep?: Buffer[]) => {
      length += chunk.length;
      if (length > OUTPUT_MAX) stop(new Error(`Stopped after ${OUTPUT_MAX >> 20} MiB of output`));
      else if (onData) onData(chunk);
      else keep?.push(chunk);
    };

    signal?.addEventListener("abort", abort);
    child.stdout.on("data", (chunk: Buffer) => take(chunk, chunks));
    child.stderr.on("data", (chunk: Buffer) => {
      stderr = Buffer.concat([stderr, chunk]).subarray(-ERRORS_KEPT);
      take(chunk);
    });
    child.stdin.on("error", () => {}); // a command that reads no more says why by its status
    child.stdin.end(input);
    child.on("error", (error) => {
      const advice = "install it with `make install`, or name it in REDOUBT_CLI";
      reject(new CliError(`Cannot run ${program()} (${error.message}); ${advice}`));
    });
    child.on("close", (status, killedBy) => {
      signal?.removeEventListener("abort", abort);
      if (failure) reject(failure);
      else if (status === null) reject(new CliError(`redoubt was ended by ${killedBy}`));
      else resolve({ status, stdout: Buffer.concat(chunks), stderr: stderr.toString() });
    });
  });
}

/** The last line of a failed call says why, as JSON if that was asked for. */
export function failureOf({ stderr, status }: Outcome): CliError {
  const line = stderr.trim().split("\n").at(-1) ?? "";
  if (!line.startsWith('{"error"')) {
    return new CliError(stderr.trim() || `redoubt ended with status ${status}`);
  }
  const { error } = JSON.parse(line) as { error: Record<"kind" | "message" | "advice", string> };
  return new CliError([error.message, error.advice].filter(Boolean).join("; "), error.kind);
}

/** `command` is its name, of one word or two. A reply counts even if the status is not 0. */
export async function call<Reply>(command: string, ...words: string[]): Promise<Reply> {
  const outcome = await run([...command.split(" "), "--json", ...words]);
  if (!outcome.stdout.length) throw failureOf(outcome);
  return JSON.parse(outcome.stdout.toString()) as Reply;
}
