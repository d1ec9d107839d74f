// Checking an update, reading what it will do, and applying it.
import { OWN, call, get, upload } from "../api/http.ts";
import { counted, sentence } from "../lib/format.ts";
import { LIVE_MS, useLoad } from "../lib/load.ts";
import { Action, tell } from "../ui/action.tsx";
import { Ago, Card, Empty, Facts, Notice, Show } from "../ui/basics.tsx";
import { ask } from "../ui/dialog.tsx";
import { Check, Field } from "../ui/field.tsx";

const ROUTE = `${OWN}/update`;

interface Staged {
  id: string;
  version: string;
  builtAt: string;
  kernel: string;
  downgrade: boolean;
  changesKernel: boolean;
  warmsTemplates: boolean;
  sandboxesToPause: number;
  sandboxesToEnd: number;
  pausedSandboxes: number;
  snapshots: number;
}

interface Last {
  state: "writing" | "written" | "trial" | "applied" | "failed";
  from: string;
  to: string;
  time: string;
  cause?: string;
}

const STATES = {
  writing: ["warning", "is being written"],
  written: ["warning", "is written, and the appliance is restarting"],
  trial: ["warning", "is on trial"],
  applied: ["good", "was applied"],
  failed: ["bad", "failed"],
} as const;

const sandboxes = (number: number) => counted(number, "sandbox", "sandboxes");

const uploadBundle = () =>
  ask({
    title: "Check an update",
    body: (
      <Field
        name="file"
        label="Bundle"
        type="file"
        hint="redoubt.update, from the top of the new ISO. Nothing changes until you apply it."
        required
      />
    ),
    verb: "Upload",
    run: (answers, progress) =>
      upload("PUT", `${ROUTE}/bundle`, answers.files("file")[0]!, {}, progress),
  });

const apply = (staged: Staged) =>
  ask({
    title: `Apply ${staged.version}?`,
    body: (
      <>
        <p>
          The appliance restarts, which ends {sandboxes(staged.sandboxesToEnd)} and pauses{" "}
          {staged.sandboxesToPause}. If the new system is not healthy, the old one comes back by
          itself.
        </p>
        {staged.downgrade && <Check name="downgrade" label="Go back to this older release" />}
        <Check name="memoryLoss" label="Keep the update even if saved memory cannot run on it" />
      </>
    ),
    verb: "Apply",
    isDangerous: true,
    async run(answers) {
      const json = {
        id: staged.id,
        allowDowngrade: answers.isOn("downgrade"),
        allowMemoryLoss: answers.isOn("memoryLoss"),
      };
      await call("POST", `${ROUTE}/apply`, { json });
      tell("The appliance is restarting. Sign in again once it is back.");
    },
  });

const Outcome = ({ state, from, to, time, cause }: Last) => (
  <Notice tone={STATES[state][0]}>
    <span>
      <Ago time={time} />: the update from {from} to {to} {STATES[state][1]}.{" "}
      {cause && sentence(cause)}
    </span>
  </Notice>
);

const Report = (staged: Staged) => (
  <Facts
    of={[
      ["Checked, and ready", `${staged.version}${staged.downgrade ? ", an older release" : ""}`],
      ["Built", <Ago time={staged.builtAt} />],
      ["Kernel", `${staged.kernel}, ${staged.changesKernel ? "new" : "as now"}`],
      ["Built-in templates", staged.warmsTemplates ? "warmed again" : "as now"],
      ["The restart ends", sandboxes(staged.sandboxesToEnd)],
      ["The restart pauses", sandboxes(staged.sandboxesToPause)],
      ["Kept", `${staged.pausedSandboxes} paused, ${counted(staged.snapshots, "snapshot")}`],
    ]}
  />
);

export function Updates({ isInstalled }: { isInstalled: boolean }) {
  const loaded = useLoad(
    (signal) => get<{ last: Last | null; staged: Staged | null }>(ROUTE, signal),
    [],
    LIVE_MS,
  );
  const staged = loaded.data?.staged;
  const actions = isInstalled && (
    <>
      <Action run={() => call("POST", `${ROUTE}/media`, { json: {} })} then={loaded.reload}>
        Look on attached media
      </Action>
      <Action run={uploadBundle} then={loaded.reload}>
        Upload a bundle
      </Action>
      {staged && (
        <Action look="primary" run={() => apply(staged)} then={loaded.reload}>
          Apply
        </Action>
      )}
    </>
  );

  return (
    <Card title="Updates" actions={actions}>
      <Show of={loaded}>
        {({ last }) => (
          <>
            {last && <Outcome {...last} />}
            {staged ? (
              <Report {...staged} />
            ) : (
              <Empty>
                {isInstalled
                  ? "No update is waiting."
                  : "This appliance runs from its ISO. To update it, boot a newer one."}
              </Empty>
            )}
          </>
        )}
      </Show>
    </Card>
  );
}
