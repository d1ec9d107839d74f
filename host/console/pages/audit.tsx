// The audit logs, and checking one in the browser.
import { useMemo, useState } from "preact/hooks";

import { checkLog, readHead } from "../api/audit_check.ts";
import { OWN, downloadLink, get, linesFrom, path, send } from "../api/http.ts";
import type { Key, Team } from "../api/types.ts";
import { count } from "../lib/format.ts";
import { LIVE_MS, SLOW_MS, useLoad } from "../lib/load.ts";
import { link } from "../lib/route.ts";
import { Action } from "../ui/action.tsx";
import { Clock, Notice, Page, Show, Snippet, Tabs } from "../ui/basics.tsx";
import { ask } from "../ui/dialog.tsx";
import { Lines } from "../ui/field.tsx";
import { Table } from "../ui/table.tsx";

const LIMIT = 1000;
const LOGS = ["Actions", "Commands", "Traffic"];

interface AuditRecord {
  number: number;
  time: string;
  action: string;
  teamID: string;
  actor: string;
  subject: string;
  detail: string;
}

const pageOf = async (route: string, signal: AbortSignal, after?: number, limit = LIMIT) =>
  get<{ records: AuditRecord[]; more: boolean }>(route, signal, { after, limit });

/** Newest first: those up to `end`, or else the latest. */
async function loadRecords(
  route: string,
  end: number | undefined,
  signal: AbortSignal,
  last?: AuditRecord[],
) {
  if (end !== undefined) {
    const { records } = await pageOf(route, signal, Math.max(0, end - LIMIT));
    return records.filter(({ number }) => number <= end).reverse();
  }
  const { records, more } = await pageOf(route, signal, last?.[0]?.number);
  if (last && more) return (await pageOf(route, signal)).records.reverse();
  return last && !records.length ? last : [...records.reverse(), ...(last ?? [])].slice(0, LIMIT);
}

async function loadNames(signal: AbortSignal): Promise<Map<string, string>> {
  const [teams, keys] = await Promise.all([
    get<Team[]>(`${OWN}/teams`, signal),
    get<Key[]>(`${OWN}/keys`, signal),
  ]);
  return new Map([
    ...teams.map((each) => [each.teamID, each.name] as const),
    ...keys.map((each) => [each.keyID, each.name] as const),
  ]);
}

type Checked = Awaited<ReturnType<typeof checkLog>> & { isAnchored: boolean };

const verify = (route: string, show: (checked: Checked) => void) =>
  ask({
    title: "Verify this log",
    body: (
      <>
        <p>This browser fetches the whole log, and checks each hash and each signature.</p>
        <Lines
          name="head"
          label="An earlier head"
          hint="Optional. With one that you kept elsewhere, a log that was cut or signed anew is found too."
        />
      </>
    ),
    verb: "Verify",
    async run(answers, { signal }) {
      const kept = answers.given("head")?.replace(/\s+/g, " ");
      const earlier = kept === undefined ? undefined : await readHead(kept);
      const checked = await checkLog(
        linesFrom(await send("GET", `${route}/export`, { signal })),
        earlier,
      );
      show({ ...checked, isAnchored: !!earlier });
    },
  });

const Verdict = ({ first, last, isAnchored }: Checked) => (
  <Notice tone="good">
    <div class="view">
      <span>
        Records {count(first.number + 1)} to {count(last.number)} are sound
        {isAnchored && ", and agree with your earlier head"}. They are signed by{" "}
        <code>{last.key}</code>, which should be the key on the appliance's own screen. Keep this
        head for next time:
      </span>
      <Snippet label="Head" text={last.line} />
    </div>
  </Notice>
);

export function Audit({ log = "actions" }: { log?: string }) {
  const route = path`${OWN}/audit/${log}`;
  const [end, setEnd] = useState<number>();
  const [checked, setChecked] = useState<Checked>();
  const loaded = useLoad<AuditRecord[]>(
    (signal, last) => loadRecords(route, end, signal, last),
    [route, end],
    end === undefined ? LIVE_MS : undefined,
  );
  const names = useLoad(loadNames, [], SLOW_MS).data;
  const named = (id: string) => names?.get(id) ?? id;
  const rows = useMemo(
    () =>
      loaded.data?.map((each) => ({
        ...each,
        team: named(each.teamID),
        actor: named(each.actor),
        subject: named(each.subject),
      })) ?? [],
    [loaded.data, names],
  );
  const oldest = rows.at(-1)?.number ?? 1;

  const actions = (
    <>
      <a class="button" href={downloadLink(`${route}/export`)} download={`${log}.log`}>
        Export
      </a>
      <Action look="primary" run={() => (setChecked(undefined), verify(route, setChecked))}>
        Verify
      </Action>
    </>
  );
  const filters = (
    <>
      {rows[0] && (
        <small>
          Records {count(oldest)} to {count(rows[0].number)}
        </small>
      )}
      {oldest > 1 && <button onClick={() => setEnd(oldest - 1)}>Older</button>}
      {end !== undefined && <button onClick={() => setEnd(undefined)}>Latest</button>}
    </>
  );

  return (
    <Page title="Audit log" actions={actions}>
      <Tabs
        label="Logs"
        of={LOGS.map((title) => [title, link("audit", title.toLowerCase())])}
        current={link("audit", log)}
      />
      {checked && <Verdict {...checked} />}
      <Show of={loaded}>
        {() => (
          <Table
            key={end}
            label="Records"
            rows={rows}
            keyOf={({ number }) => number}
            search={({ action, team, actor, subject, detail }) =>
              [action, team, actor, subject, detail].join(" ")
            }
            filters={filters}
            empty={
              end === undefined ? "Nothing has been recorded." : "Older records are no longer kept."
            }
            columns={[
              ["No.", ({ number }) => number, "number"],
              ["Time", ({ time }) => <Clock time={time} />],
              ["Action", ({ action }) => action],
              [
                "Team",
                ({ team }) => (
                  <span class="cut" title={team}>
                    {team}
                  </span>
                ),
              ],
              [
                "Actor",
                ({ actor }) => (
                  <span class="cut" title={actor}>
                    {actor}
                  </span>
                ),
              ],
              [
                "Subject",
                ({ subject }) => (
                  <span class="cut" title={subject}>
                    {subject}
                  </span>
                ),
              ],
              ["Detail", ({ detail }) => detail, "wide"],
            ]}
          />
        )}
      </Show>
    </Page>
  );
}
