"""A Jupyter kernel for a language whose own program has no ZeroMQ.

That program is a child. It is given cells on one pipe, and writes reports to another, each a line
of JSON: {"cell": its number, "kind": ..., "content": ...}. The kinds are "begun", "ended", and
Jupyter's "execute_result" and "error". Its standard output and error become streams. Once it has
started, it reports that cell 0 has ended.
"""

import codecs
import contextlib
import fcntl
import json
import os
import select
import signal
import sys
from pathlib import Path
from typing import Any, NoReturn

import zmq

from .. import wire
from ..wire import Json, Message
from .languages import LANGUAGES, Language

SOCKET_KINDS = {"iopub": zmq.PUB, "hb": zmq.REP}


class Child:
    def __init__(self, language: Language) -> None:
        cells_out, cells_in = os.pipe()
        self.reports, reports_in = os.pipe()
        self.process = language.start(cells_out, reports_in)
        os.close(cells_out)
        os.close(reports_in)
        self.cells = os.fdopen(cells_in, "wb")
        self.exit_fd = os.pidfd_open(self.process.pid)
        self.partial_report = bytearray()
        self.streams = {}
        for name in ("stdout", "stderr"):
            fd = getattr(self.process, name).fileno()
            os.set_blocking(fd, False)
            self.streams[fd] = name, codecs.getincrementaldecoder("utf-8")("replace")

    def await_start(self) -> None:
        if not os.read(self.reports, select.PIPE_BUF):
            self.process.wait()
            for fd in self.streams:
                sys.stderr.buffer.write(read_pipe(fd) or b"")
            sys.stderr.flush()
            self.follow_it()

    def tell(self, text: bytes) -> None:
        with contextlib.suppress(BrokenPipeError):  # its end is heard through exit_fd
            self.cells.write(text)
            self.cells.flush()

    def follow_it(self) -> NoReturn:
        """Ends as it did, so that whoever started the kernel learns the cause."""
        status = self.process.wait()
        if status < 0:
            with contextlib.suppress(OSError):
                signal.signal(-status, signal.SIG_DFL)
            signal.raise_signal(-status)
        os._exit(status)


def read_pipe(fd: int) -> bytes | None:
    """All that it holds now; None if that is nothing, and empty at its end."""
    try:
        return os.read(fd, fcntl.fcntl(fd, fcntl.F_GETPIPE_SZ))
    except BlockingIOError:
        return None


class Bridge:
    def __init__(self, language: Language, connection: Json) -> None:
        self.language = language
        self.session = wire.Session(connection["key"])
        self.context = zmq.Context()
        self.sockets: dict[str, Any] = {}
        for channel in wire.CHANNELS:
            self.sockets[channel] = self.context.socket(SOCKET_KINDS.get(channel, zmq.ROUTER))
            self.sockets[channel].sndhwm = wire.BRIDGED_MESSAGES_MAX
            self.sockets[channel].bind(wire.address(connection, channel))
        self.sockets["iopub"].setsockopt(zmq.XPUB_NODROP, 1)
        self.child = Child(language)
        self.poller = zmq.Poller()
        for source in (self.child.reports, self.child.exit_fd, *self.child.streams):
            self.poller.register(source, zmq.POLLIN)
        for channel in ("shell", "control", "hb"):
            self.poller.register(self.sockets[channel], zmq.POLLIN)
        self.running: Message | None = None
        self.has_begun = False
        self.failure: Json | None = None
        self.cell_number = self.execution_count = 0

    def publish(self, request: Message, kind: str, content: Json) -> None:
        self.session.send(self.sockets["iopub"], kind, content, parent=request.header)

    def conclude(self, channel: str, request: Message, content: Json) -> None:
        kind = request.kind.removesuffix("request") + "reply"
        socket = self.sockets[channel]
        self.session.send(socket, kind, content, parent=request.header, route=request.route)
        self.publish(request, "status", {"execution_state": "idle"})

    def begin_cell(self, request: Message) -> None:
        self.poller.unregister(self.sockets["shell"])
        self.running, self.failure = request, None
        self.cell_number += 1
        self.execution_count += bool(request.content.get("store_history", True))
        extension = request.metadata.get(wire.EXTENSION, {})
        self.child.tell(self.language.cell(self.cell_number, request.content["code"], extension))

    def end_cell(self, request: Message) -> None:
        outcome = {"status": "error", **self.failure} if self.failure else {"status": "ok"}
        self.running, self.has_begun = None, False
        self.conclude("shell", request, {**outcome, "execution_count": self.execution_count})
        self.poller.register(self.sockets["shell"], zmq.POLLIN)

    def on_request(self, channel: str) -> None:
        request = self.session.receive(self.sockets[channel])
        if not request:
            return
        self.publish(request, "status", {"execution_state": "busy"})
        match channel, request.kind:
            case "shell", "execute_request":
                self.begin_cell(request)
            case _, "kernel_info_request":
                about = {"protocol_version": wire.VERSION, "implementation": wire.EXTENSION}
                language = {"language_info": {"name": self.language.name}}
                self.conclude(channel, request, {"status": "ok", **about, **language})
            case _, "shutdown_request":
                self.conclude(channel, request, {"status": "ok", **request.content})
                self.child.process.kill()
            case _:
                refusal = {"ename": "NotImplemented", "evalue": request.kind, "traceback": []}
                self.conclude(channel, request, {"status": "error", **refusal})

    def on_interrupt(self, *_: object) -> None:
        if self.has_begun:
            self.child.tell(self.language.interruption)

    def pass_output(self) -> None:
        """What comes between cells has no reader, and is dropped."""
        for fd, (name, decoder) in list(self.child.streams.items()):
            data = read_pipe(fd)
            if data == b"":
                self.poller.unregister(fd)
                del self.child.streams[fd]
            if (text := decoder.decode(data or b"")) and self.running:
                self.publish(self.running, "stream", {"name": name, "text": text})

    def on_report(self, request: Message, kind: str, content: Json) -> None:
        count = {"execution_count": self.execution_count}
        if kind == "begun":
            self.has_begun = True
            self.publish(request, "execute_input", {"code": request.content["code"], **count})
            return
        self.pass_output()
        if kind == "ended":
            self.end_cell(request)
        elif kind == "error":
            self.failure = content
            self.publish(request, kind, content)
        else:
            self.publish(request, kind, {**content, "metadata": {}, **count})

    def read_reports(self) -> None:
        data = read_pipe(self.child.reports) or b""
        if not data:
            self.poller.unregister(self.child.reports)
        self.child.partial_report += data
        if b"\n" in data:
            *lines, self.child.partial_report = self.child.partial_report.split(b"\n")
            for report in map(json.loads, lines):
                if self.running and report["cell"] == self.cell_number:
                    self.on_report(self.running, report["kind"], report.get("content", {}))

    def serve(self) -> NoReturn:
        signal.signal(signal.SIGINT, self.on_interrupt)
        self.child.await_start()
        self.pass_output()
        while True:
            ready = dict(self.poller.poll())
            if self.child.reports in ready:
                self.read_reports()
            self.pass_output()
            if self.child.exit_fd in ready:
                self.context.destroy(linger=1000)
                self.child.follow_it()
            if self.sockets["hb"] in ready:
                self.sockets["hb"].send(self.sockets["hb"].recv())
            for channel in ("control", "shell"):
                if self.sockets[channel] in ready:
                    self.on_request(channel)


def main(name: str, connection_file: str) -> NoReturn:
    file = Path(connection_file)
    Bridge(LANGUAGES[name](name, file), json.loads(file.read_bytes())).serve()


if __name__ == "__main__":
    main(*sys.argv[1:])
