// The files of a sandbox or a volume.
import { useState } from "preact/hooks";

import type { Entry, Files } from "../api/files.ts";
import { bytes, visible } from "../lib/format.ts";
import { useLoad } from "../lib/load.ts";
import { Action } from "./action.tsx";
import { Badge, Clock, Show } from "./basics.tsx";
import { ask, confirm } from "./dialog.tsx";
import { Check, Field } from "./field.tsx";
import { FileEditor, draftOf } from "./file_editor.tsx";
import { Table } from "./table.tsx";

const foldersFirst = (entries: Entry[]) => entries.toSorted((a, b) => +b.isFolder - +a.isFolder);

function Crumbs({ folder, open }: { folder: string; open: (folder: string) => void }) {
  const parts = folder.split("/").filter(Boolean);
  return (
    <nav class="crumbs" aria-label="Folder">
      <button class="link" aria-label="Top folder" onClick={() => open("/")}>
        /
      </button>
      {parts.map((part, at) => (
        <button key={at} class="link" onClick={() => open(`/${parts.slice(0, at + 1).join("/")}`)}>
          {visible(part)}/
        </button>
      ))}
    </nav>
  );
}

export function FileBrowser({ files, home }: { files: Files; home: string }) {
  const [folder, setFolder] = useState(home);
  const [edited, setEdited] = useState<string>();
  const entries = useLoad(
    async (signal) => foldersFirst(await files.list(folder, signal)),
    [files.id, folder],
  );
  const inside = (name: string) => `${folder.replace(/\/$/, "")}/${name}`;

  /** A write would replace it without a word. */
  async function checkFree(names: string[], signal: AbortSignal) {
    const taken = (await files.list(folder, signal)).find(({ name }) => names.includes(name));
    if (taken) throw new Error(`there is already a "${visible(taken.name)}" in this folder`);
  }

  const make = (kind: "file" | "folder") =>
    ask({
      title: `New ${kind}`,
      body: <Field name="name" label="Name" required />,
      verb: "Create",
      async run(answers, { signal }) {
        const name = answers.text("name");
        if (!name || name.includes("/")) throw new Error("a name cannot be empty, or have a /");
        await checkFree([name], signal);
        if (kind === "folder") return files.makeFolder(inside(name));
        await files.write(inside(name), new Blob());
        setEdited(inside(name));
      },
    });

  const uploadFiles = () =>
    ask({
      title: "Upload",
      body: (
        <>
          <Field name="files" label="Files" type="file" multiple required />
          <Check name="replace" label="Replace files that have the same name" />
        </>
      ),
      verb: "Upload",
      async run(answers, { signal, report }) {
        const chosen = answers.files("files");
        if (!answers.isOn("replace"))
          await checkFree(
            chosen.map(({ name }) => name),
            signal,
          );
        for (const [at, file] of chosen.entries()) {
          const progress = {
            signal,
            report: (share: number) => report((at + share) / chosen.length),
          };
          await files.write(inside(file.name), file, progress);
        }
      },
    });

  async function download({ name }: Entry) {
    const href = await files.link(inside(name));
    Object.assign(document.createElement("a"), { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  }

  const remove = ({ name, isFolder, target }: Entry) =>
    confirm(
      `Delete ${visible(name)}?`,
      isFolder && !target ? "All that is in it is deleted too." : "This cannot be undone.",
      "Delete",
      () => files.remove(inside(name)),
    );

  const nameOf = ({ name, isFolder, target }: Entry) => (
    <>
      <button class="link" onClick={() => (isFolder ? setFolder : setEdited)(inside(name))}>
        {visible(name)}
        {isFolder && "/"}
      </button>
      {target && <small> → {visible(target)}</small>}{" "}
      {draftOf(files.id, inside(name)) && <Badge tone="warning">unsaved</Badge>}
    </>
  );

  if (edited !== undefined) {
    const close = () => (setEdited(undefined), entries.reload());
    return <FileEditor files={files} file={edited} onClose={close} />;
  }
  return (
    <>
      <div class="toolbar">
        <Crumbs folder={folder} open={setFolder} />
        <div class="actions">
          <button onClick={entries.reload}>Refresh</button>
          <Action run={() => make("folder")} then={entries.reload}>
            New folder
          </Action>
          <Action run={() => make("file")} then={entries.reload}>
            New file
          </Action>
          <Action look="primary" run={uploadFiles} then={entries.reload}>
            Upload
          </Action>
        </div>
      </div>
      <Show of={entries}>
        {(rows) => (
          <Table
            key={folder}
            label="Files"
            rows={rows}
            keyOf={({ name }) => name}
            search={rows.length > 20 ? ({ name }) => name : undefined}
            empty="This folder is empty."
            columns={[
              ["Name", nameOf, "wide"],
              ["Size", ({ isFolder, size }) => !isFolder && bytes(size), "number"],
              ["Modified", ({ modified }) => modified && <Clock time={modified} />],
            ]}
            actions={(entry) => (
              <>
                {!entry.isFolder && <Action run={() => download(entry)}>Download</Action>}
                <Action look="danger" run={() => remove(entry)} then={entries.reload}>
                  Delete
                </Action>
              </>
            )}
          />
        )}
      </Show>
    </>
  );
}
