// A sandbox's checkpoints as a timeline, with what changed at each step.
import { useState } from "preact/hooks";

import { OWN, call, get, path } from "../../api/http.ts";
import { may } from "../../api/session.ts";
import type { Sandbox } from "../../api/types.ts";
import { mebibytes, visible } from "../../lib/format.ts";
import { LIVE_MS, useLoad } from "../../lib/load.ts";
import { Action, tell } from "../../ui/action.tsx";
import { Ago, Badge, Card, Choice, Empty, Facts, Notice, Show } from "../../ui/basics.tsx";
import { ask, confirm } from "../../ui/dialog.tsx";
import { Check, Field } from "../../ui/field.tsx";
import { Table } from "../../ui/table.tsx";
import { fork } from "./lifecycle.tsx";
import { type Checkpoint, NOW, type Point, layOut } from "./timeline.ts";

const ROW = 44;
const LANE = 14;
const TONES = { added: "good", changed: "warning", removed: "bad" } as const;

interface Diff {
  changes: { path: string; change: keyof typeof TONES; type: string }[];
  truncated: boolean;
}

const nameOf = (number: number) =>
  number === NOW ? "now" : number === 0 ? "the start" : `#${number}`;
const commandOf = ({ checkpoint }: Point) =>
  checkpoint?.automatic ? checkpoint.label.replace(/^before: /, "") : undefined;
const titleOf = (point: Point) =>
  point.number === NOW ? "Now" : point.number === 0 ? "Start" : `Checkpoint ${point.number}`;

function Branches({ point, lanes }: { point: Point; lanes: number }) {
  const x = (lane: number) => (lane + 1) * LANE;
  const own = x(point.lane);
  const line = (lane: number, d: string) => (
    <path key={d} d={d} class={lane === 0 ? "on-path" : ""} />
  );
  return (
    <svg width={x(lanes)} height={ROW} aria-hidden="true">
      {point.passing.map((lane) => line(lane, `M${x(lane)} 0V${ROW}`))}
      {point.arriving.map((lane) =>
        line(lane, `M${x(lane)} 0Q${x(lane)} ${ROW / 2} ${own} ${ROW / 2}`),
      )}
      {point.parent !== null && line(point.lane, `M${own} ${ROW / 2}V${ROW}`)}
      <circle
        cx={own}
        cy={ROW / 2}
        r={4.5}
        class={`${point.isOnPath ? "on-path" : ""} ${point.checkpoint ? "" : "open"}`}
      />
    </svg>
  );
}

function Timeline(props: { points: Point[]; chosen?: Point; choose: (number: number) => void }) {
  const lanes = Math.max(...props.points.map(({ lane }) => lane)) + 1;
  return (
    <ol class="timeline card" aria-label="Timeline">
      {props.points.map((point) => {
        const { number, checkpoint } = point;
        const command = commandOf(point);
        return (
          <li key={number}>
            <button aria-current={point === props.chosen} onClick={() => props.choose(number)}>
              <Branches point={point} lanes={lanes} />
              {checkpoint && number > 0 && <small>#{number}</small>}
              <span class="label">
                {command === undefined ? (
                  (number && checkpoint?.label) || titleOf(point)
                ) : (
                  <>
                    before <code>{command}</code>
                  </>
                )}
              </span>
              {checkpoint && (
                <small>
                  <Ago time={checkpoint.createdAt} />
                </small>
              )}
            </button>
          </li>
        );
      })}
    </ol>
  );
}

type Span = [from: number, to: number];

/** An automatic checkpoint comes before its command, so what follows it is of most interest. */
function spansOf(point: Point, points: Point[]): Span[] {
  const children = points.filter(({ parent }) => parent === point.number).toReversed();
  const after = children.map(({ number }): Span => [point.number, number]);
  const before: Span[] = point.parent === null ? [] : [[point.parent, point.number]];
  const spans: Span[] = [
    ...(point.checkpoint?.automatic ? [...after, ...before] : [...before, ...after]),
    [point.number, NOW],
    [0, point.number],
  ];
  return [
    ...new Map(
      spans.filter(([from, to]) => from !== to).map((span) => [`${span.join()}`, span]),
    ).values(),
  ];
}

function Changes({ route, spans }: { route: string; spans: Span[] }) {
  const [wanted, setWanted] = useState("");
  const [from, to] = spans.find((span) => span.join() === wanted) ?? spans[0] ?? [0, NOW];
  const query = { from, to: to === NOW ? undefined : to };
  const diff = useLoad((signal) => get<Diff>(`${route}/diff`, signal, query), [query]);
  const choices = spans.map(
    (span) => [span.join(), `From ${nameOf(span[0])} to ${nameOf(span[1])}`] as const,
  );

  return (
    <Card
      title="Changed files"
      actions={
        <Choice label="Compare" of={choices} value={[from, to].join()} onChange={setWanted} />
      }
    >
      <Show of={diff}>
        {({ changes, truncated }) => (
          <>
            {truncated && <Notice tone="warning">There are more than are listed here.</Notice>}
            <Table
              label="Changes"
              rows={changes}
              keyOf={(each) => each.path}
              search={changes.length > 20 ? (each) => `${each.change} ${each.path}` : undefined}
              empty="No file differs."
              columns={[
                ["Change", ({ change }) => <Badge tone={TONES[change]}>{change}</Badge>],
                [
                  "Path",
                  (each) => visible(each.path) + (each.type === "directory" ? "/" : ""),
                  "wide code",
                ],
              ]}
            />
          </>
        )}
      </Show>
    </Card>
  );
}

const takeCheckpoint = (route: string) =>
  ask({
    title: "Take a checkpoint",
    body: <Field name="label" label="Label" />,
    verb: "Take",
    run: (answers) =>
      call("POST", `${route}/checkpoints`, { json: { label: answers.text("label") } }),
  });

const rollBack = (route: string, number: number) =>
  ask({
    title: `Roll back to ${nameOf(number)}?`,
    body: (
      <>
        <p>
          Its files, memory and processes go back to that point. What it sent to others, or wrote to
          a volume, stays.
        </p>
        <Check
          name="keep"
          label="First take a checkpoint of the present, so that this can be undone"
          initial
        />
      </>
    ),
    verb: "Roll back",
    isDangerous: true,
    async run(answers) {
      const json = { label: `before going back to ${nameOf(number)}` };
      if (answers.isOn("keep")) await call("POST", `${route}/checkpoints`, { json });
      await call("POST", `${route}/checkpoints/${number}/rollback`, { json: {} });
      tell(`Rolled back to ${nameOf(number)}.`);
    },
  });

function Step(props: { sandbox: Sandbox; route: string; point: Point; then: () => void }) {
  const { route, point, then } = props;
  const { number, checkpoint } = point;
  const isRunning = props.sandbox.state === "running";
  const own = `${route}/checkpoints/${number}`;
  const command = commandOf(point);
  const remove = () =>
    confirm(`Delete ${nameOf(number)}?`, "Its children pass to its parent.", "Delete", () =>
      call("DELETE", own),
    );

  const actions = checkpoint && (
    <>
      {isRunning && (
        <Action run={() => rollBack(route, number)} then={then}>
          Roll back
        </Action>
      )}
      <Action run={() => fork(`Fork from ${nameOf(number)}`, `${own}/fork`)}>Fork from here</Action>
      {number > 0 && (
        <Action look="danger" run={remove} then={then}>
          Delete
        </Action>
      )}
    </>
  );

  return (
    <Card title={titleOf(point)} actions={actions}>
      <Facts
        of={[
          ["Descends from", point.parent !== null && nameOf(point.parent)],
          ["Taken", checkpoint && <Ago time={checkpoint.createdAt} />],
          ["Stores", checkpoint && mebibytes(checkpoint.storedMB)],
          ["Label", (command === undefined && number > 0 && checkpoint?.label) || false],
        ]}
      />
      {command !== undefined && (
        <pre class="source" aria-label="The command that followed">
          {command}
        </pre>
      )}
    </Card>
  );
}

export function History({ sandbox }: { sandbox: Sandbox }) {
  const route = path`${OWN}/sandboxes/${sandbox.sandboxID}`;
  const [wanted, setWanted] = useState<number>();
  const loaded = useLoad(
    async (signal) => layOut(await get<Checkpoint[]>(`${route}/checkpoints`, signal)),
    [],
    LIVE_MS,
  );

  return (
    <Show of={loaded}>
      {(points) => {
        const chosen = points.find(({ number }) => number === wanted);
        return (
          <div class="split">
            <div class="view">
              <Timeline points={points} chosen={chosen} choose={setWanted} />
              {sandbox.state === "running" && (
                <Action run={() => takeCheckpoint(route)} then={loaded.reload}>
                  Take a checkpoint
                </Action>
              )}
            </div>
            <div class="view">
              {!chosen && (
                <Empty>
                  Choose a point to see what changed there, and to roll back or fork from it.
                </Empty>
              )}
              {chosen && (
                <Step sandbox={sandbox} route={route} point={chosen} then={loaded.reload} />
              )}
              {chosen && may("member") && (
                <Changes key={chosen.number} route={route} spans={spansOf(chosen, points)} />
              )}
            </div>
          </div>
        );
      }}
    </Show>
  );
}
