// The machine itself: what it is, updates, and backups.
import { OWN, call, downloadLink, upload } from "../api/http.ts";
import { status } from "../api/status.ts";
import { duration } from "../lib/format.ts";
import { useStore } from "../lib/store.ts";
import { Action, tell } from "../ui/action.tsx";
import { Card, Facts, Page } from "../ui/basics.tsx";
import { ask, confirm } from "../ui/dialog.tsx";
import { Field } from "../ui/field.tsx";
import { Updates } from "./updates.tsx";

/** Whatever sets its groups apart is left out, since a header takes only Latin-1. */
const keyOf = (typed: string) => typed.replace(/[\s\p{Dash}]/gu, "");

const restore = () =>
  ask({
    title: "Restore a backup",
    body: (
      <>
        <p>
          This replaces all that the appliance stores, its API keys included, and restarts it.
          Nothing changes until the whole file has proved sound.
        </p>
        <Field name="file" label="Backup" type="file" required />
        <Field name="own" label="This appliance's recovery key" type="password" required />
        <Field
          name="other"
          label="The backup's recovery key"
          type="password"
          hint="Only if another appliance made it."
        />
      </>
    ),
    verb: "Restore",
    isDangerous: true,
    async run(answers, progress) {
      const headers = {
        "X-Recovery-Key": keyOf(answers.text("own")),
        "X-Backup-Key": keyOf(answers.given("other") ?? answers.text("own")),
      };
      await upload("POST", `${OWN}/restore`, answers.files("file")[0]!, { headers }, progress);
      tell("The appliance is restarting. Sign in with one of the backup's keys once it is back.");
    },
  });

const setClock = () =>
  confirm(
    "Set the clock?",
    "It is set to this computer's time. Keys expire by it, and the audit log is dated by it.",
    "Set",
    () => call("PUT", `${OWN}/clock`, { json: { time: new Date().toISOString() } }),
  );

const Download = (props: { route: string; name: string; children: string }) => (
  <a class="button" href={downloadLink(`${OWN}/${props.route}`)} download={props.name}>
    {props.children}
  </a>
);

export function System() {
  const state = useStore(status)!;
  const day = state.time.slice(0, 10);
  const has = (protection: string) => (state.lacks.includes(protection) ? "no" : "yes");

  return (
    <Page title="System">
      <Card
        title="Appliance"
        actions={
          <>
            {!state.clockSynchronized && <Action run={setClock}>Set the clock</Action>}
            <Download route="sbom" name="redoubt.spdx.json">
              Bill of materials
            </Download>
            <Download route="support" name={`redoubt-support-${day}.tar.gz`}>
              Support bundle
            </Download>
          </>
        }
      >
        <Facts
          of={[
            ["Version", state.version],
            ["Up for", duration(state.uptimeSeconds)],
            ["Clock", `${state.time.slice(0, 16).replace("T", " ")} UTC`],
            ["Installed", has("installation")],
            ["Secure Boot", has("Secure Boot")],
            ["TPM", has("TPM")],
            ["Disk encrypted", has("disk encryption")],
            ["Domain of ports", state.domain ?? "none"],
          ]}
        />
      </Card>
      <Updates isInstalled={state.installed} />
      <Card
        title="Backups"
        actions={
          state.persistent && (
            <>
              <Download route="backup" name={`redoubt-${day}.backup`}>
                Download a backup
              </Download>
              <Action look="danger" run={restore}>
                Restore
              </Action>
            </>
          )
        }
      >
        <p>
          {state.persistent
            ? "A backup has the teams, keys, policies, secrets, templates, snapshots, paused sandboxes and volumes. It is encrypted under the recovery key before it leaves."
            : "This appliance has no data disk, so it keeps nothing to back up."}
        </p>
      </Card>
    </Page>
  );
}
