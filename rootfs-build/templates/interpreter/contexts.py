"""Contexts: each is a kernel that is restarted when it ends, and a queue of those who want it."""

import collections
import contextlib
import os
import threading
import uuid
from collections.abc import Iterator

from . import cell, events, kernelspecs, sandbox, snippets
from .cell import Cell, Client, KernelEnded
from .kernel import Kernel
from .refusal import Refusal
from .wire import Json

DEFAULT_LANGUAGE = "python"
DEFAULT_CWD = "/home/user"


class Context:
    def __init__(self, language: str, cwd: str) -> None:
        self.id = str(uuid.uuid4())
        self.language = language
        self.cwd = cwd
        self.spec = kernelspecs.find(language)
        self.is_deleted = False
        self.changed = threading.Condition()  # guards the queue, and which kernel is the current
        self.queue: collections.deque[object] = collections.deque()
        self.kernel: Kernel | None = None
        self.unheard_death = ""  # for the next cell's client

    def describe(self) -> Json:
        return {"id": self.id, "language": self.language, "cwd": self.cwd}

    @contextlib.contextmanager
    def turn(self, client: Client, *, killing_because: str = "") -> Iterator[None]:
        """Waits for those who came earlier; or else ends the kernel, and is the next."""
        ticket = object()
        with self.changed:
            self.queue.insert(1 if killing_because else len(self.queue), ticket)
            if killing_because and self.kernel:
                self.kernel.kill(killing_because)
        try:
            while not self.wait_for_turn(ticket):
                client.keep_alive()
            yield
        finally:
            with self.changed:
                self.queue.remove(ticket)
                self.changed.notify_all()

    def wait_for_turn(self, ticket: object) -> bool:
        with self.changed:
            return self.changed.wait_for(lambda: self.queue[0] is ticket, cell.TICK_S)

    def drop_kernel(self) -> None:
        with self.changed:
            kernel, self.kernel = self.kernel, None
        if kernel:
            kernel.close()

    def ensure_kernel(self) -> Kernel:
        if self.is_deleted:
            raise Refusal(404, f"context {self.id} was deleted")
        with self.changed:
            try:
                self.kernel = self.kernel or Kernel(self.spec, self.cwd)
            except OSError as error:
                raise Refusal(500, f"the {self.language} kernel cannot start: {error}") from error
            return self.kernel

    def start(self, client: Client, *, killing_because: str = "") -> None:
        with self.turn(client, killing_because=killing_because):
            if killing_because:
                self.drop_kernel()
            kernel = self.ensure_kernel()
            try:
                cell.greet(kernel, client)
            except KernelEnded as ending:
                text = f"the {self.language} kernel {ending} as it started\n{kernel.log_tail()}"
                self.drop_kernel()
                raise Refusal(500, text.strip()) from ending

    def delete(self, client: Client) -> None:
        self.is_deleted = True
        with self.turn(client, killing_because="was ended, as its context was deleted"):
            self.drop_kernel()

    def check(self, given: Cell) -> None:
        if given.variables and not (
            self.spec.is_ours or self.spec.language in snippets.BY_LANGUAGE
        ):
            raise Refusal(400, f"env_vars cannot be given to a {self.language} kernel")
        for name in given.variables if self.spec.language == "bash" else ():
            if not sandbox.is_shell_name(name):
                raise Refusal(400, f"env_vars: bash cannot have a variable named {name!r}")

    def run(self, given: Cell, client: Client) -> None:
        with self.turn(client):
            if client.is_gone():
                return
            if self.kernel and (how := self.kernel.ending()):
                self.unheard_death = self.obituary(how)
                self.drop_kernel()
            if self.unheard_death:
                client.send(events.output("stderr", f"{self.unheard_death}\n"))
                self.unheard_death = ""
            kernel = self.ensure_kernel()
            try:
                cell.run(kernel, given, client)
            except KernelEnded as ending:
                if client.is_gone() and not kernel.killed_because:
                    self.unheard_death = self.obituary(ending)
                client.send(events.error("KernelDied", self.obituary(ending), kernel.log_tail()))
                self.drop_kernel()
                if kernel.has_answered and not kernel.killed_because:
                    with contextlib.suppress(Refusal):  # the next cell tries again, and is told
                        self.ensure_kernel()

    def obituary(self, how: object) -> str:
        text = f"The {self.language} kernel {how}."
        return text if self.is_deleted else f"{text} It is restarted, without its state."


class Contexts:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.by_id: dict[str, Context] = {}
        self.defaults: dict[str, Context] = {}

    def all(self) -> list[Context]:
        with self.lock:
            return list(self.by_id.values())

    def get(self, context_id: str) -> Context:
        with self.lock:
            if context_id not in self.by_id:
                raise Refusal(404, f"context {context_id} was not found")
            return self.by_id[context_id]

    def default(self, language: str | None) -> Context:
        language = kernelspecs.canonical(language or DEFAULT_LANGUAGE)
        with self.lock:
            if language not in self.defaults or self.defaults[language].is_deleted:
                context = Context(language, DEFAULT_CWD if os.path.isdir(DEFAULT_CWD) else "/")
                self.defaults[language] = self.by_id[context.id] = context
            return self.defaults[language]

    def create(self, language: str | None, cwd: str | None, client: Client) -> Context:
        cwd = os.path.join(DEFAULT_CWD, cwd) if cwd else DEFAULT_CWD
        if not os.path.isdir(cwd):
            raise Refusal(400, f"cwd: {cwd} is not a directory")
        context = Context(kernelspecs.canonical(language or DEFAULT_LANGUAGE), cwd)
        context.start(client)
        with self.lock:
            self.by_id[context.id] = context
        return context

    def delete(self, context: Context, client: Client) -> None:
        with self.lock:
            self.by_id.pop(context.id, None)
        context.delete(client)
