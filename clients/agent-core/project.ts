/**
 * What is remembered about a project. It is kept outside the project, where no applied change can
 * reach it: settings.json, and a file ID.PID for each sandbox, named for the process that has it.
 */
import { createHash } from "node:crypto";
import fs from "node:fs";
import { homedir } from "node:os";
import path from "node:path";

import { messageOf } from "./cli.ts";

const VERSION = 1;
const NOBODY = 0;

export interface Settings {
  template: string;
  hosts: string[];
}

export interface Turn {
  checkpoint: number;
  label: string;
}

export interface Held {
  id: string;
  template: string;
  turns: Turn[];
  footer: string;
}

function isAlive(pid: number): boolean {
  try {
    return pid !== NOBODY && process.kill(pid, 0);
  } catch {
    return false;
  }
}

function isMissing(error: unknown): boolean {
  return (error as NodeJS.ErrnoException).code === "ENOENT";
}

export class Project {
  readonly directory: string;
  /** Names the project in its sandboxes' metadata, without giving its path away. */
  readonly key: string;
  readonly #folder: string;

  constructor(directory: string) {
    const state = process.env.XDG_STATE_HOME || path.join(homedir(), ".local/state");
    this.directory = directory;
    this.key = createHash("sha256").update(directory).digest("hex").slice(0, 32);
    this.#folder = path.join(state, "redoubt/agents", this.key);
  }

  #read<Content>(name: string): Content | undefined {
    const file = path.join(this.#folder, name);
    try {
      const text = new TextDecoder().decode(fs.readFileSync(file));
      const { version, ...content } = JSON.parse(text) as { version: unknown };
      if (version !== VERSION) throw new Error(`its version is not ${VERSION}`);
      return content as Content;
    } catch (error) {
      if (isMissing(error)) return undefined;
      throw new Error(`Cannot read ${file}: ${messageOf(error)}`, { cause: error });
    }
  }

  #write(name: string, content: object): void {
    const draft = path.join(this.#folder, `.draft-${process.pid}`);
    fs.mkdirSync(this.#folder, { recursive: true, mode: 0o700 });
    fs.writeFileSync(draft, JSON.stringify({ version: VERSION, ...content }) + "\n");
    fs.renameSync(draft, path.join(this.#folder, name));
  }

  get settings(): Settings {
    return { template: "base", hosts: [], ...this.#read<Settings>("settings.json") };
  }

  change(settings: Partial<Settings>): void {
    this.#write("settings.json", { ...this.settings, ...settings });
  }

  #holders(): { name: string; id: string; pid: number }[] {
    const names = fs.existsSync(this.#folder) ? fs.readdirSync(this.#folder) : [];
    return names.flatMap((name) => {
      const [, id, pid] = /^([\w-]+)\.(\d+)$/.exec(name) ?? [];
      return id ? [{ name, id, pid: Number(pid) }] : [];
    });
  }

  /** The sandboxes that earlier sessions left behind. */
  abandoned(): string[] {
    return this.#holders().flatMap(({ id, pid }) => (isAlive(pid) ? [] : [id]));
  }

  /** Of several processes that claim one sandbox, the rename lets one win. */
  claim(id: string): Held | undefined {
    const last = this.#holders().find((holder) => holder.id === id && !isAlive(holder.pid));
    return last && this.#pass(id, last.pid, process.pid)
      ? this.#read(`${id}.${process.pid}`)
      : undefined;
  }

  #pass(id: string, from: number, to: number): boolean {
    try {
      fs.renameSync(path.join(this.#folder, `${id}.${from}`), path.join(this.#folder, `${id}.${to}`));
      return true;
    } catch (error) {
      if (isMissing(error)) return false;
      throw error;
    }
  }

  /** The sandbox of this process, for a thread that does not share its objects. */
  own(): Held | undefined {
    const ours = this.#holders().find(({ pid }) => pid === process.pid);
    return ours && this.#read(ours.name);
  }

  hold(held: Held): void {
    this.#write(`${held.id}.${process.pid}`, held);
  }

  release(id: string): void {
    this.#pass(id, process.pid, NOBODY);
  }

  forget(id: string): void {
    fs.rmSync(path.join(this.#folder, `${id}.${process.pid}`), { force: true });
  }
}
