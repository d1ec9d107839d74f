// One text file, to read and change.
import { useRef } from "preact/hooks";

import type { Files } from "../api/files.ts";
import { blobOf, isPassing } from "../api/http.ts";
import { MIB, visible } from "../lib/format.ts";
import { useLoad } from "../lib/load.ts";
import { Store, useStore } from "../lib/store.ts";
import { Action, tell, tellFailure } from "./action.tsx";
import { Badge, Card, Show, Snippet } from "./basics.tsx";
import { confirm } from "./dialog.tsx";
import { Editor } from "./editor.tsx";

const EDITED_MAX = 4 * MIB;

interface Draft {
  /** Of its sandbox or volume. */
  id: string;
  file: string;
  saved: string;
  text: string;
}

/** Unsaved changes outlast a visit to another page, though not a reload. */
const drafts = new Store<Draft[]>([]);
addEventListener("beforeunload", (event) => drafts.value.length && event.preventDefault());

export const draftOf = (id: string, file: string) =>
  drafts.value.find((each) => each.id === id && each.file === file);

function keep(draft: Draft): void {
  const old = draftOf(draft.id, draft.file);
  const others = drafts.value.filter((each) => each !== old);
  drafts.value = draft.text === draft.saved ? others : [...others, draft];
}

/** For a sandbox that has ended, where they can no longer be saved. */
export const Unsaved = ({ id }: { id: string }) =>
  useStore(drafts)
    .filter((draft) => draft.id === id)
    .map((draft) => (
      <Card
        key={draft.file}
        title="Changes that were not saved"
        actions={<button onClick={() => keep({ ...draft, text: draft.saved })}>Discard</button>}
      >
        <code>{visible(draft.file)}</code>
        <Snippet label={visible(draft.file)} text={draft.text} />
      </Card>
    ));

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
  const { id } = files;
  const latest = useRef(draftOf(id, file) ?? { id, file, saved: found, text: found });
  const saving = useRef<Promise<unknown>>(Promise.resolve());
  const { saved, text } = latest.current;
  const change = (part: Partial<Draft>) => keep((latest.current = { ...latest.current, ...part }));

  useStore(drafts);

  async function saveNow() {
    const { saved, text } = latest.current;
    const write = async () => {
      await files.write(file, new Blob([text]));
      // The file may have been opened anew meanwhile, and changed there.
      change({ ...draftOf(id, file), saved: text });
      tell(`Saved ${visible(file)}.`);
    };
    const present = await readText(files, file).catch((error: unknown) => {
      if (isPassing(error)) throw error;
    });
    if (present === saved || present === text) return write();
    const why = "It has changed since you opened it. Saving loses that change.";
    await confirm("Overwrite the file?", why, "Overwrite", write);
  }

  /** In turn, or one would take the other's work for someone else's. */
  const save = () => (saving.current = saving.current.then(saveNow).catch(tellFailure));

  async function close() {
    await saving.current;
    const { saved, text } = latest.current;
    const why = "They have not been saved.";
    if (text !== saved && !(await confirm("Discard your changes?", why, "Discard"))) return;
    change({ text: latest.current.saved });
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
        commands={{ "Mod-s": () => void save() }}
        onChange={(typed) => change({ text: typed })}
      />
      <small>Ctrl+S saves. Escape, then Tab, leaves the editor.</small>
    </>
  );
}

export function FileEditor(props: Props) {
  const { files, file } = props;
  const content = useLoad(
    async (signal) => draftOf(files.id, file)?.saved ?? readText(files, file, signal),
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
