// A team's network policy.
import { OWN, call, get, hasStatus, path } from "../api/http.ts";
import { session } from "../api/session.ts";
import type { Flow } from "../api/types.ts";
import { wordsOf } from "../lib/format.ts";
import type { Loaded } from "../lib/load.ts";
import { Action, tell } from "../ui/action.tsx";
import { Badge, Card, Show } from "../ui/basics.tsx";
import { ask, confirm } from "../ui/dialog.tsx";
import { Check, Field, Row, Select } from "../ui/field.tsx";
import { Table } from "../ui/table.tsx";

interface Rule {
  host?: string;
  network?: string;
  protocols?: string[];
  ports?: string;
  methods?: string[];
  path?: string;
  opaque?: boolean;
}

export interface Policy {
  revision: number;
  allow: Rule[];
  deny: Rule[];
}

const ATTEMPTS = 3;
const ADDRESS = /^[\d.]+(\/\d+)?$/;
const WEB_PORTS = [80, 443];

/** Only an administrator may name a team, even their own. */
export const routeOf = (team: string | undefined, kind: "policy" | "flows") =>
  team === undefined || team === session.value?.team
    ? `${OWN}/${kind}`
    : path`${OWN}/teams/${team}/${kind}`;

/** The revision that goes back with it keeps another's change from being lost. */
async function change(team: string | undefined, edit: (policy: Policy) => void): Promise<void> {
  for (let attempt = 1; ; attempt++) {
    const policy = await get<Policy>(routeOf(team, "policy"));
    edit(policy);
    try {
      return await call("PUT", routeOf(team, "policy"), { json: policy });
    } catch (error) {
      if (!hasStatus(error, 409) || attempt === ATTEMPTS) throw error;
    }
  }
}

const textOf = (rule: Rule) => JSON.stringify(rule, Object.keys(rule).sort());
const isSame = (a: Rule, b: Rule) => textOf(a) === textOf(b);

/** With a flow, the form begins as the narrowest rule that would let it pass. */
export function allow(team?: string, flow?: Flow): Promise<boolean> {
  const isWeb = flow?.host && (!flow.port || WEB_PORTS.includes(flow.port));
  return ask({
    title: `Allow traffic for the team ${team ?? session.value?.team}`,
    body: (
      <>
        <Field
          name="to"
          label="Name or address"
          initial={flow?.host ?? flow?.address}
          hint="Such as pypi.org, *.github.com or 203.0.113.0/24."
          required
        />
        <Row>
          <Field
            name="ports"
            label="Ports"
            initial={isWeb ? undefined : flow?.port}
            hint="For a name, 80 and 443 if left empty."
          />
          <Select
            name="protocol"
            label="Protocol"
            of={[["", "Any"], "tcp", "udp", "icmp"]}
            initial={flow?.host ? "" : flow?.protocol}
            hint="Only for an address."
          />
        </Row>
        <Field
          name="at"
          label="Private address of the name"
          hint="Only if it is on a private network, which is otherwise closed."
        />
        <Check name="readOnly" label="Downloads only: GET and HEAD" />
      </>
    ),
    verb: "Allow",
    async run(answers) {
      const to = answers.text("to");
      const isAddress = ADDRESS.test(to);
      if (isAddress && answers.given("at"))
        throw new Error("a private address goes only with a name");
      const rule = {
        host: isAddress ? undefined : to,
        network: isAddress ? to : answers.given("at"),
        ports: wordsOf(answers.text("ports")).join() || undefined,
        protocols: answers.given("protocol") ? [answers.text("protocol")] : undefined,
        methods: answers.isOn("readOnly") ? ["GET", "HEAD"] : undefined,
      };
      await change(team, (policy) => {
        if (!policy.allow.some((each) => isSame(each, rule))) policy.allow.push(rule);
      });
      tell(`Allowed ${to}.`);
    },
  });
}

export function Rules({ team, policy }: { team: string; policy: Loaded<Policy> }) {
  const nameOf = ({ host, network }: Rule) => [host, network].filter(Boolean).join(" at ");
  const remove = (kind: "allow" | "deny", rule: Rule) =>
    confirm(
      `Remove the rule for ${nameOf(rule)}?`,
      "This applies at once, to open connections too.",
      "Remove",
      () =>
        change(
          team,
          (latest) => (latest[kind] = latest[kind].filter((each) => !isSame(each, rule))),
        ),
    );
  const add = (
    <Action needs="administrator" run={() => allow(team)} then={policy.reload}>
      Add a rule
    </Action>
  );

  return (
    <Card title="Rules" actions={add}>
      <Show of={policy}>
        {(loaded) => (
          <Table
            label="Rules"
            rows={(["deny", "allow"] as const).flatMap((kind) =>
              loaded[kind].map((rule, at) => ({ kind, rule, at })),
            )}
            keyOf={({ kind, at }) => `${kind}${at}`}
            empty="There are no rules, so this team's sandboxes reach nothing."
            columns={[
              [
                "Rule",
                ({ kind }) => <Badge tone={kind === "allow" ? "good" : "bad"}>{kind}</Badge>,
              ],
              ["To", ({ rule }) => nameOf(rule), "wide code"],
              [
                "Ports",
                ({ rule }) =>
                  [rule.protocols?.join(", "), rule.ports ?? (rule.host ? "80, 443" : "any")].join(
                    " ",
                  ),
              ],
              [
                "Requests",
                ({ rule }) =>
                  rule.opaque ? "unread" : [rule.methods?.join(", ") ?? "any", rule.path].join(" "),
              ],
            ]}
            actions={({ kind, rule }) => (
              <Action
                needs="administrator"
                look="danger"
                run={() => remove(kind, rule)}
                then={policy.reload}
              >
                Remove
              </Action>
            )}
          />
        )}
      </Show>
    </Card>
  );
}
