/**
 * What tools do, done in the sandbox. A path or a pattern is always an argument, never part of a
 * script. Nothing here touches the user's files.
 */
import { posix } from "node:path";

import { failureOf, type Options, type Outcome, run } from "./cli.ts";
import { type Session, WORKSPACE } from "./session.ts";

const NOT_RUN = 125;
const LINE_MAX = 500;
const TIMEOUT_MAX_MS = 2 ** 31 - 1;
const SKIPPED = [".git", "node_modules", ".venv", "__pycache__"];
const IMAGE_TYPES: Record<string, string> = {
  ".gif": "image/gif",
  ".jpeg": "image/jpeg",
  ".jpg": "image/jpeg",
  ".png": "image/png",
  ".webp": "image/webp",
};

export const SKIPS = `Skips ${SKIPPED.join(", ")}.`;

export interface Search {
  pattern: string;
  path?: string;
  glob?: string;
  ignoreCase?: boolean;
  literal?: boolean;
  context?: number;
  limit?: number;
}

export interface Command extends Options {
  directory?: string;
  timeoutMs?: number;
}

export class TimedOut extends Error {}

export function imageType(path: string): string | undefined {
  return IMAGE_TYPES[posix.extname(path).toLowerCase()];
}

/** With no slash, a pattern matches names at any depth. Unlike a shell's, * matches a leading dot. */
export function matchesGlob(path: string, glob: string): boolean {
  const undotted = (text: string) => text.replace(/^\.\//, "").replaceAll(".", "\u2024");
  return posix.matchesGlob(undotted(path), undotted(glob.includes("/") ? glob : `**/${glob}`));
}

export function listing(lines: string[], limit: number, empty: string): string {
  const shown = lines
    .slice(0, limit)
    .map((line) => (line.length > LINE_MAX ? `${line.slice(0, LINE_MAX)} [cut]` : line));
  if (lines.length > limit) shown.push(`[${lines.length - limit} more lines are not shown]`);
  return shown.join("\n") || empty;
}

export class Guest {
  readonly #session: Session;

  constructor(session: Session) {
    this.#session = session;
  }

  async #exec(id: string, words: string[], options: Command): Promise<Outcome> {
    const input = options.input === undefined ? "--no-stdin" : "-i";
    const directory = `--cwd=${options.directory ?? WORKSPACE}`;
    const outcome = await run(["exec", input, directory, id, "--", ...words], options);
    if (outcome.status !== NOT_RUN || !/^redoubt: /m.test(outcome.stderr)) return outcome;
    // A command that cannot start, as in a directory that is missing, is no fault of the sandbox.
    if (directory !== `--cwd=${WORKSPACE}`) throw failureOf(outcome);
    throw this.#session.unavailable(failureOf(outcome));
  }

  async #script(
    access: "read" | "change",
    script: string,
    words: string[],
    options: Options = {},
  ): Promise<Buffer> {
    const id = await this.#session.ready(access);
    const done = await this.#exec(id, ["/bin/sh", "-c", script, "sh", ...words], options);
    if (done.status !== 0) throw new Error(done.stderr.trim() || `Status ${done.status}`);
    return done.stdout;
  }

  /** A path under the project's place on the user's machine means the same one in the workspace. */
  async resolve(path = "."): Promise<string> {
    const { directory } = this.#session.project;
    if (`${path}/`.startsWith(`${directory}/`)) {
      return posix.resolve(WORKSPACE, posix.relative(directory, path));
    }
    if (!`${path}/`.startsWith("~/")) return posix.resolve(WORKSPACE, path);
    const home = await this.#script("read", 'printf %s "$HOME"', []);
    return posix.join("/", home.toString(), path.slice(1));
  }

  /** Gives the command's status. The time to make the sandbox ready is no part of its timeout. */
  async bash(command: string, { timeoutMs, signal, ...options }: Command): Promise<number> {
    const id = await this.#session.ready("change");
    const stop = new AbortController();
    const expire = () => stop.abort(new TimedOut());
    const timer = timeoutMs ? setTimeout(expire, Math.min(timeoutMs, TIMEOUT_MAX_MS)) : undefined;
    try {
      const either = AbortSignal.any(signal ? [signal, stop.signal] : [stop.signal]);
      const words = ["/bin/bash", "-l", "-c", command];
      return (await this.#exec(id, words, { ...options, signal: either })).status;
    } finally {
      clearTimeout(timer);
    }
  }

  read(path: string, signal?: AbortSignal): Promise<Buffer> {
    return this.#script("read", 'exec cat "$1"', [path], { signal });
  }

  async write(path: string, input: string | Buffer): Promise<void> {
    const script = '[ -d "$2" ] || mkdir -p "$2" && exec cat >"$1"';
    await this.#script("change", script, [path, posix.dirname(path)], { input });
  }

  async remove(path: string): Promise<void> {
    await this.#script("change", 'exec rm "$1"', [path]);
  }

  async move(from: string, to: string): Promise<void> {
    await this.#script("change", 'mkdir -p "$3" && exec mv "$1" "$2"', [from, to, posix.dirname(to)]);
  }

  /** A directory's name ends in a slash. */
  async list(path: string, signal?: AbortSignal): Promise<string[]> {
    const names = await this.#script("read", 'cd "$1" && exec ls -Ap', [path], { signal });
    return names.toString().split("\n").filter(Boolean);
  }

  /** The files under `path` that match, relative to it; or its own name, if it is a file. */
  async #walk(path: string, glob: string, signal?: AbortSignal): Promise<[string, string[]]> {
    const skipped = SKIPPED.map((name) => `-name ${name}`).join(" -o ");
    const script = `[ -f "$1" ] && exit; cd "$1" || exit; printf '.\\0'
      find . \\( ${skipped} \\) -prune -o -type f -print0 2>/dev/null; :`;
    const found = (await this.#script("read", script, [path], { signal })).toString();
    if (!found) return [posix.dirname(path), [posix.basename(path)]];
    const names = found.split("\0").slice(1, -1);
    const relative = names.map((name) => name.slice("./".length));
    const wanted = glob.startsWith(`${path}/`) ? `./${glob.slice(path.length + 1)}` : glob;
    return [path, relative.filter((name) => matchesGlob(name, wanted)).sort()];
  }

  async find({ pattern, path, limit = 1000 }: Search, signal?: AbortSignal): Promise<string> {
    const [, names] = await this.#walk(await this.resolve(path), pattern, signal);
    return listing(names, limit, "No files found");
  }

  async grep(search: Search, signal?: AbortSignal): Promise<string> {
    const { pattern, glob = "*", context, limit = 100 } = search;
    const [directory, names] = await this.#walk(await this.resolve(search.path), glob, signal);
    const options = [search.literal ? "-F" : "-P", ...(search.ignoreCase ? ["-i"] : [])];
    if (context) options.push(`-C${context}`);
    // The first grep only checks the pattern: through xargs, a bad one would look like no match.
    const script = `cd "$1" || exit; shift; grep "$@" /dev/null; [ $? = 1 ] || exit
      xargs -0r grep -sIHn "$@" --; :`;
    const found = await this.#script("read", script, [directory, ...options, "-e", pattern], {
      input: names.join("\0"),
      signal,
    });
    return listing(found.toString().split("\n").filter(Boolean), limit, "No matches found");
  }
}
