"""A seeded run of writes, checkpoints, forks, pauses and rollbacks, against a plain model."""

import random
import zlib
from dataclasses import astuple, dataclass, field, replace

import pytest

from snapshots.guest import Guest

pytestmark = pytest.mark.snapshots

PAGE = 4096
SIZE = 256 * PAGE
FAMILY_MAX = 4
# `memory` is written by the processor, and `loaded` by the disk's device, past any cache.
PREPARE = f"""
import mmap
memory, loaded = bytearray({SIZE}), mmap.mmap(-1, {SIZE})
file = os.open("data", os.O_RDWR | os.O_CREAT)
direct = os.open("data", os.O_RDONLY | os.O_DIRECT)
os.ftruncate(file, {SIZE})"""


@dataclass(frozen=True)
class State:
    memory: bytes = bytes(SIZE)
    loaded: bytes = bytes(SIZE)
    file: bytes = bytes(SIZE)


@dataclass
class Subject:
    guest: Guest
    state: State
    checkpoints: dict[int, State] = field(default_factory=dict)

    def check(self) -> None:
        found = self.guest.ask(
            f"[zlib.adler32(each) for each in (memory, loaded, os.pread(file, {SIZE}, 0))]"
        )
        assert found == [zlib.adler32(each) for each in astuple(self.state)]


class Model:
    def __init__(self, guest: Guest, seed: int) -> None:
        guest.ask(PREPARE)
        self.random = random.Random(seed)
        self.family = [Subject(guest, State())]

    def _scribble(self, content: bytes) -> tuple[int, str, bytes]:
        """Gives an offset, an expression for the bytes to put there, and the result."""
        length, byte = self.random.randint(1, 8 * PAGE), self.random.randrange(256)
        at = self.random.randrange(SIZE - length)
        changed = content[:at] + bytes([byte]) * length + content[at + length :]
        return at, f"bytes([{byte}]) * {length}", changed

    def write(self, subject: Subject) -> None:
        at, data, memory = self._scribble(subject.state.memory)
        file_at, file_data, file = self._scribble(subject.state.file)
        subject.guest.ask(
            f"data = {data}\nmemory[{at} : {at} + len(data)] = data\n"
            f"os.pwrite(file, {file_data}, {file_at})"
        )
        subject.state = replace(subject.state, memory=memory, file=file)

    def load(self, subject: Subject) -> None:
        assert subject.guest.ask("os.preadv(direct, [loaded], 0)") == SIZE
        subject.state = replace(subject.state, loaded=subject.state.file)

    def checkpoint(self, subject: Subject) -> None:
        subject.checkpoints[subject.guest.history.checkpoint()] = subject.state

    def _pick_checkpoint(self, subject: Subject) -> int:
        if not subject.checkpoints:
            self.checkpoint(subject)
            self.write(subject)
        return self.random.choice(list(subject.checkpoints))

    def rollback(self, subject: Subject) -> None:
        number = self._pick_checkpoint(subject)
        subject.guest.history.rollback(number)
        subject.state = subject.checkpoints[number]

    def forget(self, subject: Subject) -> None:
        if number := self._pick_checkpoint(subject):
            subject.guest.history.delete(number)
            del subject.checkpoints[number]

    def pause(self, subject: Subject) -> None:
        assert subject.guest.sandbox.pause()
        subject.guest.resume()

    def _adopt(self, parent: Subject, guest: Guest, state: State) -> None:
        if len(self.family) == FAMILY_MAX:
            doomed = self.random.choice([each for each in self.family if each is not parent])
            doomed.check()
            assert doomed.guest.sandbox.kill()
            self.family.remove(doomed)
        self.family.append(Subject(guest, state, {0: state}))
        self.family[-1].check()

    def fork(self, subject: Subject) -> None:
        self._adopt(subject, subject.guest.fork()[0], subject.state)

    def fork_checkpoint(self, subject: Subject) -> None:
        number, guest = self._pick_checkpoint(subject), subject.guest
        self._adopt(subject, guest.copy(guest.history.fork(number)), subject.checkpoints[number])

    def snapshot(self, subject: Subject) -> None:
        subject.guest.sandbox.create_snapshot(name="model")
        self._adopt(subject, subject.guest.spawn("model"), subject.state)

    def step(self) -> None:
        weights = {
            self.checkpoint: 6,
            self.rollback: 4,
            self.load: 3,
            self.pause: 2,
            self.fork: 2,
            self.fork_checkpoint: 1,
            self.snapshot: 1,
            self.forget: 1,
        }
        (action,) = self.random.choices(list(weights), list(weights.values()))
        subject = self.random.choice(self.family)
        print(action.__name__, subject.guest.id)
        self.write(subject)
        action(subject)
        subject.check()


@pytest.mark.parametrize(("seed", "steps"), [(1, 20), pytest.param(2, 80, marks=pytest.mark.soak)])
def test_random_sequences_match_the_model(guest, seed, steps):
    model = Model(guest, seed)
    for _ in range(steps):
        model.step()
    for subject in model.family:
        subject.check()
