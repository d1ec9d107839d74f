// The lines to paste, for each way of using the appliance.
import { useState } from "preact/hooks";

import { may } from "../api/session.ts";
import { status } from "../api/status.ts";
import { go, link, route } from "../lib/route.ts";
import { Action } from "../ui/action.tsx";
import { Card, Page, Snippet, Tabs } from "../ui/basics.tsx";
import { createKey } from "./keys.tsx";

const SEEN = "redoubt.seen";

/** At a browser's first sign-in, unless the team is already at work. */
export function showStartOnce(): void {
  if (!localStorage.getItem(SEEN) && !route.value.length && !status.value?.sandboxes) go("start");
  localStorage.setItem(SEEN, "yes");
}

function environment(key: string): string {
  const url = location.origin;
  return [
    `export E2B_API_URL=${url}`,
    "export E2B_SANDBOX_URL=$E2B_API_URL E2B_VOLUME_API_URL=$E2B_API_URL",
    `export E2B_DOMAIN=${status.value?.domain ?? location.host}`,
    `export E2B_API_KEY=${key}`,
    'export SSL_CERT_FILE="$PWD/redoubt-ca.pem" NODE_EXTRA_CA_CERTS="$PWD/redoubt-ca.pem"',
  ].join("\n");
}

const PYTHON = `python3 - <<'END'
from e2b import Sandbox

with Sandbox.create() as sandbox:
    print(sandbox.commands.run("echo hello").stdout)
END`;

const JAVASCRIPT = `node --input-type=module <<'END'
import { Sandbox } from "e2b";

const sandbox = await Sandbox.create();
console.log((await sandbox.commands.run("echo hello")).stdout);
await sandbox.kill();
END`;

type Step = [title: string, lines: string];

const CLI: Step = [
  "Take the CLI from the top of the ISO",
  "install -D redoubt ~/.local/bin/redoubt",
];

const agent = (name: string): Step[] => [
  CLI,
  ["Store the provider's key, which never enters a sandbox", "redoubt secret set anthropic"],
  [
    "As an administrator, allow the provider, and the mirrors for the first build",
    "redoubt policy allow api.anthropic.com\nredoubt policy allow deb.debian.org registry.npmjs.org --read-only",
  ],
  ["Run it in your project's folder", `redoubt run ${name} .`],
];

const WAYS: Record<string, Step[]> = {
  Python: [
    ["Install the SDK", "pip install e2b"],
    ["Run a command", PYTHON],
  ],
  JavaScript: [
    ["Install the SDK", "npm install e2b"],
    ["Run a command", JAVASCRIPT],
  ],
  CLI: [CLI, ["Run a command", "redoubt run -- echo hello"]],
  Pi: agent("pi"),
  OpenCode: agent("opencode"),
};

export function Start({ tab = "python" }: { tab?: string }) {
  const [key, setKey] = useState<string>();
  const names = Object.keys(WAYS);
  const steps = WAYS[names.find((name) => name.toLowerCase() === tab) ?? "Python"]!;

  return (
    <Page title="Get started">
      <Card
        title="1. Point a shell at this appliance"
        actions={
          <>
            <a class="button" href="/ca.pem" download="redoubt-ca.pem">
              Download the CA
            </a>
            <Action needs="administrator" run={async () => setKey((await createKey()) ?? key)}>
              Create a key for these lines
            </Action>
          </>
        }
      >
        <p>
          Paste these in the folder that has the CA. If the appliance has your site's own
          certificate, leave out the last line.{" "}
          {key
            ? "The key is shown only this once."
            : !may("administrator") && "If you have no key, an administrator can make one."}
        </p>
        <Snippet label="Variables" text={environment(key ?? "YOUR_KEY")} />
      </Card>
      <Card title="2. Run something">
        <Tabs
          label="Ways to use it"
          of={names.map((name) => [name, link("start", name.toLowerCase())])}
          current={link("start", tab)}
        />
        {steps.map(([title, lines]) => (
          <div key={title} class="field">
            <span>{title}</span>
            <Snippet label={title} text={lines} />
          </div>
        ))}
      </Card>
    </Page>
  );
}
