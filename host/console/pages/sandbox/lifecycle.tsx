// Pausing, resuming, forking and killing.
import { call, path } from "../../api/http.ts";
import type { Sandbox } from "../../api/types.ts";
import { counted } from "../../lib/format.ts";
import { go } from "../../lib/route.ts";
import { Action, tell } from "../../ui/action.tsx";
import { Badge } from "../../ui/basics.tsx";
import { type Answers, ask, confirm } from "../../ui/dialog.tsx";
import { Field, Row } from "../../ui/field.tsx";

const LIFETIME_MIN = 60;

export const Lifetime = () => (
  <Field
    name="minutes"
    label="Minutes to run"
    type="number"
    min={1}
    initial={LIFETIME_MIN}
    required
  />
);

export const lifetimeOf = (answers: Answers) => answers.number("minutes")! * 60;

export const State = ({ of: { state } }: { of: Sandbox }) => (
  <Badge tone={state === "running" ? "good" : "plain"}>{state}</Badge>
);

/** `route` forks either the present or a checkpoint. */
export const fork = (title: string, route: string) =>
  ask({
    title,
    body: (
      <Row>
        <Field name="count" label="Copies" type="number" min={1} max={100} initial={1} required />
        <Lifetime />
      </Row>
    ),
    verb: "Fork",
    async run(answers) {
      const json = { count: answers.number("count"), timeout: lifetimeOf(answers) };
      const forks = await call<{ sandbox?: Sandbox; error?: { message: string } }[]>(
        "POST",
        route,
        { json },
      );
      const made = forks.flatMap(({ sandbox }) => sandbox ?? []);
      const cause = forks.find(({ error }) => error)?.error?.message;
      if (!made[0]) throw new Error(cause);
      if (cause) tell(`Only ${made.length} of ${forks.length} started: ${cause}.`, "bad");
      else tell(`Made ${counted(made.length, "fork")}.`);
      go("sandboxes", ...(made.length === 1 ? [made[0].sandboxID] : []));
    },
  });

export const setLifetime = (title: string, verb: string, route: string) =>
  ask({
    title,
    body: <Lifetime />,
    verb,
    run: (answers) => call("POST", route, { json: { timeout: lifetimeOf(answers) } }),
  });

export function Controls(props: { of: Sandbox; then: () => void; onKilled?: () => void }) {
  const { sandboxID: id, state } = props.of;
  const route = path`/sandboxes/${id}`;

  const kill = () =>
    confirm(`Kill ${id}?`, "Its processes, files and checkpoints are lost.", "Kill", async () => {
      await call("DELETE", route);
      props.onKilled?.();
    });
  const toggle = () =>
    state === "running"
      ? call("POST", `${route}/pause`, { json: {} })
      : setLifetime(`Resume ${id}`, "Resume", `${route}/connect`);

  return (
    <>
      <Action run={toggle} then={props.then}>
        {state === "running" ? "Pause" : "Resume"}
      </Action>
      <Action run={() => fork(`Fork ${id}`, `${route}/fork`)} then={props.then}>
        Fork
      </Action>
      <Action look="danger" run={kill} then={props.then}>
        Kill
      </Action>
    </>
  );
}
