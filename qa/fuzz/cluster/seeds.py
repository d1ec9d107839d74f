"""Frames of host/cluster/channel.c."""

from fuzz.script import Seeds, enumerators, pack, step

TYPES = enumerators("cluster/channel.c", "frame_type")


def frame(name: str, channel: int, content: bytes = b"") -> bytes:
    return step("F", pack("BQI", TYPES[f"FRAME_{name}"], channel, len(content)), content)


def data(channel: int, carried: int = 0, is_stream: bool = True) -> bytes:
    return frame("DATA", channel, pack("QB", carried, is_stream) + b"bytes")


SEEDS: Seeds = {
    "trunk": {
        "stream": [
            *(data(1, 3), step("R", "\0"), data(3), step("R", "\1"), step("W", "\1", "reply")),
            *(frame("CREDIT", 3, pack("I", 5)), frame("SHUT", 3), frame("CLOSE", 3)),
        ],
        "gate": [
            *(frame("PING", 0), data(1, 3, is_stream=False), step("R", "\0"), data(3, 5)),
            *(step("R", "\1"), step("C", "\2"), step("C", "\1"), step("C", "\0")),
        ],
    }
}
