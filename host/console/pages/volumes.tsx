// The team's volumes, and the files of one.
import { volumeFiles } from "../api/files.ts";
import { call, get, path } from "../api/http.ts";
import { mebibytes } from "../lib/format.ts";
import { SLOW_MS, useLoad } from "../lib/load.ts";
import { link } from "../lib/route.ts";
import { Action } from "../ui/action.tsx";
import { Ago, Empty, Page, Show } from "../ui/basics.tsx";
import { ask, confirm } from "../ui/dialog.tsx";
import { Field, Row } from "../ui/field.tsx";
import { FileBrowser } from "../ui/file_browser.tsx";
import { Table } from "../ui/table.tsx";

interface Volume {
  volumeID: string;
  name: string;
  sizeMB: number;
  createdAt: string;
  /** Not in lists, and empty for a read-only key. */
  token?: string;
}

const create = () =>
  ask({
    title: "Create a volume",
    body: (
      <Row>
        <Field name="name" label="Name" required />
        <Field
          name="size"
          label="Size, MiB"
          type="number"
          min={1}
          initial={4096}
          hint="It cannot be changed later."
          required
        />
      </Row>
    ),
    verb: "Create",
    run: (answers) =>
      call("POST", "/volumes", {
        json: { name: answers.text("name"), sizeMB: answers.number("size") },
      }),
  });

const remove = ({ name, volumeID }: Volume) =>
  confirm(`Delete ${name}?`, "All of its files are lost.", "Delete", () =>
    call("DELETE", path`/volumes/${volumeID}`),
  );

export function Volumes() {
  const volumes = useLoad((signal) => get<Volume[]>("/volumes", signal), [], SLOW_MS);
  return (
    <Page
      title="Volumes"
      actions={
        <Action look="primary" run={create} then={volumes.reload}>
          Create volume
        </Action>
      }
    >
      <Show of={volumes}>
        {(rows) => (
          <Table
            label="Volumes"
            rows={rows}
            keyOf={({ volumeID }) => volumeID}
            empty="Your team has no volumes. A volume is a file system that sandboxes share, and that outlives them."
            columns={[
              ["Name", ({ name }) => <a href={link("volumes", name)}>{name}</a>, "wide"],
              ["Size", ({ sizeMB }) => mebibytes(sizeMB), "number"],
              ["Created", ({ createdAt }) => <Ago time={createdAt} />],
            ]}
            actions={(volume) => (
              <Action look="danger" run={() => remove(volume)} then={volumes.reload}>
                Delete
              </Action>
            )}
          />
        )}
      </Show>
    </Page>
  );
}

export function VolumePage({ name }: { name: string }) {
  const volume = useLoad((signal) => get<Volume>(path`/volumes/${name}`, signal), [name]);
  return (
    <Page title={name}>
      <Show of={volume}>
        {({ volumeID, token }) =>
          token ? (
            <FileBrowser files={volumeFiles(volumeID, token)} home="/" />
          ) : (
            <Empty>A volume's files are for members.</Empty>
          )
        }
      </Show>
    </Page>
  );
}
