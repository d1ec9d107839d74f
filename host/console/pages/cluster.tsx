// The cluster's nodes, and draining and removing them.
import { OWN, call, get, path } from "../api/http.ts";
import { counted, mebibytes, sentence } from "../lib/format.ts";
import { LIVE_MS, useLoad } from "../lib/load.ts";
import { Action } from "../ui/action.tsx";
import { Empty, Facts, Notice, Page, Show } from "../ui/basics.tsx";
import { confirm } from "../ui/dialog.tsx";
import { Table } from "../ui/table.tsx";

const ROUTE = `${OWN}/cluster`;

interface Node {
  id: string;
  address: string;
  version: string;
  labels: Record<string, string>;
  state: "active" | "draining" | "drained" | "leaving" | "unreachable" | "lost";
  leader: boolean;
  etcd: boolean;
  sandboxes: Record<"running" | "paused" | "pinned" | "checkpointed" | "mapped", number>;
  memoryAvailableMB: number;
  problem?: string;
}

interface Cluster {
  id: string;
  s3: { url: string; bucket: string };
  etcd: "nodes" | "site";
  problem?: string;
}

interface View {
  node: string;
  cluster: Cluster | null;
  nodes: Node[];
}

const routeOf = ({ id }: Node) => ROUTE + path`/nodes/${id}`;

const FATES = [
  ["checkpointed", "will lose all checkpoints"],
  ["mapped", "will have mapped ports at a new address"],
  ["pinned", "cannot move, because of a volume or a label"],
] as const;

const costs = ({ sandboxes }: Node) =>
  FATES.filter(([kind]) => sandboxes[kind])
    .map(([kind, fate]) => ` ${counted(sandboxes[kind], "sandbox", "sandboxes")} ${fate}.`)
    .join("");

const drain = (node: Node) =>
  confirm(
    `Drain ${node.id}?`,
    `Its sandboxes are paused and resumed on other nodes, which ends their connections.${costs(node)}`,
    "Drain",
    () => call("PATCH", routeOf(node), { json: { draining: true } }),
  );

const undrain = (node: Node) => call("PATCH", routeOf(node), { json: { draining: false } });

const remove = (node: Node) =>
  confirm(
    `Remove ${node.id}?`,
    `It is drained, and then leaves the cluster. It must be reset before it can join again.${costs(node)}`,
    "Remove",
    () => call("DELETE", routeOf(node)),
  );

const roles = ({ leader, etcd }: Node) =>
  [leader && "leader", etcd && "etcd"].filter(Boolean).join(", ");

const pairs = (labels: Node["labels"]) =>
  Object.entries(labels)
    .map(([name, value]) => `${name}=${value}`)
    .join(", ");

const Nodes = ({ nodes, reload }: { nodes: Node[]; reload: () => void }) => (
  <Table
    label="Nodes"
    rows={nodes}
    keyOf={({ id }) => id}
    empty="This node is still joining."
    columns={[
      ["Node", ({ id }) => id],
      ["Address", ({ address }) => address],
      ["State", ({ state, problem }) => (problem ? `${state}: ${problem}` : state), "wide"],
      ["Role", roles],
      ["Version", ({ version }) => version],
      ["Labels", ({ labels }) => pairs(labels)],
      ["Running", ({ sandboxes }) => sandboxes.running, "number"],
      ["Paused", ({ sandboxes }) => sandboxes.paused, "number"],
      ["Free memory", ({ memoryAvailableMB }) => mebibytes(memoryAvailableMB), "number"],
    ]}
    actions={(node) => (
      <>
        <Action run={() => (node.state === "active" ? drain : undrain)(node)} then={reload}>
          {node.state === "active" ? "Drain" : "Undrain"}
        </Action>
        <Action look="danger" run={() => remove(node)} then={reload}>
          Remove
        </Action>
      </>
    )}
  />
);

export function ClusterPage() {
  const view = useLoad((signal) => get<View>(ROUTE, signal), [], LIVE_MS);
  return (
    <Page title="Cluster">
      <Show of={view}>
        {({ node, cluster, nodes }) =>
          cluster ? (
            <>
              {cluster.problem && <Notice tone="bad">{sentence(cluster.problem)}</Notice>}
              <Facts
                of={[
                  ["Cluster", cluster.id],
                  ["This node", node],
                  ["S3", `${cluster.s3.url}/${cluster.s3.bucket}`],
                  ["etcd", cluster.etcd === "nodes" ? "run by the nodes" : "the site's"],
                ]}
              />
              <Nodes nodes={nodes} reload={view.reload} />
            </>
          ) : (
            <Empty>
              This appliance is alone. <code>redoubt cluster init</code> makes it the first node of
              a cluster.
            </Empty>
          )
        }
      </Show>
    </Page>
  );
}
