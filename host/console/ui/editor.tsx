// An editor that begins with `text`, and has the keyboard.
import { useEffect, useRef } from "preact/hooks";

import { useLibrary } from "../lib/load.ts";
import { Show } from "./basics.tsx";
import type { Editing, openEditor } from "./code_mirror.ts";

const loadEditor = () => import("./code_mirror.ts");

function Opened({ open, editing }: { open: typeof openEditor; editing: Editing }) {
  const holder = useRef<HTMLDivElement>(null);
  const latest = useRef(editing);
  latest.current = editing;

  useEffect(() => {
    const keys = Object.keys(editing.commands);
    const view = open(holder.current!, {
      ...editing,
      commands: Object.fromEntries(
        keys.map((key) => [key, () => latest.current.commands[key]?.()]),
      ),
      onChange: (text) => latest.current.onChange(text),
    });
    view.focus();
    return () => view.destroy();
  }, [editing.language]);

  return <div class="editor" ref={holder} />;
}

export function Editor(editing: Editing) {
  const library = useLibrary(loadEditor);
  return (
    <Show of={library}>{({ openEditor }) => <Opened open={openEditor} editing={editing} />}</Show>
  );
}
