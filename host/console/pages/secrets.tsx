// The team's secrets. A value goes in, and never comes out.
import { call, getAll, path } from "../api/http.ts";
import { wordsOf } from "../lib/format.ts";
import { SLOW_MS, useLoad } from "../lib/load.ts";
import { Action } from "../ui/action.tsx";
import { Ago, Page, Show } from "../ui/basics.tsx";
import { ask, confirm } from "../ui/dialog.tsx";
import { Field, Row } from "../ui/field.tsx";
import { Table } from "../ui/table.tsx";

interface Secret {
  secretID: string;
  name: string;
  currentVersion: number;
  hosts: string[];
  header?: string;
  updatedAt: string;
}

const store = (secret?: Secret) =>
  ask({
    title: secret ? `Replace ${secret.name}` : "Create a secret",
    body: (
      <>
        {!secret && <Field name="name" label="Name" required />}
        <Field
          name="value"
          label="Value"
          type="password"
          hint="It is added to requests outside the sandbox, and is never shown."
          required
        />
        <Row>
          <Field
            name="hosts"
            label="Hosts"
            initial={secret?.hosts.join(", ")}
            hint="Those that it may be sent to."
          />
          <Field
            name="header"
            label="Header"
            initial={secret?.header}
            placeholder="Authorization"
          />
        </Row>
      </>
    ),
    verb: secret ? "Replace" : "Create",
    run(answers) {
      const json = {
        name: answers.given("name"),
        value: answers.text("value"),
        hosts: wordsOf(answers.text("hosts")),
        header: answers.given("header"),
      };
      return call("POST", secret ? path`/secrets/${secret.secretID}` : "/secrets", { json });
    },
  });

const remove = ({ name, secretID }: Secret) =>
  confirm(`Delete ${name}?`, "It is added to no further request.", "Delete", () =>
    call("DELETE", path`/secrets/${secretID}`),
  );

export function Secrets() {
  const secrets = useLoad((signal) => getAll<Secret>("/secrets", signal), [], SLOW_MS);
  return (
    <Page
      title="Secrets"
      actions={
        <Action look="primary" run={() => store()} then={secrets.reload}>
          Create secret
        </Action>
      }
    >
      <Show of={secrets}>
        {(rows) => (
          <Table
            label="Secrets"
            rows={rows}
            keyOf={({ secretID }) => secretID}
            empty="Your team has no secrets. A secret is a credential that sandboxes can use but cannot read."
            columns={[
              ["Name", ({ name }) => name, "code"],
              [
                "Sent to",
                ({ hosts }) => hosts.join(", ") || <small>where the team's policy binds it</small>,
                "wide",
              ],
              ["Header", ({ header }) => header],
              ["Version", ({ currentVersion }) => currentVersion, "number"],
              ["Changed", ({ updatedAt }) => <Ago time={updatedAt} />],
            ]}
            actions={(secret) => (
              <>
                <Action run={() => store(secret)} then={secrets.reload}>
                  Replace
                </Action>
                <Action look="danger" run={() => remove(secret)} then={secrets.reload}>
                  Delete
                </Action>
              </>
            )}
          />
        )}
      </Show>
    </Page>
  );
}
