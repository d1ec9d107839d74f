// The frame around every page, and which page is in it.
import { type ComponentChildren, Fragment } from "preact";
import { useEffect, useErrorBoundary, useLayoutEffect, useRef } from "preact/hooks";

import { node, reachable } from "./api/http.ts";
import { type Session, may, resume, session, signOut, switchTeam } from "./api/session.ts";
import { refreshStatus, status } from "./api/status.ts";
import type { Role } from "./api/types.ts";
import { messageOf } from "./lib/format.ts";
import { LIVE_MS, useLoad } from "./lib/load.ts";
import { link, route } from "./lib/route.ts";
import { useStore } from "./lib/store.ts";
import { switchTheme, theme } from "./lib/theme.ts";
import { Audit } from "./pages/audit.tsx";
import { ClusterPage } from "./pages/cluster.tsx";
import { Keys } from "./pages/keys.tsx";
import { Network } from "./pages/network.tsx";
import { Overview } from "./pages/overview.tsx";
import { SingleSignOn } from "./pages/provider.tsx";
import { SandboxPage } from "./pages/sandbox/page.tsx";
import { Sandboxes } from "./pages/sandboxes.tsx";
import { Secrets } from "./pages/secrets.tsx";
import { SignIn } from "./pages/sign_in.tsx";
import { Start, showStartOnce } from "./pages/start.tsx";
import { System } from "./pages/system.tsx";
import { Teams } from "./pages/teams.tsx";
import { BuildPage, TemplatePage } from "./pages/template.tsx";
import { Templates } from "./pages/templates.tsx";
import { VolumePage, Volumes } from "./pages/volumes.tsx";
import { Action, Messages, tellFailure } from "./ui/action.tsx";
import { Choice, Empty, Notice, Page, Show } from "./ui/basics.tsx";
import { Dialogs } from "./ui/dialog.tsx";

interface Section {
  title: string;
  needs?: Role;
  /** What it shows that each node of a cluster has its own of. */
  ofNode?: string;
  /** Takes the parts of the route after its own. */
  show: (...parts: string[]) => ComponentChildren;
}

const SECTIONS = new Map<string, Section>(
  Object.entries({
    "": { title: "Overview", ofNode: "The state", show: () => <Overview /> },
    sandboxes: {
      title: "Sandboxes",
      show: (id, tab) => (id ? <SandboxPage key={id} id={id} tab={tab} /> : <Sandboxes />),
    },
    network: { title: "Network", ofNode: "The traffic", show: () => <Network /> },
    templates: {
      title: "Templates",
      show: (name, build) =>
        !name ? (
          <Templates />
        ) : build ? (
          <BuildPage name={name} id={build} />
        ) : (
          <TemplatePage name={name} />
        ),
    },
    volumes: {
      title: "Volumes",
      show: (name) => (name ? <VolumePage name={name} /> : <Volumes />),
    },
    secrets: { title: "Secrets", show: () => <Secrets /> },
    start: { title: "Get started", show: (tab) => <Start tab={tab} /> },
    teams: { title: "Teams", needs: "administrator", show: () => <Teams /> },
    keys: { title: "Keys", needs: "administrator", show: () => <Keys /> },
    sso: { title: "Single sign-on", needs: "administrator", show: () => <SingleSignOn /> },
    audit: {
      title: "Audit log",
      needs: "administrator",
      ofNode: "The audit log",
      show: (log) => <Audit key={log} log={log} />,
    },
    cluster: { title: "Cluster", needs: "administrator", show: () => <ClusterPage /> },
    system: {
      title: "System",
      needs: "administrator",
      ofNode: "The system",
      show: () => <System />,
    },
  } satisfies Record<string, Section>),
);

function OfNode({ what, children }: { what: string; children: ComponentChildren }) {
  const chosen = useStore(node);
  const nodes = useStore(status)?.nodes;

  if (!nodes) return <>{children}</>;
  return (
    <>
      <div class="toolbar">
        {what} of node
        <Choice
          label="Node"
          of={[...new Set([...nodes, chosen])].map((id) => [id, id])}
          value={chosen}
          onChange={(id) => (node.value = id)}
        />
      </div>
      <Fragment key={chosen}>{children}</Fragment>
    </>
  );
}

function Content({ parts: [name = "", ...rest] }: { parts: string[] }) {
  const [fault, forget] = useErrorBoundary() as [unknown, () => void];
  const section = SECTIONS.get(name);

  useEffect(() => void (fault && forget()), [link(...rest)]);
  if (fault) return <Notice tone="bad">This page cannot be shown: {messageOf(fault)}</Notice>;
  if (section && may(section.needs ?? "read-only"))
    return section.ofNode ? (
      <OfNode what={section.ofNode}>{section.show(...rest)}</OfNode>
    ) : (
      section.show(...rest)
    );
  return (
    <Page title={section?.title ?? "Not found"}>
      <Empty>{section ? "This page is for administrators." : "There is no such page."}</Empty>
    </Page>
  );
}

function Sidebar({ signedIn, current }: { signedIn: Session; current: string }) {
  const shade = useStore(theme);
  const links = (needs?: Role) =>
    [...SECTIONS]
      .filter(([, section]) => section.needs === needs)
      .map(([name, { title }]) => (
        <a key={name} href={link(name)} aria-current={name === current ? "page" : undefined}>
          {title}
        </a>
      ));

  return (
    <aside>
      <div class="brand">Redoubt</div>
      <nav aria-label="Sections">
        {links()}
        {may("administrator") && <div class="group">Administration</div>}
        {may("administrator") && links("administrator")}
      </nav>
      <footer>
        <strong>{signedIn.name}</strong>
        {signedIn.teams.length > 1 ? (
          <Choice
            label="Your team"
            of={signedIn.teams.map(({ team, role }) => [team, `${team} · ${role}`])}
            value={signedIn.team}
            onChange={(team) => void switchTeam(team).catch(tellFailure)}
          />
        ) : (
          <small>
            {signedIn.team} · {signedIn.role}
          </small>
        )}
        <div>
          <button onClick={switchTheme}>{shade === "dark" ? "Light" : "Dark"} theme</button>
          <Action needs="read-only" run={signOut}>
            Sign out
          </Action>
        </div>
      </footer>
    </aside>
  );
}

function Console({ signedIn }: { signedIn: Session }) {
  const parts = useStore(route);
  const main = useRef<HTMLElement>(null);
  const isKnown = useStore(status) !== null;
  // Another tab may have signed out, or changed the team.
  const beat = useLoad(
    async (signal) => (await Promise.all([refreshStatus(signal), resume(signal)]), true),
    [useStore(node)],
    LIVE_MS,
  );
  const place = link(...parts.slice(0, 2));

  useLayoutEffect(() => void (isKnown && showStartOnce()), [isKnown]);
  useEffect(
    () => void (document.activeElement === document.body && main.current?.focus()),
    [place],
  );

  return (
    <div class="console">
      <button class="skip" onClick={() => main.current?.focus()}>
        Skip to the page
      </button>
      <Sidebar signedIn={signedIn} current={parts[0] ?? ""} />
      <main ref={main} tabIndex={-1}>
        {isKnown ? (
          <Content key={parts[0] === "sandboxes" ? place : parts[0]} parts={parts} />
        ) : (
          <Show of={beat}>{() => null}</Show>
        )}
      </main>
      <Dialogs />
    </div>
  );
}

export function App() {
  const signedIn = useStore(session);
  const isReachable = useStore(reachable);
  const resumed = useLoad(async (signal) => (await resume(signal), true), []);

  return (
    <>
      {!isReachable && (
        <div class="lost" role="alert">
          The connection to the appliance is lost. Trying again…
        </div>
      )}
      <Show of={resumed}>
        {() => (signedIn ? <Console key={signedIn.team} signedIn={signedIn} /> : <SignIn />)}
      </Show>
      <Messages />
    </>
  );
}
