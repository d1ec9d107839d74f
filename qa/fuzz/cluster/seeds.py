"""Frames of host/cluster/channel.c, and replies of etcd and S3."""

import base64
import json

from fuzz.script import Seeds, enumerators, pack, step

TYPES = enumerators("cluster/channel.c", "frame_type")
OBJECT_OPS = enumerators("lib/cluster_protocol.h", "object_op")


def frame(name: str, channel: int, content: bytes = b"") -> bytes:
    return step("F", pack("BQI", TYPES[f"FRAME_{name}"], channel, len(content)), content)


def data(channel: int, carried: int = 0, is_stream: bool = True) -> bytes:
    return frame("DATA", channel, pack("QB", carried, is_stream) + b"bytes")


def reply(body: object, status: int = 200) -> bytes:
    return step("A", pack("H", status), body if isinstance(body, str) else json.dumps(body))


def pair(key: str, revision: int) -> dict[str, str]:
    whole = base64.b64encode(f"/redoubt/c/{key}".encode()).decode()
    return {"key": whole, "value": "dmFsdWU=", "mod_revision": str(revision)}


def lines(*results: object) -> bytes:
    return reply("".join(json.dumps({"result": result}) + "\n" for result in results))


def of_object(name: str) -> bytes:
    return step("S", pack("B", OBJECT_OPS[f"OBJECT_{name}"]))


HEADER = {"header": {"revision": "7"}}
EVENTS = [{"kv": pair("node/1", 8)}, {"type": "DELETE", "kv": pair("live/1", 9)}]
MEMBERS = {"members": [{"ID": "1", "peerURLs": ["https://a:2380"], "isLearner": True}]}
TRUNCATED = "<IsTruncated>true</IsTruncated><NextContinuationToken>1+</NextContinuationToken>"

SEEDS: Seeds = {
    "servers": {
        "lease": [reply({"result": {}}), reply({"TTL": "10"}), step("E", "\0")],
        "head": [reply({"kvs": [pair("head", 7)]}), step("E", "\1")],
        "commit": [
            *(reply({"message": "no leader"}, 503), reply(HEADER | {"succeeded": True})),
            *(step("E", "\2"), reply({"error": {"message": "no"}}, 400), step("E", "\2")),
        ],
        "members": [reply(MEMBERS), step("E", "\3\0"), reply(MEMBERS), step("E", "\3\1")],
        "pages": [
            reply(HEADER | {"kvs": [pair("head", 7)], "more": True}),
            *(reply(HEADER | {"kvs": [pair("node/1", 3)]}), step("W", pack("Q", 0))),
        ],
        "watch": [
            lines({"created": True}, {"events": EVENTS}, {"compact_revision": "9"}),
            *(reply(HEADER), lines({"canceled": True}), step("W", pack("Q", 7))),
        ],
        "objects": [
            *(reply("<Code>SlowDown</Code>", 503), reply(""), of_object("PUT")),
            *(step("O", "content"), of_object("GET"), reply("\1" + "x" * 40), of_object("GET")),
            *(reply("<Code>NoSuchKey</Code>", 404), of_object("DELETE")),
        ],
        "list": [reply(TRUNCATED), reply("<Key>c/b/0</Key><Key>c/..</Key>"), of_object("LIST")],
    },
    "trunk": {
        "stream": [
            *(data(1, 3), step("R", "\0"), data(3), step("R", "\1"), step("W", "\1", "reply")),
            *(frame("CREDIT", 3, pack("I", 5)), frame("SHUT", 3), frame("CLOSE", 3)),
        ],
        "gate": [
            *(frame("PING", 0), data(1, 3, is_stream=False), step("R", "\0"), data(3, 5)),
            *(step("R", "\1"), step("C", "\2"), step("C", "\1"), step("C", "\0")),
        ],
    },
}
