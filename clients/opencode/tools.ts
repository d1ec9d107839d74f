/** Tools with the names and arguments of OpenCode's own, which they replace. */
import type { ToolContext, ToolDefinition, ToolResult } from "@opencode-ai/plugin";
import { posix } from "node:path";

import { type Guest, imageType, listing, SKIPS, TimedOut } from "../agent-core/guest.ts";
import { WORKSPACE } from "../agent-core/session.ts";
import { applyHunks, parsePatch, replaceText } from "./editing.ts";

const TIMEOUT_MS = 120_000;
const READ_LINES = 2000;
const LINE_MAX = 2000;
/** Within OpenCode's own limits, beyond which it would keep the output in a local file. */
const OUTPUT_BYTES = 45_000;
const OUTPUT_LINES = 1900;

interface Parameter {
  type: "string" | "number" | "boolean";
  description: string;
  optional?: true;
}

type Value<Of extends Parameter> =
  | { string: string; number: number; boolean: boolean }[Of["type"]]
  | (Of extends { optional: true } ? undefined : never);

interface Tool<Parameters extends Record<string, Parameter>> {
  description: string;
  parameters: Parameters;
  execute(
    guest: Guest,
    input: { [Name in keyof Parameters]: Value<Parameters[Name]> },
    context: ToolContext,
  ): Promise<ToolResult>;
}

function tool<const Parameters extends Record<string, Parameter>>(given: Tool<Parameters>) {
  return given as unknown as Tool<Record<string, Parameter>>;
}

const text = (description: string) => ({ type: "string", description }) as const;
const optional = <Type extends Parameter["type"]>(type: Type, description: string) =>
  ({ type, description, optional: true }) as const;

/** The user's permission rules hold in the sandbox too. */
function ask(context: ToolContext, permission: string, patterns: string[], metadata = {}) {
  return context.ask({ permission, patterns, always: permission === "bash" ? patterns : ["*"], metadata });
}

async function permitted(guest: Guest, context: ToolContext, permission: string, given: string) {
  const path = await guest.resolve(given);
  await ask(context, permission, [posix.relative(WORKSPACE, path)], { filepath: path });
  return path;
}

/** The BOM stays in the text, so that it is written back. */
async function readText(guest: Guest, path: string, signal: AbortSignal): Promise<string> {
  const decoder = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });
  const content = await guest.read(path, signal);
  try {
    return decoder.decode(content);
  } catch (cause) {
    throw new Error(`${path} is not UTF-8 text, so only bash can change it.`, { cause });
  }
}

function numbered(content: string, offset: number, limit: number): string {
  const lines = content ? content.replace(/\n$/, "").split("\n") : [];
  if (offset > Math.max(lines.length, 1)) throw new Error(`The file has ${lines.length} lines.`);
  const shown: string[] = [];
  let bytes = 0;
  for (const line of lines.slice(offset - 1, offset - 1 + Math.min(limit, OUTPUT_LINES))) {
    const cut = line.length > LINE_MAX ? `${line.slice(0, LINE_MAX)} [cut]` : line;
    const entry = `${offset + shown.length}: ${cut}`;
    if ((bytes += Buffer.byteLength(entry) + 1) > OUTPUT_BYTES) break;
    shown.push(entry);
  }
  const next = offset + shown.length;
  const end = next > lines.length ? "End of file" : `Use offset=${next} to continue`;
  return [...shown, `(${end}: ${lines.length} lines in all)`].join("\n");
}

function tail(output: Buffer): string {
  const whole = output.toString();
  const end = output.subarray(-OUTPUT_BYTES).toString().split("\n").slice(-OUTPUT_LINES).join("\n");
  return end === whole ? whole : `[Cut to its end. Redirect it to a file to see it all.]\n${end}`;
}

const TOOLS: Record<string, Tool<Record<string, Parameter>>> = {
  bash: tool({
    description: "Runs a Bash command in the sandbox, and gives the end of its output.",
    parameters: {
      command: text("The command"),
      timeout: optional("number", `In milliseconds; ${TIMEOUT_MS} by default`),
      workdir: optional("string", `Where to run it; ${WORKSPACE} by default`),
      description: optional("string", "What it does, in a few words"),
    },
    async execute(guest, { command, timeout = TIMEOUT_MS, workdir, description }, context) {
      // Each part of a compound command must be permitted by itself.
      const parts = command.split(/[;&|\n`()]+/).map((part) => part.trim());
      await ask(context, "bash", parts.filter(Boolean), { command });
      let kept = Buffer.alloc(0);
      const onData = (chunk: Buffer) => {
        kept = Buffer.concat([kept, chunk]).subarray(-2 * OUTPUT_BYTES);
      };
      const directory = await guest.resolve(workdir);
      const exit = await guest
        .bash(command, { directory, onData, timeoutMs: timeout, signal: context.abort })
        .catch((error: unknown) => {
          if (error instanceof TimedOut) return null;
          throw error;
        });
      const end = exit === null ? `Killed after ${timeout} ms` : `Exit status ${exit}`;
      const output = exit === 0 ? tail(kept) || "(no output)" : `${tail(kept)}\n[${end}]`;
      return { title: description ?? command, output, metadata: { output, exit, description } };
    },
  }),

  read: tool({
    description: "Reads a file in the sandbox, with line numbers; shows an image; lists a directory.",
    parameters: {
      filePath: text("The file or directory"),
      offset: optional("number", "The first line, counted from 1"),
      limit: optional("number", `How many lines; ${READ_LINES} by default`),
    },
    async execute(guest, { filePath, offset = 1, limit = READ_LINES }, context) {
      const title = await permitted(guest, context, "read", filePath);
      const content = await guest.read(title, context.abort).catch((error: Error) => {
        if (error.message.endsWith("Is a directory")) return undefined;
        throw error;
      });
      if (!content) {
        return { title, output: listing(await guest.list(title), limit, "(empty directory)") };
      }
      const mime = imageType(title);
      if (mime) {
        const url = `data:${mime};base64,${content.toString("base64")}`;
        return { title, output: "Image read", attachments: [{ type: "file", mime, url }] };
      }
      if (content.includes(0)) throw new Error(`${title} is a binary file.`);
      return { title, output: numbered(content.toString(), Math.max(offset, 1), limit) };
    },
  }),

  write: tool({
    description: "Creates or replaces a file in the sandbox, and any missing parents.",
    parameters: { filePath: text("The file"), content: text("All of its content") },
    async execute(guest, { filePath, content }, context) {
      const title = await permitted(guest, context, "edit", filePath);
      await guest.write(title, content);
      return { title, output: "Wrote the file.", metadata: { diagnostics: {}, filepath: title } };
    },
  }),

  edit: tool({
    description: "Replaces exact text in a file in the sandbox. Leave out read's line numbers.",
    parameters: {
      filePath: text("The file"),
      oldString: text("The text to replace. It must occur once, unless replaceAll is true"),
      newString: text("What replaces it"),
      replaceAll: optional("boolean", "Replace every occurrence"),
    },
    async execute(guest, { filePath, oldString, newString, replaceAll = false }, context) {
      const title = await permitted(guest, context, "edit", filePath);
      const content = await readText(guest, title, context.abort);
      await guest.write(title, replaceText(content, oldString, newString, replaceAll));
      return { title, output: "Edited the file." };
    },
  }),

  apply_patch: tool({
    description: [
      "Changes files in the sandbox. A patch has this form:",
      "*** Begin Patch\n*** Add File: new.txt\n+a line",
      "*** Update File: old.py\n*** Move to: renamed.py\n@@ def greet():\n context\n-old\n+new",
      "*** Delete File: gone.txt\n*** End Patch",
    ].join("\n"),
    parameters: { patchText: text("The whole patch") },
    async execute(guest, { patchText }, context) {
      // Nothing is written until every hunk has found its place.
      const contents = new Map<string, string>();
      const steps: (() => Promise<void>)[] = [];
      const files = parsePatch(patchText);
      for (const file of files) {
        const path = await permitted(guest, context, "edit", file.path);
        const target = file.moveTo ? await permitted(guest, context, "edit", file.moveTo) : path;
        if (file.action === "Delete") {
          steps.push(() => guest.remove(path));
          continue;
        }
        const before =
          file.action === "Add"
            ? ""
            : (contents.get(path) ?? (await readText(guest, path, context.abort)));
        const after = applyHunks(before, file);
        contents.set(target, after);
        if (target !== path) steps.push(() => guest.move(path, target));
        steps.push(() => guest.write(target, after));
      }
      for (const step of steps) await step();
      return files.map(({ action, path }) => `${action}: ${path}`).join("\n");
    },
  }),

  glob: tool({
    description: `Finds files in the sandbox by a pattern such as src/**/*.ts. ${SKIPS}`,
    parameters: { pattern: text("The glob"), path: optional("string", "The directory to search") },
    async execute(guest, search, context) {
      await ask(context, "glob", [search.pattern]);
      return { title: search.pattern, output: await guest.find(search, context.abort) };
    },
  }),

  grep: tool({
    description: `Searches the contents of files in the sandbox. ${SKIPS}`,
    parameters: {
      pattern: text("A Perl-compatible regular expression"),
      path: optional("string", "The file or directory to search"),
      include: optional("string", "Only files that match this glob, such as *.{ts,tsx}"),
    },
    async execute(guest, { pattern, path, include }, context) {
      await ask(context, "grep", [pattern]);
      const output = await guest.grep({ pattern, path, glob: include }, context.abort);
      return { title: pattern, output };
    },
  }),
};

/** Without Zod, which would be a dependency, OpenCode takes every argument to be required. */
export function schemaOf(name: string) {
  const entries = Object.entries(Object.hasOwn(TOOLS, name) ? TOOLS[name]!.parameters : {});
  if (!entries.length) return undefined;
  return {
    type: "object",
    properties: Object.fromEntries(
      entries.map(([key, { type, description }]) => [key, { type, description }]),
    ),
    required: entries.flatMap(([key, parameter]) => (parameter.optional ? [] : [key])),
  };
}

/** Nor does it check them. */
function checked(parameters: Record<string, Parameter>, input: Record<string, unknown>) {
  const entries = Object.entries(parameters).map(([key, parameter]) => {
    const value = input[key] ?? undefined;
    if (typeof value !== parameter.type && !(parameter.optional && value === undefined)) {
      throw new Error(`The argument ${key} must be a ${parameter.type}.`);
    }
    return [key, value];
  });
  return Object.fromEntries(entries) as Record<string, Value<Parameter>>;
}

export function makeTools(guest: Guest): Record<string, ToolDefinition> {
  // An edit reads and then writes, so two that a model asks for at once must not overlap.
  let edits: Promise<unknown> = Promise.resolve();

  const define = (name: string, given: Tool<Record<string, Parameter>>): ToolDefinition => ({
    description: given.description,
    args: schemaOf(name)?.properties as unknown as ToolDefinition["args"],
    execute(input, context) {
      const execute = async () => given.execute(guest, checked(given.parameters, input), context);
      if (!["write", "edit", "apply_patch"].includes(name)) return execute();
      const result = edits.then(execute);
      edits = result.catch(() => {});
      return result;
    },
  });
  return Object.fromEntries(Object.entries(TOOLS).map(([name, given]) => [name, define(name, given)]));
}
