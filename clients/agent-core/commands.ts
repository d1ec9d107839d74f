/** The /sandbox command. Only the user types it: the model has no tool for any of this. */
import { call, messageOf, printable, run } from "./cli.ts";
import { Guest, listing } from "./guest.ts";
import { type Change, type Changes, EVERY_HOST, type Session, WORKSPACE } from "./session.ts";

const CHANGES_SHOWN = 50;
const DIFF_LINES_SHOWN = 2000;
const DISCARD = "--discard";
const NEEDED = ["bash", "cat", "find", "grep", "ls", "mkdir", "mv", "rm", "xargs"];

interface Subcommand {
  usage: string;
  summary: string;
  /** The least and the most words that it takes. */
  takes: [number, number];
  handle: (session: Session, words: string[]) => Promise<string>;
}

function describe({ changes, conflicts, refused = [] }: Changes, none: string): string {
  const line = (what: string, { path, reason }: Change) =>
    `  ${what} ${printable(path)}${reason ? ` (${printable(reason)})` : ""}`;
  const lines = [
    ...conflicts.map((change) => line("changed on both sides, so left alone:", change)),
    ...refused.map((change) => line("never applied:", change)),
    ...changes.map((change) => line(change.change, change)),
  ];
  return listing(lines, CHANGES_SHOWN, `  ${none}`);
}

async function status(session: Session): Promise<string> {
  const changes = await session.changes();
  return [
    `Sandbox: ${session.held?.id}`,
    `Template: ${session.held?.template}`,
    `Project: ${session.project.directory}, in ${WORKSPACE}`,
    `Network: ${session.network}`,
    `Turns to undo: ${session.held?.turns.length}`,
    "Changes not applied:",
    describe(changes, "none"),
  ].join("\n");
}

async function checkPrograms(session: Session): Promise<string> {
  const id = await session.ready("read");
  const script = `for name; do command -v "$name" >/dev/null || echo "$name"; done
    echo a | grep -qP a || echo 'grep -P'`;
  const done = await run(["exec", "-n", id, "--", "/bin/sh", "-c", script, "sh", ...NEEDED]);
  if (done.status !== 0) throw new Error(printable(done.stderr.trim()));
  const missing = done.stdout.toString().split("\n").filter(Boolean).map(printable);
  if (missing.length) throw new Error(`It lacks ${missing.join(", ")}; /sandbox pin another template`);
  await new Guest(session).list(WORKSPACE);
  return `Sandbox ${id} answers, and has what the tools need.`;
}

async function doctor(session: Session): Promise<string> {
  const appliance = await run(["doctor"]).then(
    ({ stdout, stderr }) => stdout.toString() + stderr,
    messageOf,
  );
  return `${appliance.trim()}\n${await checkPrograms(session).catch(messageOf)}`;
}

async function diff(session: Session): Promise<string> {
  const lines = (await session.review()).trimEnd().split("\n");
  if (lines.length <= DIFF_LINES_SHOWN) return lines.join("\n") || "No changes.";
  const rest = `[Cut. To see it all: redoubt workspace diff --saved ${session.held?.id}]`;
  return [...lines.slice(0, DIFF_LINES_SHOWN), rest].join("\n");
}

async function apply(session: Session): Promise<string> {
  const done = await session.apply();
  const lines = [`Applied to ${session.project.directory}:`, describe(done, "nothing")];
  if (done.conflicts.length) {
    lines.push(`To settle one: redoubt workspace push|pull --overwrite PATH ${session.held?.id}`);
  }
  return lines.join("\n");
}

async function undo(session: Session): Promise<string> {
  const label = await session.undo();
  return [
    `The sandbox is back as it was before "${label}". Changes not applied:`,
    describe(await session.changes(), "none"),
  ].join("\n");
}

async function replace(session: Session, template: string, options: string[]): Promise<string> {
  const unknown = options.find((option) => option !== DISCARD);
  if (unknown) throw new Error(`Unexpected "${printable(unknown)}": the only option is ${DISCARD}.`);
  await session.replace(template, options.length > 0);
  return `Sandbox ${session.held?.id} is new, from the template ${template}.`;
}

/** Says what an administrator must type, if the team's policy is in the way. */
async function ceilingAdvice(id: string, host: string): Promise<string[]> {
  if (host === EVERY_HOST || host.includes("/")) return [];
  const sample = host.replace(/^\*/, "www");
  const { allowed } = await call<{ allowed: boolean }>("net explain", "--", id, sample);
  if (allowed) return [];
  return [`The team may not reach ${host} until an administrator runs: redoubt policy allow '${host}'`];
}

function hostsOf(words: string[]): string[] {
  return words.flatMap((word) => word.toLowerCase().split(",")).filter(Boolean);
}

async function allow(session: Session, words: string[]): Promise<string> {
  const hosts = hostsOf(words);
  const id = await session.allow([...new Set([...session.project.settings.hosts, ...hosts])]);
  const advice = await Promise.all(hosts.map((host) => ceilingAdvice(id, host)));
  return [`Network: ${session.network}`, ...advice.flat()].join("\n");
}

async function deny(session: Session, words: string[]): Promise<string> {
  const [denied, { hosts }] = [hostsOf(words), session.project.settings];
  const unknown = denied.find((host) => !hosts.includes(host));
  if (unknown) throw new Error(`${unknown} is not on the list: ${hosts.join(", ") || "it is empty"}.`);
  await session.allow(hosts.filter((host) => !denied.includes(host)));
  return `Network: ${session.network}`;
}

export const SUBCOMMANDS = new Map<string, Subcommand>(
  Object.entries({
    status: { usage: "", summary: "the sandbox and its changes", takes: [0, 0], handle: status },
    diff: { usage: "", summary: "review the changes", takes: [0, 0], handle: diff },
    apply: { usage: "", summary: "write the changes to the project", takes: [0, 0], handle: apply },
    undo: { usage: "", summary: "take back the last turn", takes: [0, 0], handle: undo },
    allow: { usage: "HOST...", summary: "let it reach hosts", takes: [1, Infinity], handle: allow },
    deny: { usage: "HOST...", summary: "take that back", takes: [1, Infinity], handle: deny },
    pin: {
      usage: `TEMPLATE[:TAG] [${DISCARD}]`,
      summary: "use this template for the project, now and later",
      takes: [1, 2],
      handle: (session, [template = "", ...options]) => replace(session, template, options),
    },
    update: {
      usage: `[${DISCARD}]`,
      summary: "start afresh from the template's newest build",
      takes: [0, 1],
      handle: (session, options) => replace(session, session.project.settings.template, options),
    },
    doctor: { usage: "", summary: "check the login and the sandbox", takes: [0, 0], handle: doctor },
  } satisfies Record<string, Subcommand>),
);

export interface Answer {
  ok: boolean;
  /** For the user. */
  text: string;
  /** For the model, if the files that it knows have changed. It has no text of a guest's. */
  news?: string;
}

export async function perform(session: Session, line: string): Promise<Answer> {
  const [given = "status", ...words] = line.split(/\s+/).filter(Boolean);
  const name = given.toLowerCase();
  const subcommand = SUBCOMMANDS.get(name);
  if (!subcommand || words.length < subcommand.takes[0] || words.length > subcommand.takes[1]) {
    const help = [...SUBCOMMANDS].map(
      ([word, { usage, summary }]) => `${`/sandbox ${word} ${usage}`.trim()}: ${summary}`,
    );
    return { ok: false, text: help.join("\n") };
  }
  try {
    const text = await subcommand.handle(session, words);
    const resets = ["undo", "pin", "update"].includes(name);
    const news = `The user ran /sandbox ${name}: earlier changes in the sandbox may be gone. Read files again before you rely on them.`;
    return { ok: true, text, ...(resets && { news }) };
  } catch (error) {
    return { ok: false, text: messageOf(error) };
  }
}
