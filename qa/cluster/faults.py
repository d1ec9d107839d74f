"""What the tests of faults on bare nodes share."""

from collections.abc import Callable

from cluster.nodes import BareNode, Node, await_etcd
from cluster.support import QUICK
from functional.support import OWN, unique
from rig.support import wait_for


def three(
    new_node: Callable[..., BareNode],
    *options: str,
    third: Callable[[BareNode], None] | None = None,
) -> list[BareNode]:
    nodes = [new_node(), new_node(), new_node(third)]
    nodes[0].found(*QUICK, *options)
    for node in nodes[1:]:
        node.join(nodes[0])
    await_etcd(nodes, 3)
    return nodes


def await_state(observer: Node, node: Node, state: str) -> None:
    what = f"node {node.id} to be {state}"
    wait_for(lambda: observer.sees(node).get("state") == state, what, node.patience_s)


def paused_on(node: Node, key: str) -> list[str]:
    listed = node.call("GET", "/v2/sandboxes?state=paused", key=key)
    return [each["sandboxID"] for each in listed]


def await_shared(observer: Node, node: Node) -> None:
    counts = {"paused": 1, "unshared": 0}.items()
    wait_for(lambda: observer.sees(node)["sandboxes"].items() >= counts, "it to be shared", 60)


def await_write(node: Node) -> None:
    wait_for(
        lambda: node.request("POST", f"{OWN}/teams", {"name": unique("t")})[0] == 201, "a write"
    )
