/** Replaces each of Pi's tools. Their schemas and displays stay Pi's own. */
import {
  type BashOperations,
  createBashToolDefinition,
  createEditToolDefinition,
  createFindToolDefinition,
  createGrepToolDefinition,
  createLsToolDefinition,
  createPowerShellToolDefinition,
  createReadToolDefinition,
  createWriteToolDefinition,
  type ExtensionAPI,
  type ExtensionContext,
} from "@earendil-works/pi-coding-agent";
import { readFile } from "node:fs/promises";

import { type Guest, imageType, listing, SKIPS, TimedOut } from "../agent-core/guest.ts";
import { WORKSPACE } from "../agent-core/session.ts";

type GuestOf = (ctx: ExtensionContext) => Guest;

/** Pi offers the user's environment too, which is where keys are: none of it is passed on. */
export function bashOperations(guest: Guest): BashOperations {
  return {
    async exec(command, _cwd, { onData, signal, timeout }) {
      try {
        const timeoutMs = timeout && timeout * 1000;
        return { exitCode: await guest.bash(command, { onData, signal, timeoutMs }) };
      } catch (cause) {
        // Pi knows these two by their messages.
        if (signal?.aborted) throw new Error("aborted", { cause });
        if (cause instanceof TimedOut) throw new Error(`timeout:${timeout}`, { cause });
        throw cause;
      }
    },
  };
}

/** Pi resolves a path against this machine's files, so the operations ignore the one it passes. */
async function locate(guest: Guest, given: string, signal?: AbortSignal) {
  const path = await guest.resolve(given.replace(/^@/, ""));
  const operations = {
    readFile: () => guest.read(path, signal),
    writeFile: (_path: string, content: string) => guest.write(path, content),
    detectImageMimeType: () => Promise.resolve(imageType(path)),
    access: () => Promise.resolve(), // the read fails if it must
    mkdir: () => Promise.resolve(), // the write makes them
  };
  return { path, operations };
}

function said(text: string) {
  return { content: [{ type: "text" as const, text }], details: undefined };
}

function registerFileTools(pi: ExtensionAPI, guestOf: GuestOf): void {
  const edit = createEditToolDefinition(WORKSPACE);

  pi.registerTool({
    ...createReadToolDefinition(WORKSPACE),
    async execute(id, input, signal, onUpdate, ctx) {
      const { operations } = await locate(guestOf(ctx), input.path, signal);
      const tool = createReadToolDefinition(WORKSPACE, { operations });
      return tool.execute(id, input, signal, onUpdate, ctx);
    },
  });
  pi.registerTool({
    ...createWriteToolDefinition(WORKSPACE),
    async execute(id, input, signal, onUpdate, ctx) {
      const { path, operations } = await locate(guestOf(ctx), input.path, signal);
      const tool = createWriteToolDefinition(WORKSPACE, { operations });
      return tool.execute(id, { ...input, path }, signal, onUpdate, ctx);
    },
  });
  pi.registerTool({
    ...edit,
    // Once the arguments are complete, Pi would preview the edit against the local file.
    renderCall: (input, theme, context) =>
      edit.renderCall!(input, theme, { ...context, argsComplete: false }),
    async execute(id, input, signal, onUpdate, ctx) {
      const { path, operations } = await locate(guestOf(ctx), input.path, signal);
      const tool = createEditToolDefinition(WORKSPACE, { operations });
      return tool.execute(id, { ...input, path }, signal, onUpdate, ctx);
    },
  });
}

function registerSearchTools(pi: ExtensionAPI, guestOf: GuestOf): void {
  pi.registerTool({
    ...createGrepToolDefinition(WORKSPACE),
    defaultActive: false,
    description: `Search file contents for a Perl-compatible pattern. ${SKIPS}`,
    promptSnippet: "Search file contents for patterns",
    execute: async (_id, input, signal, _onUpdate, ctx) =>
      said(await guestOf(ctx).grep(input, signal)),
  });
  pi.registerTool({
    ...createFindToolDefinition(WORKSPACE),
    defaultActive: false,
    description: `Find files by a glob pattern. ${SKIPS}`,
    promptSnippet: "Find files by glob pattern",
    execute: async (_id, input, signal, _onUpdate, ctx) =>
      said(await guestOf(ctx).find(input, signal)),
  });
  pi.registerTool({
    ...createLsToolDefinition(WORKSPACE),
    defaultActive: false,
    async execute(_id, { path, limit = 500 }, signal, _onUpdate, ctx) {
      const guest = guestOf(ctx);
      const names = await guest.list(await guest.resolve(path), signal);
      return said(listing(names, limit, "(empty directory)"));
    },
  });
}

function registerShellTools(pi: ExtensionAPI, guestOf: GuestOf): void {
  const options = { exposeSessionEnvironment: false };

  pi.registerTool({
    ...createBashToolDefinition(WORKSPACE, options),
    async execute(id, input, signal, onUpdate, ctx) {
      const guest = guestOf(ctx);
      const operations = bashOperations(guest);
      const tool = createBashToolDefinition(WORKSPACE, { ...options, operations });
      const result = await tool.execute(id, input, signal, onUpdate, ctx);
      // Pi keeps long output in a local file, and tells the model to read it there.
      const kept = result.details?.fullOutputPath;
      if (kept) await guest.write(kept, await readFile(kept)).catch(() => {});
      return result;
    },
  });
  pi.registerTool({
    ...createPowerShellToolDefinition(WORKSPACE, options),
    defaultActive: false,
    execute: () => Promise.reject(new Error("The sandbox has no PowerShell: use bash.")),
  });
}

export function registerTools(pi: ExtensionAPI, guestOf: GuestOf): void {
  registerFileTools(pi, guestOf);
  registerSearchTools(pi, guestOf);
  registerShellTools(pi, guestOf);
}
