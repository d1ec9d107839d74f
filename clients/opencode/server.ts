/**
 * OpenCode's plugin. If a plugin fails to load, OpenCode goes on with its own tools, which run on
 * the user's machine. So this file imports nothing that can fail, and blocks them if the rest does.
 */
import type { Hooks, PluginModule } from "@opencode-ai/plugin";

function blocked(cause: unknown): Hooks {
  const message = `The Redoubt plugin did not start, so no tool runs: ${String(cause)}`;
  const refuse = () => Promise.reject(new Error(message));
  return { "tool.execute.before": refuse, "shell.env": refuse };
}

export default {
  id: "redoubt",
  server: (input) => import("./hooks.ts").then(({ hooks }) => hooks(input)).catch(blocked),
} satisfies PluginModule;
