// The API keys of every team.
import { OWN, call, get, path } from "../api/http.ts";
import { session } from "../api/session.ts";
import { type Key, ROLES, type Team } from "../api/types.ts";
import { SLOW_MS, useLoad } from "../lib/load.ts";
import { Action } from "../ui/action.tsx";
import { Ago, Page, Show, Snippet } from "../ui/basics.tsx";
import { ask, confirm } from "../ui/dialog.tsx";
import { Field, Row, Select } from "../ui/field.tsx";
import { Table } from "../ui/table.tsx";

const DAY_S = 86400;

/** Gives the key, unless the form was cancelled. */
export async function createKey(): Promise<string | undefined> {
  const teams = await get<Team[]>(`${OWN}/teams`);
  let made: string | undefined;
  await ask({
    title: "Create a key",
    body: (
      <>
        <Field name="name" label="Name" hint="Who or what will use it." required />
        <Row>
          <Select
            name="team"
            label="Team"
            of={teams.map(({ name }) => name)}
            initial={session.value?.team}
          />
          <Select name="role" label="Role" of={ROLES} initial="member" />
          <Field
            name="days"
            label="Days until it expires"
            type="number"
            min={1}
            placeholder="Never"
          />
        </Row>
      </>
    ),
    verb: "Create",
    async run(answers) {
      const days = answers.number("days");
      const json = {
        name: answers.text("name"),
        team: answers.exact("team"),
        role: answers.text("role"),
        expiresInSeconds: days && days * DAY_S,
      };
      made = (await call<{ key: string }>("POST", `${OWN}/keys`, { json })).key;
    },
  });
  return made;
}

async function createAndShow(reload: () => void): Promise<void> {
  const key = await createKey();
  if (!key) return;
  reload();
  await ask({
    title: "The new key",
    body: (
      <>
        <p>It is shown only this once.</p>
        <Snippet label="Key" text={key} />
      </>
    ),
  });
}

const revoke = ({ name, keyID }: Key) =>
  confirm(
    `Revoke ${name}?`,
    "It stops working at once, and so does every sign-in by it.",
    "Revoke",
    () => call("DELETE", path`${OWN}/keys/${keyID}`),
  );

export function Keys() {
  const keys = useLoad((signal) => get<Key[]>(`${OWN}/keys`, signal), [], SLOW_MS);
  return (
    <Page
      title="Keys"
      actions={
        <Action look="primary" run={() => createAndShow(keys.reload)}>
          Create key
        </Action>
      }
    >
      <Show of={keys}>
        {(rows) => (
          <Table
            label="Keys"
            rows={rows}
            keyOf={({ keyID }) => keyID}
            search={({ keyID, name, teamName, role }) => [keyID, name, teamName, role].join(" ")}
            empty="There are no keys."
            columns={[
              ["Name", ({ name }) => name, "wide"],
              ["Team", ({ teamName }) => teamName, "wide"],
              ["Role", ({ role }) => role],
              ["Created", ({ createdAt }) => <Ago time={createdAt} />],
              [
                "Expires",
                ({ expiresAt }) => (expiresAt ? <Ago time={expiresAt} /> : <small>never</small>),
              ],
            ]}
            actions={(key) => (
              <Action look="danger" run={() => revoke(key)} then={keys.reload}>
                Revoke
              </Action>
            )}
          />
        )}
      </Show>
    </Page>
  );
}
