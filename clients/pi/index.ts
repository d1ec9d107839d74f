/** Pi's extension: Pi stays on the user's machine, and its tools run in a sandbox. */
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";

import { messageOf } from "../agent-core/cli.ts";
import { perform, SUBCOMMANDS } from "../agent-core/commands.ts";
import { Guest } from "../agent-core/guest.ts";
import { Session, WORKSPACE } from "../agent-core/session.ts";
import { bashOperations, registerTools } from "./tools.ts";

export default function redoubt(pi: ExtensionAPI): void {
  let current: Session | undefined;
  let showFooter: ((footer: string) => void) | undefined;

  const sessionOf = ({ cwd }: ExtensionContext) =>
    (current ??= new Session(cwd, (footer) => showFooter?.(footer)));

  registerTools(pi, (ctx) => new Guest(sessionOf(ctx)));

  pi.on("session_start", (_event, ctx) => {
    const { ui } = ctx;
    showFooter = (footer) => ui.setStatus("redoubt", footer);
    showFooter("sandbox starting");
    sessionOf(ctx)
      .ready("read")
      .catch((error: unknown) => showFooter && ui.notify(messageOf(error), "error"));
  });

  pi.on("session_shutdown", async ({ reason }) => {
    const ending = current;
    current = showFooter = undefined;
    const advice = await (reason === "quit" ? ending?.close() : ending?.handOver());
    if (advice) process.once("exit", () => console.error(advice)); // once the screen is restored
  });

  pi.on("before_agent_start", (event, ctx) => {
    const session = sessionOf(ctx);
    session.beginTurn(event.messageType === "user" ? event.prompt : "an extension's message");
    event.systemPromptOptions.cwd = WORKSPACE;
    event.systemPromptOptions.sections.sandbox = session.note;
  });

  pi.on("user_bash", ({ command }, ctx) => {
    const session = sessionOf(ctx);
    if (ctx.isIdle()) session.beginTurn(`!${command}`);
    return { operations: bashOperations(new Guest(session)) };
  });

  pi.registerCommand("sandbox", {
    description: `The Redoubt sandbox: ${[...SUBCOMMANDS.keys()].join(", ")}`,
    getArgumentCompletions: (prefix) =>
      [...SUBCOMMANDS]
        .filter(([name]) => name.startsWith(prefix))
        .map(([name, { summary }]) => ({ value: name, label: name, description: summary })),
    async handler(line, ctx) {
      await ctx.waitForIdle();
      const { ok, text, news } = await perform(sessionOf(ctx), line);
      if (news) pi.sendMessage({ customType: "redoubt", content: news, display: false });
      if (ctx.hasUI) ctx.ui.notify(text, ok ? "info" : "error");
      else console.error(text);
    },
  });
}
