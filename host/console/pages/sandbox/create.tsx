// The form that makes a sandbox.
import { call, get, getAll } from "../../api/http.ts";
import type { Sandbox, Snapshot, Template } from "../../api/types.ts";
import { linesOf } from "../../lib/format.ts";
import { go } from "../../lib/route.ts";
import { ask } from "../../ui/dialog.tsx";
import { Check, Lines, Row, Select } from "../../ui/field.tsx";
import { Lifetime, lifetimeOf } from "./lifecycle.tsx";

const CHECKPOINTS_KEPT = "50";

function pairsOf(text: string, what: string): Record<string, string> {
  const pairs = new Map<string, string>();
  for (const line of linesOf(text)) {
    const [, name, value = ""] = /^\s*([^=]*[^=\s])\s*=\s*(.*?)\s*$/.exec(line) ?? [];
    if (!name) throw new Error(`a line of ${what} is not NAME=VALUE: ${line}`);
    if (pairs.has(name)) throw new Error(`${what} has ${name} twice`);
    pairs.set(name, value);
  }
  return Object.fromEntries(pairs);
}

export async function createSandbox(template = "base"): Promise<void> {
  const [templates, snapshots] = await Promise.all([
    get<Template[]>("/templates"),
    getAll<Snapshot>("/snapshots"),
  ]);
  const names = [
    ...templates.flatMap(({ names: [name], tags }) =>
      tags.map((tag) => (tag === "default" ? `${name}` : `${name}:${tag}`)),
    ),
    ...snapshots.map(({ snapshotID }) => snapshotID),
  ];

  await ask({
    title: "Create a sandbox",
    body: (
      <>
        <Row>
          <Select name="template" label="Template" of={[...new Set([template, ...names])]} />
          <Lifetime />
        </Row>
        <Lines name="variables" label="Environment variables" hint="NAME=VALUE, one to a line." />
        <Lines
          name="metadata"
          label="Metadata"
          hint="The same. The list of sandboxes shows it, and searches it."
        />
        <Check name="checkpoints" label="Take a checkpoint before each command" />
        <Check name="pause" label="When its time is up, pause it instead of killing it" />
        <Check name="offline" label="Give it no network" />
      </>
    ),
    verb: "Create",
    async run(answers) {
      const json = {
        templateID: answers.text("template"),
        timeout: lifetimeOf(answers),
        envVars: pairsOf(answers.exact("variables"), "the variables"),
        metadata: {
          ...pairsOf(answers.exact("metadata"), "the metadata"),
          ...(answers.isOn("checkpoints") && { "redoubt.checkpoints": CHECKPOINTS_KEPT }),
        },
        autoPause: answers.isOn("pause"),
        allow_internet_access: !answers.isOn("offline"),
      };
      go("sandboxes", (await call<Sandbox>("POST", "/v2/sandboxes", { json })).sandboxID);
    },
  });
}
