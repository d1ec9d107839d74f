// The site's OpenID Connect provider, and which of its groups are which teams.
import { useState } from "preact/hooks";

import { OWN, call, find, get } from "../api/http.ts";
import { ROLES, type Role, type Team } from "../api/types.ts";
import { duration, wordsOf } from "../lib/format.ts";
import { useLoad } from "../lib/load.ts";
import { Action } from "../ui/action.tsx";
import { Card, Empty, Facts, Page, Show, Snippet } from "../ui/basics.tsx";
import { ask, confirm } from "../ui/dialog.tsx";
import { Field, Lines, Row, Select } from "../ui/field.tsx";
import { Table } from "../ui/table.tsx";

const ROUTE = `${OWN}/sign-in/provider`;
const ENDS_SIGN_INS = "Everyone who signed in through it is signed out.";

interface Mapping {
  group: string;
  team: string;
  role: Role;
}

interface Provider {
  label: string;
  issuer: string;
  clientID: string;
  hasClientSecret: boolean;
  ca?: string;
  scopes: string[];
  groupsClaim: string;
  lifetimeSeconds: number;
  mappings: Mapping[];
}

function MappingFields({ mappings, teams }: { mappings: Mapping[]; teams: string[] }) {
  const [rows, setRows] = useState(mappings.length + 1);
  return (
    <>
      {Array.from({ length: rows }, (_, at) => (
        <Row key={at}>
          <Field name="group" label={`Group ${at + 1}`} initial={mappings[at]?.group} />
          <Select name="team" label={`Team ${at + 1}`} of={teams} initial={mappings[at]?.team} />
          <Select
            name="role"
            label={`Role ${at + 1}`}
            of={ROLES}
            initial={mappings[at]?.role ?? "member"}
          />
        </Row>
      ))}
      <div class="toolbar">
        <button type="button" onClick={() => setRows(rows + 1)}>
          Add a group
        </button>
        <small>Empty a group's name to remove it.</small>
      </div>
    </>
  );
}

async function edit(provider: Provider | null): Promise<void> {
  const teams = (await get<Team[]>(`${OWN}/teams`)).map(({ name }) => name);
  await ask({
    title: "OpenID Connect",
    body: (
      <>
        <p>
          Register this redirect URI with the provider.{" "}
          {provider && `If you save, ${ENDS_SIGN_INS.toLowerCase()}`}
        </p>
        <Snippet label="Redirect URI" text={`${location.origin}/console/`} />
        <Row>
          <Field name="label" label="Name on the button" initial={provider?.label} required />
          <Field
            name="issuer"
            label="Issuer"
            initial={provider?.issuer}
            placeholder="https://…"
            required
          />
        </Row>
        <Row>
          <Field name="clientID" label="Client ID" initial={provider?.clientID} required />
          <Field
            name="clientSecret"
            label="Client secret"
            type="password"
            placeholder={provider?.hasClientSecret ? "Unchanged" : "None"}
          />
        </Row>
        <Row>
          <Field
            name="scopes"
            label="Scopes"
            initial={provider?.scopes.join(" ")}
            placeholder="The usual ones"
          />
          <Field
            name="groupsClaim"
            label="Claim with the groups"
            initial={provider?.groupsClaim}
            placeholder="groups"
          />
          <Field
            name="lifetime"
            label="Seconds signed in"
            type="number"
            min={1}
            initial={provider?.lifetimeSeconds}
            placeholder="28800"
          />
        </Row>
        <Lines
          name="ca"
          label="Its CA, in PEM"
          initial={provider?.ca}
          hint="If left empty, the public roots."
        />
        <MappingFields mappings={provider?.mappings ?? []} teams={teams} />
      </>
    ),
    verb: "Save",
    run(answers) {
      const texts = ["label", "issuer", "clientID", "clientSecret", "ca", "groupsClaim"];
      const [teamNames, roles] = [answers.all("team"), answers.all("role")];
      const json = {
        ...Object.fromEntries(texts.map((name) => [name, answers.given(name)])),
        scopes: answers.given("scopes") && wordsOf(answers.text("scopes")),
        lifetimeSeconds: answers.number("lifetime"),
        mappings: answers
          .all("group")
          .map((group, at) => ({ group: group.trim(), team: teamNames[at], role: roles[at] }))
          .filter(({ group }) => group),
      };
      return call("PUT", ROUTE, { json });
    },
  });
}

const remove = () =>
  confirm("Remove the provider?", ENDS_SIGN_INS, "Remove", () => call("DELETE", ROUTE));

export function SingleSignOn() {
  const loaded = useLoad((signal) => find<Provider>(ROUTE, signal), []);
  const { data: provider, reload } = loaded;
  const actions = provider !== undefined && (
    <>
      <Action run={() => edit(provider)} then={reload}>
        {provider ? "Change" : "Set up"}
      </Action>
      {provider && (
        <Action look="danger" run={remove} then={reload}>
          Remove
        </Action>
      )}
    </>
  );

  return (
    <Page title="Single sign-on" actions={actions}>
      <Show of={loaded}>
        {(found) =>
          !found ? (
            <Empty>
              People sign in with keys. With your site's OpenID Connect provider, their groups give
              them a team and a role.
            </Empty>
          ) : (
            <>
              <Card title="OpenID Connect">
                <Facts
                  of={[
                    ["Name", found.label],
                    ["Issuer", found.issuer],
                    ["Client ID", found.clientID],
                    ["A sign-in lasts", duration(found.lifetimeSeconds)],
                  ]}
                />
              </Card>
              <Table
                label="Groups"
                rows={found.mappings}
                keyOf={(each) => JSON.stringify(each)}
                empty="No group is mapped, so nobody can sign in through it."
                columns={[
                  ["Group", ({ group }) => group, "wide"],
                  ["Team", ({ team }) => team, "wide"],
                  ["Role", ({ role }) => role],
                ]}
              />
            </>
          )
        }
      </Show>
    </Page>
  );
}
