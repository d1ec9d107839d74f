/** OpenCode's footer. It runs in another thread than the plugin, so it reads the plugin's file. */
import { createElement, insert, setProp } from "@opentui/solid";
import type { TuiPluginApi } from "@opencode-ai/plugin/tui";
import { createSignal } from "solid-js";

import { Project } from "../agent-core/project.ts";

const REFRESH_MS = 1000;
const IDLE = "sandbox starts with the first tool";

function tui(api: TuiPluginApi): Promise<void> {
  const [footer, setFooter] = createSignal(IDLE);
  const timer = setInterval(() => {
    setFooter(new Project(api.state.path.directory).own()?.footer ?? IDLE);
  }, REFRESH_MS);

  api.lifecycle.onDispose(() => clearInterval(timer));
  api.slots.register({
    slots: {
      app_bottom() {
        const text = createElement("text");
        setProp(text, "fg", api.theme.current.textMuted);
        insert(text, () => `  ${footer()}`);
        return text;
      },
    },
  });
  return Promise.resolve();
}

export default { id: "redoubt", tui };
