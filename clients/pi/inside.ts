/**
 * The extension of a Pi that itself runs in a sandbox. The CLI carries this file, and `redoubt run
 * pi` loads it. A rollback would take Pi back too, so /undo keeps files in a git directory instead.
 */
import type { ExtensionAPI, ProviderConfig } from "@earendil-works/pi-coding-agent";
import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";

const STORE = `${homedir()}/.redoubt-undo`;
const PLACE = [`--git-dir=${STORE}`, "--work-tree=."];

export default function inside(pi: ExtensionAPI): void {
  const site = process.env.REDOUBT_PI_PROVIDER;
  const before: string[] = [];

  async function git(cwd: string, ...words: string[]): Promise<string> {
    const { code, stdout, stderr } = await pi.exec("git", [...PLACE, ...words], { cwd });
    if (code !== 0) throw new Error(`/undo needs git, which failed: ${stderr.trim()}`);
    return stdout.trim();
  }

  async function capture(cwd: string): Promise<string> {
    if (!existsSync(`${STORE}/info/attributes`)) {
      await git(cwd, "init", "--quiet");
      // A project's own attributes would change the ends of lines on the way back.
      mkdirSync(`${STORE}/info`, { recursive: true });
      writeFileSync(`${STORE}/info/attributes`, "* -text -ident -filter -working-tree-encoding\n");
    }
    // A nested repository with no commit fails alone, and all else is added.
    const added = await pi.exec("git", [...PLACE, "add", "--all", "--ignore-errors"], { cwd });
    if (added.code > 1) throw new Error(`/undo needs git, which failed: ${added.stderr.trim()}`);
    return git(cwd, "write-tree");
  }

  if (site) pi.registerProvider("site", JSON.parse(site) as ProviderConfig);

  pi.on("before_agent_start", async ({ systemPromptOptions }, { cwd }) => {
    systemPromptOptions.sections.sandbox = process.env.REDOUBT_AGENT_NOTE ?? "";
    before.push(await capture(cwd));
  });

  pi.registerCommand("undo", {
    description: "Take back the last turn's changes to files",
    async handler(_line, ctx) {
      await ctx.waitForIdle();
      const now = await capture(ctx.cwd);
      while (before.at(-1) === now) before.pop();
      const tree = before.pop();
      if (!tree) return ctx.ui.notify("No turn has changed a file.", "warning");
      await git(ctx.cwd, "read-tree", "--reset", "-u", tree);
      const content = "The user undid the last turn's changes to files.";
      pi.sendMessage({ customType: "redoubt", content, display: true });
    },
  });
}
