// One text file, to read and change.
import { useEffect, useState } from "preact/hooks";

import type { Files } from "../api/files.ts";
import { blobOf } from "../api/http.ts";
import { MIB, visible } from "../lib/format.ts";
import { useLoad } from "../lib/load.ts";
import { Action, tell, tellFailure } from "./action.tsx";
import { Badge, Show } from "./basics.tsx";
import { confirm } from "./dialog.tsx";
import { Editor } from "./editor.tsx";

const EDITED_MAX = 4 * MIB;

/** Unsaved changes outlast a visit to another page, though not a reload. */
const drafts = new Map<string, { saved: string; text: string }>();
addEventListener("beforeunload", (event) => drafts.size && event.preventDefault());

/** Anything but UTF-8 would not survive being saved. A byte order mark stays part of the text. */
async function readText(files: Files, file: string, signal?: AbortSignal): Promise<string> {
  const content = await blobOf(await files.read(file, signal), EDITED_MAX, "refuse");
  const bytes = await content.arrayBuffer();
  try {
    return new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(bytes);
  } catch {
    throw new Error("it is not text in UTF-8, so it cannot be edited here; download it instead");
  }
}

interface Props {
  files: Files;
  file: string;
  onClose: () => void;
}

function Editing({ files, file, onClose, found }: Props & { found: string }) {
  const key = `${files.id}:${file}`;
  const [draft, setDraft] = useState(drafts.get(key) ?? { saved: found, text: found });
  const { saved, text } = draft;

  useEffect(() => void (text === saved ? drafts.delete(key) : drafts.set(key, draft)), [draft]);

  async function save() {
    const write = async () => {
      await files.write(file, new Blob([text]));
      setDraft((latest) => ({ ...latest, saved: text }));
      tell(`Saved ${visible(file)}.`);
    };
    if ((await readText(files, file).catch(() => null)) === saved) return write();
    const why = "It has changed since you opened it. Saving loses that change.";
    await confirm("Overwrite the file?", why, "Overwrite", write);
  }

  async function close() {
    const why = "They have not been saved.";
    if (text !== saved && !(await confirm("Discard your changes?", why, "Discard"))) return;
    drafts.delete(key);
    onClose();
  }

  return (
    <>
      <div class="toolbar">
        <code>{visible(file)}</code>
        {text !== saved && <Badge tone="warning">unsaved</Badge>}
        <div class="actions">
          <Action run={close}>Close</Action>
          <Action look="primary" run={save}>
            Save
          </Action>
        </div>
      </div>
      <Editor
        label="File content"
        text={text}
        language={file.split(".").pop() ?? ""}
        commands={{ "Mod-s": () => void save().catch(tellFailure) }}
        onChange={(typed) => setDraft((latest) => ({ ...latest, text: typed }))}
      />
      <small>Ctrl+S saves. Escape, then Tab, leaves the editor.</small>
    </>
  );
}

export function FileEditor(props: Props) {
  const { files, file } = props;
  const content = useLoad(
    async (signal) => drafts.get(`${files.id}:${file}`)?.saved ?? readText(files, file, signal),
    [files.id, file],
  );
  return (
    <div class="file-editor">
      {content.data === undefined && (
        <div class="toolbar">
          <code>{visible(file)}</code>
          <div class="actions">
            <button onClick={props.onClose}>Close</button>
          </div>
        </div>
      )}
      <Show of={content}>{(found) => <Editing {...props} found={found} />}</Show>
    </div>
  );
}
