"""Requests as the SDKs make them, with the guest's answers."""

import gzip
import json
import re

from fuzz.script import (
    HOST,
    Part,
    Seeds,
    bulk,
    frame,
    frame_type,
    join,
    pack,
    send,
    step,
    text_list,
    texts,
    wait,
)

ID = "abcdefghijklmnopqrstu"
KEY = "x-api-key: key"
TO_ENVD = (f"e2b-sandbox-id: {ID}", "x-access-token: secret")
TO_PORT = f"host: 8000-{ID}.redoubt.test"
JSON = "content-type: application/json"
ACCEPT, END, HANG_UP = step("A"), step("E"), step("X")
OK, LAST = send("OK"), send("END")
ENTRY_FIELDS = join(
    texts("/a/b"), pack("IQQ", 0o100644, 4, 1), texts("user", "user"), b"\1", texts("c")
) + text_list("k=v")
ENTRY, CHANGE = send("ENTRY", ENTRY_FIELDS), send("CHANGE", b"\1", texts("b"), b"\1", ENTRY_FIELDS)
STARTED, EXITED = send("STARTED", pack("I", 7)), send("EXITED", b"\0\x09")
SAMPLE = send("SAMPLE", pack("QIIQQQQQ", 1, 2, 3, 4, 5, 6, 7, 8))
VOLUME_ENTRY = send(
    "VOLUME_ENTRY", texts("/a"), pack("IIIQqqq", 0o100644, 0, 0, 4, 1, 2, 3), texts("")
)
PROCESS = {"process": {"pid": 7}}
COMMAND = {"cmd": "/bin/bash", "args": ["-l", "-c", "ls"], "envs": {"A": "b"}, "cwd": "/"}
SIZE = {"pty": {"size": {"cols": 80, "rows": 24}}}
FORM = '--b\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\ndata\r\n'


def head(line: str, *headers: str) -> bytes:
    return step("Q", "\n".join((line, *headers)))


def call(line: str, *headers: str, body: object = None) -> list[bytes]:
    sent = [] if body is None else [step("b", json.dumps(body))]
    return [head(line, *headers), *sent, END]


def unary(method: str, body: object, *answers: bytes) -> list[bytes]:
    headers = (*TO_ENVD, JSON, "authorization: Basic cm9vdDo=", "connect-timeout-ms: 5000")
    return [*call(f"POST /{method}", *headers, body=body), ACCEPT, *answers]


def stream(method: str, messages: list[object], *answers: bytes) -> list[bytes]:
    headers = (*TO_ENVD, "content-type: application/connect+json", "keepalive-ping-interval: 5")
    sent = [step("m", json.dumps(message)) for message in messages]
    return [head(f"POST /{method}", *headers), *sent, END, ACCEPT, *answers]


def download(size: int, *headers: str, method: str = "GET") -> list[bytes]:
    opened = send("OPENED", pack("QQ", size, 1))
    return [*call(f"{method} /files?path=a.txt", *TO_ENVD, *headers), ACCEPT, opened]


def upload(query: str, body: Part, *headers: str) -> list[bytes]:
    begun = head(f"POST /files{query}", *TO_ENVD, *headers)
    return [begun, step("b", body), END, ACCEPT, ENTRY, ACCEPT, ENTRY]


def tool(name: str, *answers: bytes, **arguments: object) -> list[bytes]:
    params = {"name": name, "arguments": {"sandbox_id": ID, **arguments}}
    body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    headers = ("authorization: Bearer key", JSON, "accept: text/event-stream")
    return [*call("POST /mcp", *headers, body=body), step("."), ACCEPT, *answers]


def every_route() -> dict[str, list[bytes]]:
    """A bare request for each line of the router's table."""
    table = re.findall(r'SERVED\("(\w+)", +(OWN )?"(\S+)"', (HOST / "api/route.c").read_text())
    assert table, "the table in route.c has changed its form"
    seeds = {}
    for method, own, pattern in table:
        path = "/redoubt/v1" * bool(own) + re.sub(r":\w+", "1", pattern.replace(":sandbox", ID))
        seeds[method + re.sub(r"\W", "-", path)] = call(f"{method} {path}", KEY, body={})
    return seeds


NETWORK = {
    "allowOut": ["*.example.test", "198.51.100.0/24"],
    "denyOut": ["0.0.0.0/0"],
    "rules": {"a.test": [{"transform": {"headers": {"X-Key": "${e2b.secrets.key}"}}}]},
    "dnsServers": ["198.51.100.53"],
    "egressProxy": {"address": "proxy.test:1080", "username": "u", "password": "p"},
    "maskRequestHost": "localhost:${PORT}",
    "portMappings": [{"protocol": "udp", "hostPort": 2000, "sandboxPort": 53}],
}
CREATE = {"templateID": "base", "timeout": 60, "metadata": {"a": "b"}, "envVars": {"A": "b"}}
CREATE |= {"autoPause": True, "network": NETWORK, "volumeMounts": [{"name": "v", "path": "/v"}]}
RULE = {"host": "a.test", "network": "10.0.0.0/8", "ports": "443", "methods": ["GET"], "path": "/a"}
CEILING = {"allow": [RULE], "bindings": [{"secret": "*", "host": "a.test", "header": "X-Key"}]}
COPY = {"type": "COPY", "args": ["a", "/b", "user", "644"], "filesHash": "abc"}
BUILD = {"fromImage": "debian:13", "steps": [COPY, {"type": "ENV", "args": ["A", "b"]}]}
DIFFERENCE = frame("DIFFERENCE", texts("/a"), pack("IIIIQI", 0, 0o100644, 0, 0, 1, 2))
TOKEN = "authorization: Bearer token"

CONTROL_PLANE = {
    "create": call("POST /sandboxes", KEY, "idempotency-key: a", body=CREATE),
    "ceiling": call("PUT /redoubt/v1/policy", KEY, body=CEILING),
    "build": call("POST /v2/templates/a/builds/b", KEY, body=BUILD),
    "secret": call("POST /secrets", KEY, body={"name": "a", "value": "b", "hosts": ["a.test"]}),
    "list": call("GET /v2/sandboxes?metadata=a%3Db&state=running,paused&limit=5", KEY),
    "metrics": [*call(f"GET /sandboxes/{ID}/metrics?start=0", KEY), ACCEPT, SAMPLE, LAST],
    "patience": [*call(f"GET /sandboxes/metrics?sandbox_ids={ID},b", KEY), ACCEPT, wait(20)],
    "logs": [
        *call(f"GET /v2/sandboxes/{ID}/logs?level=info", KEY),
        *(ACCEPT, send("LOG", pack("QB", 1, 1), texts("a")), LAST),
    ],
    "diff": [
        *call(f"GET /redoubt/v1/sandboxes/{ID}/diff?from=1", KEY),
        *(ACCEPT, ACCEPT, step("f", DIFFERENCE), step("f", frame("END")), LAST),
    ],
    "volume-read": [
        *call("GET /volumecontent/v/file?path=a", TOKEN),
        *(ACCEPT, VOLUME_ENTRY, send("DATA", "data")),
    ],
    "volume-list": [*call("GET /volumecontent/v/dir?path=a", TOKEN), ACCEPT, VOLUME_ENTRY, LAST],
    "slow-body": [head("POST /sandboxes", KEY), step("n", bulk(64, " ")), wait(31), wait(61)],
    "long-body": [head("POST /sandboxes", KEY), step("n", bulk(300, " "))],
    "wrong-method": call("PUT /sandboxes", KEY),
    "signed-in": call("GET /redoubt/v1/whoami", "x-redoubt-proof: a", "cookie: a=b; c=d"),
    "mcp-command": tool(
        "run_command", STARTED, send("STDOUT", "hi"), wait(11), EXITED, command="ls"
    ),
    "mcp-left": tool("run_command", STARTED, command="ls"),
    "mcp-list": tool("list_files", ENTRY, LAST),
    "mcp-read": tool("read_file", send("OPENED", pack("QQ", 1, 1)), send("DATA", "a"), path="a"),
}

ENVD = {
    "start": stream(
        "process.Process/Start",
        [{"process": COMMAND, "tag": "t", **SIZE}],
        *(STARTED, send("STDOUT", "a"), send("STDERR", "b"), wait(6), send("PTY", "c"), EXITED),
    ),
    "checkpointed": [
        step("V\2"),
        *stream("process.Process/Start", [{"process": COMMAND}], HANG_UP),
    ],
    "held-back": stream(
        "process.Process/Connect",
        [PROCESS],
        *(STARTED, step("s"), step("D", frame_type("STDOUT"), bulk(500)), step("s"), EXITED),
    ),
    "input-stream": stream(
        "process.Process/StreamInput", [{"start": PROCESS}, {"data": {"input": {"pty": "YQ"}}}], OK
    ),
    "processes": unary(
        "process.Process/List",
        {},
        send("PROCESS", pack("I", 7), texts("t", "/"), text_list("a", "b"), text_list("A=b")),
        LAST,
    ),
    "input": unary("process.Process/SendInput", {**PROCESS, "input": {"stdin": "YQ=="}}, OK),
    "close": unary("process.Process/CloseStdin", {"process": {"tag": "t"}}, wait(6)),
    "signal": unary("process.Process/SendSignal", {**PROCESS, "signal": "SIGNAL_SIGKILL"}, OK),
    "resize": unary("process.Process/Update", PROCESS | SIZE, OK),
    "stat": unary("filesystem.Filesystem/Stat", {"path": "a"}, ENTRY),
    "make-dir": unary(
        "filesystem.Filesystem/MakeDir", {"path": "a"}, send("ERROR", pack("I", 3), texts("no"))
    ),
    "move": unary("filesystem.Filesystem/Move", {"source": "a", "destination": "b"}, ENTRY),
    "remove": unary("filesystem.Filesystem/Remove", {"path": "a"}, step("V\1"), HANG_UP),
    "list-dir": unary("filesystem.Filesystem/ListDir", {"path": "a", "depth": 2}, ENTRY, LAST),
    "watch": stream("filesystem.Filesystem/WatchDir", [{"recursive": True}], OK, CHANGE, HANG_UP),
    "watcher": unary(
        "filesystem.Filesystem/CreateWatcher",
        {"includeEntry": True, "allow_network_mounts": True},
        send("WATCHER", texts("w")),
    ),
    "poll": unary("filesystem.Filesystem/GetWatcherEvents", {"watcherId": "w"}, CHANGE, LAST),
    "unwatch": unary("filesystem.Filesystem/RemoveWatcher", {"watcherId": "w"}, OK),
    "download": [*download(4), send("DATA", "data"), LAST],
    "long-download": [*download(1 << 17), *[step("D", frame_type("DATA"), bulk(64))] * 2],
    "range": [*download(9, "range: bytes=2-5"), send("DATA", "data")],
    "stale-range": [*download(9, "range: bytes=-5", "if-range: then"), ACCEPT, HANG_UP],
    "past-the-end": download(9, "range: bytes=9-"),
    "head": download(4, method="HEAD"),
    "signed": call(f"GET /files?path=a&signature=right&signature_expiration={2**32}"),
    "upload": upload("?path=a&username=root", "data", "x-metadata-key: value"),
    "gzip": upload("?path=a", gzip.compress(b"data", mtime=0), "content-encoding: gzip"),
    "form": upload("", FORM * 2 + "--b--", "content-type: multipart/form-data; boundary=b"),
    "health": [step("V\4"), *call("GET /health", *TO_ENVD)],
    "guest-metrics": [*call("GET /metrics", *TO_ENVD), ACCEPT, SAMPLE, LAST],
    "envs": [*call("GET /envs", *TO_ENVD), ACCEPT, send("VARIABLE_LIST", text_list("A=b"))],
    "preflight": call("OPTIONS /", "origin: a", "access-control-request-headers: e2b-sandbox-id"),
    "workspace": [
        *call("GET /files/workspace", *TO_ENVD, "upgrade: redoubt-workspace"),
        *(ACCEPT, OK, step("R", "bytes"), HANG_UP),
    ],
}

CHUNKED = "Transfer-Encoding: chunked\r\n\r\n2\r\nok\r\n0\r\nTrailer: a\r\n\r\n"
SWITCHED = "HTTP/1.1 101 Switching\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\r\nframe"


def served(*replies: str) -> list[bytes]:
    return [ACCEPT, OK, *(step("R", reply) for reply in replies)]


PORTS = {
    "proxied": [
        *call("POST /a", TO_PORT, "cookie: a=b", body={}),
        *served("HTTP/1.1 100 Go\r\n\r\n", "HTTP/1.1 200 OK\r\nSet-Cookie: a=b\r\n" + CHUNKED),
    ],
    "until-close": [
        *call("GET /", f"e2b-sandbox-id: {ID}", "e2b-sandbox-port: 8000"),
        *(*served("HTTP/1.0 200 OK\r\n\r\nall"), HANG_UP, ACCEPT, LAST),
    ],
    "websocket": [*call("GET /", TO_PORT, "upgrade: websocket"), *served(SWITCHED), HANG_UP],
}


def http1(line: str, *headers: str, rest: str = "\r\n") -> bytes:
    return step("b", f"{line} HTTP/1.1\r\n", *(f"{header}\r\n" for header in headers), rest)


def http2(kind: int, flags: int, stream: int, payload: Part = b"") -> bytes:
    return step("h", pack("BBB", kind, flags, stream), payload)


def http2_head(stream: int, line: str, *headers: str, ends: bool = True) -> bytes:
    """Each field is one of HPACK's literals, with no index and no Huffman code."""
    method, path = line.split()
    fields = (f":method: {method}", ":scheme: https", f":path: {path}", ":authority: a", *headers)
    pairs = (field.split(": ") for field in fields)
    block = join(*(join(b"\0", chr(len(a)), a, chr(len(b)), b) for a, b in pairs))
    return http2(1, 4 | ends, stream, block)


ONE = step("1")
TWO = [step("2"), step("b", "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"), http2(4, 0, 0), http2(4, 1, 0)]
OPENED = [ACCEPT, send("OPENED", pack("QQ", 0, 1)), step("D", frame_type("DATA"), bulk(64))]

HTTP = {
    "pipelined": [ONE, http1("GET /health", rest="\r\nHEAD /ca.pem HTTP/1.0\r\n\r\n")],
    "chunked": [
        *(ONE, http1("POST /files?path=a", *TO_ENVD, "Expect: 100-continue", rest=CHUNKED)),
        *(ACCEPT, ENTRY, wait(700)),
    ],
    "streamed": [ONE, http1("GET /files?path=a", *TO_ENVD), *OPENED, LAST, END],
    "broken-off": [ONE, http1("GET /files?path=a", *TO_ENVD), step("s"), *OPENED, HANG_UP],
    "tunnel": [
        *(ONE, http1("GET /", TO_PORT, "Connection: upgrade", "Upgrade: websocket")),
        *(*served(SWITCHED), step("b", "frame"), END, HANG_UP),
    ],
    "slow-upload": [
        *(ONE, http1("POST /", TO_PORT, "Transfer-Encoding: chunked"), step("b", "20000\r\n")),
        *(step("n", bulk(128)), *served("HTTP/1.1 413 No\r\nContent-Length: 0\r\n\r\n"), wait(61)),
    ],
    "long-url": [ONE, step("b", "GET /"), step("n", bulk(17))],
    "long-head": [ONE, http1("GET /", rest="A: "), step("n", bulk(33))],
    "many-headers": [ONE, http1("GET /", rest=""), step("n", bulk(1, "A: bcd\r\n")), wait(31)],
    "h2-get": [*TWO, http2_head(1, "GET /health"), http2_head(3, "GET /sandboxes", KEY), END],
    "h2-upload": [
        *(*TWO, http2_head(1, "POST /files?path=a", *TO_ENVD, ends=False), ACCEPT),
        *(http2(0, 0, 1, "da"), http2(0, 1, 1, "ta"), ENTRY),
    ],
    "h2-long-upload": [
        *(*TWO, http2_head(1, "POST /files?path=a", *TO_ENVD, ends=False), ACCEPT),
        *[step("b", b"\0\x40\0\0\0\0\0\0\1"), step("n", bulk(16))] * 5,
    ],
    "h2-download": [
        *(*TWO, http2_head(1, "GET /files?path=a", *TO_ENVD), *OPENED),
        *(http2(8, 0, 0, b"\0\1\0\0"), http2(8, 0, 1, b"\0\1\0\0"), HANG_UP),
    ],
    "h2-reset": [*TWO, http2_head(1, "GET /envs", *TO_ENVD), http2(3, 0, 1, b"\0\0\0\x08")],
    "h2-unwanted": [*TWO, http2_head(1, "POST /nowhere", ends=False), wait(61)],
}

SEEDS: Seeds = {"request": every_route() | CONTROL_PLANE | ENVD | PORTS, "http": HTTP}
