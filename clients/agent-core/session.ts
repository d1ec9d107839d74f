/** An agent's sandbox: its life, its copy of the project, and a checkpoint for each turn. */
import { realpathSync } from "node:fs";
import { homedir } from "node:os";

import { call, CliError, messageOf, printable, run } from "./cli.ts";
import { type Held, Project } from "./project.ts";

export const WORKSPACE = "/workspace";
export const EVERY_HOST = "all";
const TURNS_KEPT = 20;
const LABEL_MAX = 48; // characters, of up to 4 bytes; a checkpoint's label has room for 200
const RENEW_MS = 60_000;

/** The agents run these on the user's machine, so the sandbox's versions never come back. */
const AGENTS_OWN = [".pi", ".agents", ".opencode", "opencode.json", "opencode.jsonc", "tui.json*"];

export interface Change {
  path: string;
  change: string;
  reason?: string;
}

export interface Changes {
  changes: Change[];
  conflicts: Change[];
  refused?: Change[];
}

function networkOptions(hosts: string[]): string[] {
  if (hosts.includes(EVERY_HOST)) return [];
  return hosts.length ? [`--allow=${hosts.join(",")}`] : ["--offline"];
}

function describeNetwork(hosts: string[]): string {
  if (hosts.includes(EVERY_HOST)) return "all that the team may reach";
  return hosts.join(", ") || "none";
}

function isGone(error: unknown): boolean {
  return error instanceof CliError && error.kind === "not_found";
}

/** A file that only looks like a secret is work too, though it needs --include to come back. */
function hasWork({ changes, conflicts, refused = [] }: Changes): boolean {
  const stranded = refused.filter(({ reason }) => reason?.includes("--include"));
  return changes.length + conflicts.length + stranded.length > 0;
}

export class Session {
  readonly project: Project;
  readonly #onFooter: (footer: string) => void;
  #held?: Held;
  #queue: Promise<unknown> = Promise.resolve();
  #turn = { label: "", pushed: false, marked: false };
  #hosts?: string[]; // those that the sandbox is known to have
  #conflicts = 0;
  #failed = false;
  #reviewed = false;
  #renewedAt = 0;
  #timer?: NodeJS.Timeout;

  /** Does nothing that can fail: an agent whose extension fails to load may use its own tools. */
  constructor(directory: string, onFooter: (footer: string) => void = () => {}) {
    this.project = new Project(directory);
    this.#onFooter = onFooter;
  }

  get held(): Readonly<Held> | undefined {
    return this.#held;
  }

  get network(): string {
    return describeNetwork(this.#hosts ?? this.project.settings.hosts);
  }

  /** For the model's context. */
  get note(): string {
    return [
      `Your tools run in a Redoubt sandbox, a Linux microVM. A copy of the project is in ${WORKSPACE}, the working directory.`,
      "The user's machine, other files and credentials are out of reach. The copy has no .git, ignored files, .env files or keys.",
      "Your changes reach the user's files only when the user types /sandbox apply.",
      `Network hosts that the sandbox may reach: ${this.network}. If you need another, ask the user to type /sandbox allow HOST.`,
    ].join("\n");
  }

  #publish(): void {
    const held = this.#held;
    const parts = held
      ? [`sandbox ${held.id.slice(0, 8)}`, held.template, `network: ${this.network}`]
      : ["no sandbox"];
    if (this.#conflicts) parts.push(`conflicts: ${this.#conflicts}`);
    if (this.#failed) parts.push("failing: /sandbox doctor");
    const footer = parts.join(" · ");
    if (held) this.project.hold(Object.assign(held, { footer }));
    this.#onFooter(footer);
  }

  /** Tools run in parallel, but a sandbox is made, synced and saved one step at a time. */
  #inOrder<Result>(work: () => Promise<Result>): Promise<Result> {
    const result = this.#queue.then(work).finally(() => this.#publish());
    this.#queue = result.catch(() => {});
    return result;
  }

  async #adopt(): Promise<Held | undefined> {
    const abandoned = this.project.abandoned();
    if (!abandoned.length) return undefined;
    const listed = await call<{ sandboxID: string }[]>("ls", "-m", `project=${this.project.key}`);
    for (const { sandboxID } of listed) {
      const held = this.project.claim(sandboxID);
      if (held) return held;
    }
    return undefined;
  }

  async #create(template = this.project.settings.template): Promise<Held> {
    const { directory, key, settings } = this.project;
    const real = realpathSync(directory);
    if ((realpathSync(homedir()) + "/").startsWith(real.replace(/\/?$/, "/"))) {
      throw new Error(`${directory} holds your whole home; start the agent in a project's folder`);
    }
    // If the agent dies, the sandbox pauses at its deadline, with its work.
    const { sandboxID } = await call<{ sandboxID: string }>(
      "create",
      ...[`--template=${template}`, "--auto-pause", "-m", `project=${key}`],
      ...networkOptions(settings.hosts),
    );
    this.#hosts = settings.hosts;
    this.#renewedAt = Date.now();
    return { id: sandboxID, template, turns: [], footer: "" };
  }

  #take(held: Held): Held {
    this.#turn.pushed = this.#turn.marked = this.#reviewed = false;
    this.#timer = setInterval(() => void this.#renew(held).catch(() => {}), RENEW_MS).unref();
    return (this.#held = held);
  }

  #drop(): void {
    clearInterval(this.#timer);
    this.#held = this.#hosts = undefined;
    this.#conflicts = this.#renewedAt = 0;
  }

  async #renew({ id }: Held): Promise<void> {
    await call("renew", id);
    this.#renewedAt = Date.now();
  }

  /** Gives the sandbox running, even after this machine slept, and with the present settings. */
  async #open(): Promise<Held> {
    const held = this.#held ?? this.#take((await this.#adopt()) ?? (await this.#create()));
    if (Date.now() - this.#renewedAt > 2 * RENEW_MS) await this.#renew(held);
    const { hosts } = this.project.settings;
    if (hosts.join() !== this.#hosts?.join()) await this.#setNetwork(held, hosts);
    return held;
  }

  async #setNetwork({ id }: Held, hosts: string[]): Promise<void> {
    await call("net set", ...networkOptions(hosts), id);
    this.#hosts = hosts;
  }

  async #push({ id }: Held): Promise<void> {
    const protect = AGENTS_OWN.map((pattern) => `--protect=${pattern}`);
    const sent = await call<Changes>("workspace push", ...protect, id, this.project.directory);
    this.#conflicts = sent.conflicts.length;
    this.#turn.pushed = true;
    this.#reviewed = false;
  }

  async #mark({ id, turns }: Held): Promise<void> {
    const { label } = this.#turn;
    const { number } = await call<{ number: number }>("checkpoint", "--", id, `before: ${label}`);
    turns.push({ checkpoint: number, label });
    this.#turn.marked = true;
    for (const { checkpoint } of turns.splice(0, turns.length - TURNS_KEPT)) {
      await run(["checkpoint", "rm", id, String(checkpoint)]);
    }
  }

  #withSandbox<Result>(work: (held: Held) => Promise<Result> | Result): Promise<Result> {
    return this.#inOrder(async () => {
      let held: Held;
      try {
        held = await this.#open();
        if (!this.#turn.pushed) await this.#push(held);
      } catch (error) {
        throw this.unavailable(error);
      }
      this.#failed = false;
      return work(held);
    });
  }

  /** The error for a tool that could not reach the sandbox. */
  unavailable(cause: unknown): Error {
    const advice = this.#held && isGone(cause) ? "update starts a new one" : "doctor looks for why";
    this.#failed = true;
    this.#publish();
    return new Error(
      `The sandbox is unavailable, and nothing runs outside it: ${messageOf(cause)}\n/sandbox ${advice}.`,
      { cause },
    );
  }

  /** The user's edits go in before the turn's first tool, and a checkpoint before its first change. */
  beginTurn(prompt: string): void {
    const label = [...printable(prompt.trim().replace(/\s+/g, " "))].slice(0, LABEL_MAX).join("");
    this.#turn = { label, pushed: false, marked: false };
  }

  /** Gives the id of a sandbox in which a tool may run. */
  ready(access: "read" | "change"): Promise<string> {
    return this.#withSandbox(async (held) => {
      if (access === "change") {
        this.#reviewed = false;
        if (!this.#turn.marked) await this.#mark(held);
      }
      return held.id;
    });
  }

  #compare({ id }: Held): Promise<Changes> {
    return call("workspace diff", id, this.project.directory);
  }

  changes(): Promise<Changes> {
    return this.#withSandbox((held) => this.#compare(held));
  }

  /** A unified diff, with control characters escaped. */
  review(): Promise<string> {
    return this.#withSandbox(async ({ id }) => {
      const { status, stdout, stderr } = await run(["workspace", "diff", id, this.project.directory]);
      if (status === 1) throw new CliError(stderr.trim());
      this.#reviewed = true;
      return stdout.toString() + stderr;
    });
  }

  /** Straight after a review it applies what was shown, whatever a process has written since. */
  apply(): Promise<Changes> {
    return this.#withSandbox(async ({ id }) => {
      const options = this.#reviewed ? ["--apply", "--saved"] : ["--apply"];
      const done = await call<Changes>("workspace pull", ...options, id, this.project.directory);
      this.#conflicts = done.conflicts.length;
      this.#reviewed = false;
      return done;
    });
  }

  /** Gives the label of the turn that it undid. */
  undo(): Promise<string> {
    return this.#withSandbox(async (held) => {
      const turn = held.turns.at(-1);
      if (!turn) throw new Error("No turn has changed this sandbox, so there is nothing to undo.");
      await call("rollback", held.id, String(turn.checkpoint));
      held.turns.pop();
      this.#turn.pushed = this.#turn.marked = false;
      await run(["checkpoint", "rm", held.id, String(turn.checkpoint)]);
      await this.#push(held);
      return turn.label;
    });
  }

  /** The server checks the names before they are kept. Gives the sandbox's id. */
  allow(hosts: string[]): Promise<string> {
    return this.#withSandbox(async (held) => {
      await this.#setNetwork(held, hosts);
      this.project.change({ hosts });
      return held.id;
    });
  }

  /** Moves to a new sandbox, unless work would be lost or the template does not start. */
  replace(template: string, discard: boolean): Promise<void> {
    return this.#inOrder(async () => {
      const left = this.#held ? undefined : await this.#adopt();
      const old = left ? this.#take(left) : this.#held;
      if (old && !discard && (await this.#hasWork(old))) {
        throw new Error("The sandbox has changes: /sandbox apply keeps them, --discard drops them.");
      }
      const fresh = await this.#create(template);
      this.project.change({ template });
      clearInterval(this.#timer);
      this.#take(fresh);
      if (old) await this.#kill(old);
      await this.#push(fresh);
      this.#failed = false;
    });
  }

  async #hasWork(held: Held): Promise<boolean> {
    try {
      await this.#renew(held);
      return hasWork(await this.#compare(held));
    } catch (error) {
      if (isGone(error)) return false;
      throw error;
    }
  }

  async #kill({ id }: Held): Promise<void> {
    await run(["kill", id]);
    this.project.forget(id);
  }

  /** Leaves the sandbox running, for the session that follows in this process. */
  handOver(): Promise<void> {
    return this.#inOrder(() => {
      if (this.#held) this.project.release(this.#held.id);
      return Promise.resolve(this.#drop());
    });
  }

  /** Ends the sandbox, or pauses it if it has work. Gives what the user needs to know. */
  close(): Promise<string | undefined> {
    return this.#inOrder(async () => {
      const held = this.#held;
      if (!held) return undefined;
      try {
        if (!(await this.#hasWork(held))) return void (await this.#kill(held));
        await call("pause", held.id);
        return [
          `Sandbox ${held.id} is paused with changes that are not applied. The next session here goes on with it. Or:`,
          `  redoubt workspace pull --saved ${held.id}   # review and apply`,
          `  redoubt kill ${held.id}`,
        ].join("\n");
      } catch (error) {
        return `Sandbox ${held.id} is left to pause itself: ${messageOf(error)}`;
      } finally {
        this.project.release(held.id);
        this.#drop();
      }
    });
  }
}
