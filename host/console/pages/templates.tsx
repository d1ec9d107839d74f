// What sandboxes are made from: templates, their builds, images and snapshots.
import { OWN, call, downloadLink, get, getAll, path, upload } from "../api/http.ts";
import { may } from "../api/session.ts";
import type { Snapshot, Template } from "../api/types.ts";
import { linesOf, mebibytes } from "../lib/format.ts";
import { LIVE_MS, useLoad } from "../lib/load.ts";
import { go, link } from "../lib/route.ts";
import { Action, tell } from "../ui/action.tsx";
import { Ago, Card, Page, Show } from "../ui/basics.tsx";
import { ask, confirm } from "../ui/dialog.tsx";
import { Check, Field, Lines, Row, Select } from "../ui/field.tsx";
import { Table } from "../ui/table.tsx";
import { createSandbox } from "./sandbox/create.tsx";
import { type Build, BuildStatus, Builds, sizeOf } from "./template.tsx";

interface Image {
  name: string;
  sizeMB: number;
  pulled: boolean;
  createdAt: string;
}

async function loadAll(signal: AbortSignal) {
  const [templates, builds, images, snapshots] = await Promise.all([
    get<Template[]>("/templates", signal),
    get<Build[]>(`${OWN}/builds`, signal),
    get<Image[]>(`${OWN}/images`, signal),
    getAll<Snapshot>("/snapshots", signal),
  ]);
  return { templates, builds, images, snapshots };
}

const KINDS: [string, string][] = [
  ["fromImage", "An image"],
  ["fromTemplate", "A template"],
];

const build = (kind: string, from: string) =>
  ask({
    title: "Build a template",
    body: (
      <>
        <Field
          name="name"
          label="Name"
          hint="Letters, digits, _ and -, with an optional :tag."
          required
        />
        <Row>
          <Select name="kind" label="Built on" of={KINDS} initial={kind} />
          <Field name="from" label="Image or template" initial={from} required />
        </Row>
        <Row>
          <Field name="cpus" label="CPUs" type="number" min={1} initial={1} required />
          <Field name="memory" label="Memory, MiB" type="number" min={1} initial={512} required />
        </Row>
        <Lines
          name="commands"
          label="Commands"
          hint="One to a line. They run as root, under the team's network policy."
        />
        <Field
          name="start"
          label="Start command"
          hint="It is already running in each new sandbox."
        />
        <Check name="entrypoint" label="Start the image's own ENTRYPOINT and CMD" />
      </>
    ),
    verb: "Build",
    async run(answers) {
      const size = { cpuCount: answers.number("cpus"), memoryMB: answers.number("memory") };
      const { templateID, buildID, names } = await call<Template & Build>("POST", "/v3/templates", {
        json: { name: answers.text("name"), ...size },
      });
      const json = {
        [answers.text("kind")]: answers.text("from"),
        steps: linesOf(answers.exact("commands")).map((command) => ({
          type: "RUN",
          args: [command, "root"],
        })),
        startCmd: answers.given("start"),
        startFromImage: answers.isOn("entrypoint"),
      };
      const route = path`/templates/${templateID}/builds/${buildID}`;
      try {
        await call("POST", `/v2${route}`, { json });
      } catch (error) {
        await call("DELETE", OWN + route);
        throw error;
      }
      go("templates", names[0] ?? templateID, buildID);
    },
  });

const uploadImage = () =>
  ask({
    title: "Upload an image",
    body: (
      <>
        <Field
          name="file"
          label="Archive"
          type="file"
          hint="From docker save, or an OCI layout: plain, gzip or zstd."
          required
        />
        <Field name="name" label="Name" hint="By default, the names that the archive gives it." />
      </>
    ),
    verb: "Upload",
    async run(answers, progress) {
      const query = { name: answers.given("name") };
      const image = await upload<Image>(
        "POST",
        `${OWN}/images`,
        answers.files("file")[0]!,
        { query },
        progress,
      );
      tell(`Imported ${image.name}.`);
    },
  });

const importSnapshot = () =>
  ask({
    title: "Import a snapshot",
    body: (
      <>
        <Field name="file" label="Exported file" type="file" required />
        <Field name="name" label="Name" hint="By default, the one that it was exported under." />
      </>
    ),
    verb: "Import",
    async run(answers, progress) {
      const query = { name: answers.given("name") };
      const file = answers.files("file")[0]!;
      const made = await upload<Snapshot & { memoryDropped?: string }>(
        "POST",
        `${OWN}/snapshots/import`,
        file,
        { query },
        progress,
      );
      if (made.memoryDropped)
        tell(`Imported ${made.snapshotID} without its memory: ${made.memoryDropped}.`, "bad");
      else tell(`Imported ${made.snapshotID}.`);
    },
  });

export function Templates() {
  const loaded = useLoad(loadAll, [], LIVE_MS);
  const then = loaded.reload;
  const start = (name: string) => <Action run={() => createSandbox(name)}>Create sandbox</Action>;
  const remove = (name: string, route: string) => (
    <Action
      look="danger"
      then={then}
      run={() =>
        confirm(`Delete ${name}?`, "Nothing that was made from it is disturbed.", "Delete", () =>
          call("DELETE", route),
        )
      }
    >
      Delete
    </Action>
  );
  const nameOf = ({ names, templateID }: Template) => names[0] ?? templateID;

  return (
    <Page
      title="Templates"
      actions={
        <Action look="primary" run={() => build("fromTemplate", "base")}>
          Build a template
        </Action>
      }
    >
      <Show of={loaded}>
        {({ templates, builds, images, snapshots }) => (
          <>
            <Table
              label="Templates"
              rows={templates}
              keyOf={({ templateID }) => templateID}
              search={templates.length > 10 ? nameOf : undefined}
              empty="There are no templates."
              columns={[
                [
                  "Name",
                  (each) =>
                    each.public ? (
                      nameOf(each)
                    ) : (
                      <a href={link("templates", nameOf(each))}>{nameOf(each)}</a>
                    ),
                ],
                ["Status", ({ buildStatus }) => <BuildStatus status={buildStatus} />],
                [
                  "Tags",
                  (each) => (each.public ? <small>built in</small> : each.tags.join(", ")),
                  "wide",
                ],
                ["Size", sizeOf],
                ["Built", ({ updatedAt }) => <Ago time={updatedAt} />],
              ]}
              actions={(each) => (
                <>
                  {start(nameOf(each))}
                  {!each.public && remove(nameOf(each), path`/templates/${each.templateID}`)}
                </>
              )}
            />
            <Card title="Recent builds">
              <Builds builds={builds} />
            </Card>
            <Card
              title="Images"
              actions={
                <Action run={uploadImage} then={then}>
                  Upload an image
                </Action>
              }
            >
              <Table
                label="Images"
                rows={images}
                keyOf={({ name }) => name}
                empty="There are no images. Upload one, or build on one from an allowed registry."
                columns={[
                  ["Name", ({ name }) => name, "wide code"],
                  ["Size", ({ sizeMB }) => mebibytes(sizeMB), "number"],
                  ["Arrived", ({ createdAt }) => <Ago time={createdAt} />],
                ]}
                actions={({ name }) => (
                  <>
                    <Action run={() => build("fromImage", name)}>Build on it</Action>
                    {remove(name, path`${OWN}/images/${name}`)}
                  </>
                )}
              />
            </Card>
            <Card
              title="Snapshots"
              actions={
                <Action run={importSnapshot} then={then}>
                  Import a snapshot
                </Action>
              }
            >
              <Table
                label="Snapshots"
                rows={snapshots}
                keyOf={({ snapshotID }) => snapshotID}
                empty="There are no snapshots. A sandbox's page takes one."
                columns={[
                  ["Name", ({ snapshotID }) => snapshotID, "wide code"],
                  ["Stores", ({ storedMB }) => mebibytes(storedMB), "number"],
                  ["Taken", ({ createdAt }) => <Ago time={createdAt} />],
                ]}
                actions={({ snapshotID: id }) => (
                  <>
                    {start(id)}
                    {may("member") && (
                      <a
                        class="button"
                        href={downloadLink(path`${OWN}/snapshots/${id}/export`)}
                        download={`${id}.snapshot`}
                      >
                        Export
                      </a>
                    )}
                    {remove(id, path`/templates/${id}`)}
                  </>
                )}
              />
            </Card>
          </>
        )}
      </Show>
    </Page>
  );
}
