/** Joins OpenCode to a sandbox, and closes the other ways from the model to the user's machine. */
import type { Config, Hooks, PluginInput } from "@opencode-ai/plugin";
import { accessSync, constants } from "node:fs";
import { fileURLToPath } from "node:url";

import { messageOf } from "../agent-core/cli.ts";
import { perform, SUBCOMMANDS } from "../agent-core/commands.ts";
import { Guest } from "../agent-core/guest.ts";
import { Session, WORKSPACE } from "../agent-core/session.ts";
import { makeTools, schemaOf } from "./tools.ts";

type Part = Parameters<NonNullable<Hooks["command.execute.before"]>>[1]["parts"][number];

const SHELL = fileURLToPath(new URL("sandbox-shell", import.meta.url));
/** These would use the user's network or files, and have no counterpart in the sandbox. */
const LOCAL_TOOLS = ["webfetch", "websearch", "lsp"];

function configure(config: Config): void {
  const given = config.permission;
  Object.assign(config, {
    shell: SHELL,
    // Each of these works on the local files, and the first two run programs that a project names.
    lsp: false,
    formatter: false,
    snapshot: false,
    permission: {
      ...(typeof given === "string" ? { "*": given } : given),
      ...Object.fromEntries(LOCAL_TOOLS.map((name) => [name, "deny"])),
    },
  });
  config.command = {
    ...config.command,
    sandbox: {
      description: `The Redoubt sandbox: ${[...SUBCOMMANDS.keys()].join(", ")}`,
      template: "/sandbox $ARGUMENTS",
    },
  };
}

/** OpenCode attaches the local file of each @PATH in a subagent's prompt, unless it is quoted. */
function quoteMentions(prompt: string): string {
  return prompt.replace(/(?<![\w`])@[^\s`@]*/g, "`$&`");
}

export function hooks({ client, directory }: PluginInput): Hooks {
  const session = new Session(directory);
  const tools = makeTools(new Guest(session));
  let config: Config & { shell?: string } = {};

  accessSync(SHELL, constants.X_OK); // OpenCode would take Bash in its place

  return {
    tool: tools,

    config: (given) => Promise.resolve(configure((config = given))),

    "tool.definition"({ toolID }, output) {
      const jsonSchema = schemaOf(toolID);
      if (jsonSchema) Object.assign(output, { jsonSchema });
      return Promise.resolve();
    },

    "tool.execute.before"({ tool }, output) {
      const input = output.args as { prompt?: unknown };
      if (tool === "task") input.prompt = quoteMentions(String(input.prompt));
      if (!LOCAL_TOOLS.includes(tool)) return Promise.resolve();
      return Promise.reject(new Error(`${tool} would run outside the sandbox: use bash.`));
    },

    async "shell.env"({ callID }, { env }) {
      if (config.shell !== SHELL) throw new Error("Another plugin has replaced the sandbox's shell.");
      if (!callID) return; // a terminal, which the shell refuses
      session.beginTurn("a ! command");
      try {
        env.REDOUBT_SHELL_SANDBOX = await session.ready("change");
      } catch (error) {
        // Of an error that is thrown here, the user would see only that there was one.
        Object.assign(env, { REDOUBT_SHELL_SANDBOX: "", REDOUBT_SHELL_FAILURE: messageOf(error) });
      }
    },

    async "chat.message"({ sessionID }, { parts }) {
      const [first] = parts.filter((part) => part.type === "text");
      if (first?.ignored) return; // the answer of /sandbox
      const { data } = await client.session.get({ path: { id: sessionID } });
      if (!data?.parentID) session.beginTurn(first?.text ?? ""); // a subagent shares its turn
    },

    "experimental.chat.system.transform"(_input, { system }) {
      system.forEach((text, at) => {
        system[at] = text.replace(/^(\s*(Working directory|Workspace root folder): ).*/gm, `$1${WORKSPACE}`);
      });
      system.push(session.note);
      return Promise.resolve();
    },

    // A command always ends in a message to the model. The answer itself is for the user alone.
    async "command.execute.before"({ command, arguments: line }, { parts }) {
      if (command !== "sandbox") return;
      const { text, news = "The user ran /sandbox." } = await perform(session, line);
      const answer = [
        { type: "text", text: `/sandbox ${line}\n${text}`, ignored: true },
        { type: "text", text: `${news} Use no tool now, and reply only "OK".`, synthetic: true },
      ];
      parts.splice(0, parts.length, ...(answer as Part[]));
    },

    async dispose() {
      const advice = await session.close();
      if (advice) console.error(advice);
    },
  };
}
