"""Sandboxes on chosen nodes of a cluster of appliances."""

from collections.abc import Sequence
from typing import Any

from e2b import Sandbox

from cluster.faults import await_state
from cluster.nodes import CLUSTER, Node
from functional.support import PATIENCE_S, http_client, routed
from rig.support import wait_for

LOST_S = 60  # three emulated machines may share one processor
MOVABLE = {"free": "yes"}
SERVE = """
echo $RANDOM$RANDOM >/dev/shm/token
exec python3 -m http.server --bind 0.0.0.0 --directory /dev/shm 8000 >/dev/null 2>&1
"""


def through(node: Node) -> dict[str, Any]:
    """For the SDK. A request may have to wait for files to go to S3 and back."""
    return {"api_url": node.url, "sandbox_url": node.url, "request_timeout": node.patience_s}


def create_on(home: Node, entry: Node, template: str = "base", **options: Any) -> Sandbox:
    """One that stays there."""
    labels = {"redoubt.labels": f"node={home.id}"}
    return Sandbox.create(template, timeout=3600, metadata=labels, **through(entry), **options)


def create_movable(home: Node, entry: Node, nodes: Sequence[Node], **options: Any) -> Sandbox:
    """By a label that only `home` has at first, and then all."""

    def label(node: Node, labels: dict[str, str]) -> None:
        entry.call("PATCH", f"{CLUSTER}/nodes/{node.id}", {"labels": labels})

    for node in nodes:
        label(node, MOVABLE if node is home else {})
    metadata = {"redoubt.labels": "free=yes"}
    sandbox = Sandbox.create(timeout=3600, metadata=metadata, **through(entry), **options)
    for node in nodes:
        if node is not home:
            label(node, MOVABLE)
    assert home_of(sandbox, entry) == home.id
    return sandbox


def route_of(sandbox: Sandbox) -> str:
    return f"/sandboxes/{sandbox.sandbox_id}"


def home_of(sandbox: Sandbox, entry: Node) -> str:
    key = sandbox.connection_config.api_key
    return entry.call("GET", route_of(sandbox), key=key)["clientID"]


def serve(sandbox: Sandbox, entry: Node) -> str:
    """Gives a token that only its memory holds, and that a process of its serves."""
    sandbox.commands.run(SERVE, background=True, timeout=0).disconnect()
    return await_served(sandbox, entry)


def ask_server(sandbox: Sandbox, entry: Node) -> tuple[int, str]:
    with http_client(entry) as http:
        reply = http.get("/token", headers=routed(sandbox, 8000))
    return reply.status_code, reply.text


def await_served(sandbox: Sandbox, entry: Node) -> str:
    def served() -> str | None:
        status, text = ask_server(sandbox, entry)
        if status != 200:
            print(f"through {entry.id}: {status} {text}")
        return text if status == 200 else None

    return wait_for(served, "its server", PATIENCE_S, 1)


def await_counts(observer: Node, node: Node, **wanted: int) -> None:
    """As the node reports them."""
    wait_for(
        lambda: wanted.items() <= observer.sees(node).get("sandboxes", {}).items(),
        f"node {node.id} to report {wanted}",
    )


def await_agreed(observers: Sequence[Node], node: Node, state: str) -> None:
    for observer in observers:
        await_state(observer, node, state)


def await_ready(nodes: Sequence[Node]) -> None:
    def are_ready() -> bool:
        views = [node.status()["nodes"] for node in nodes]
        return all(sum(each["ready"] for each in view) == len(nodes) for view in views)

    wait_for(are_ready, "the nodes to be ready", nodes[0].patience_s, 1)
