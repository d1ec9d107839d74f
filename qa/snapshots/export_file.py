"""The format of docs/export.md, read and written without the product's code."""

import hashlib
import io
import struct
import subprocess
from dataclasses import dataclass
from typing import Self

OPENING = b"RDEXPORT" + struct.pack("<I", 1)
SNAPSHOT, PIECE, END = 1, 2, 3
DISK, IMAGE, STATE, FIRST_LAYER = range(4)
MIB = 1 << 20


def zstd(data: bytes, *options: str) -> bytes:
    return subprocess.run(["zstd", *options], input=data, capture_output=True, check=True).stdout


def counted(data: bytes) -> bytes:
    return struct.pack("<I", len(data)) + data


def text(value: str) -> bytes:
    return counted(value.encode()) + b"\0"


def text_list(*values: str) -> bytes:
    return struct.pack("<I", len(values)) + b"".join(map(text, values))


class Reader(io.BytesIO):
    def number(self, size: int = 4) -> int:
        return int.from_bytes(self.read(size), "little")

    def counted(self) -> bytes:
        return self.read(self.number())

    def text(self) -> str:
        return self.read(self.number() + 1)[:-1].decode()


@dataclass
class Export:
    name: str
    image: str
    system: str
    user: str
    vcpus: int
    memory_mib: int
    disk_mib: int
    disk_synced: int
    lens: list[int]
    env: bytes
    network: bytes
    pieces: list[tuple[int, int, bytes]]  # the file, the offset, the compressed bytes

    @classmethod
    def parse(cls, data: bytes) -> Self:
        stream = Reader(data)
        assert stream.read(len(OPENING)) == OPENING
        digest, records = hashlib.sha256(OPENING).digest(), []
        while stream.tell() < len(data):
            kind, payload = stream.number(), stream.counted()
            digest = hashlib.sha256(digest + struct.pack("<I", kind) + counted(payload)).digest()
            assert stream.read(len(digest)) == digest
            records.append((kind, Reader(payload)))
        assert [kind for kind, _ in records] == [SNAPSHOT, *[PIECE] * (len(records) - 2), END]
        head = records[0][1]
        return cls(
            name=head.text(),
            image=head.text(),
            system=head.text(),
            user=head.text(),
            vcpus=head.number(),
            memory_mib=head.number(),
            disk_mib=head.number(),
            disk_synced=head.number(1),
            lens=[head.number(8) for _ in range(FIRST_LAYER + head.number())],
            env=head.counted(),
            network=head.counted(),
            pieces=[(each.number(), each.number(8), each.read()) for _, each in records[1:-1]],
        )

    def __bytes__(self) -> bytes:
        head = b"".join(map(text, (self.name, self.image, self.system, self.user)))
        head += struct.pack("<IIIB", self.vcpus, self.memory_mib, self.disk_mib, self.disk_synced)
        head += struct.pack(f"<I{len(self.lens)}Q", len(self.lens) - FIRST_LAYER, *self.lens)
        head += counted(self.env) + counted(self.network)
        pieces = [(PIECE, struct.pack("<IQ", *place) + packed) for *place, packed in self.pieces]
        parts, digest = [OPENING], hashlib.sha256(OPENING).digest()
        for kind, payload in [(SNAPSHOT, head), *pieces, (END, b"")]:
            record = struct.pack("<I", kind) + counted(payload)
            digest = hashlib.sha256(digest + record).digest()
            parts += [record, digest]
        return b"".join(parts)

    def without_memory(self) -> Self:
        self.lens = [*self.lens[:STATE], 0]
        self.pieces = [piece for piece in self.pieces if piece[0] < STATE]
        return self

    def content(self) -> bytes:
        """All that is not zero, of every file."""
        return zstd(b"".join(packed for *_, packed in self.pieces), "-d")

    def patch(self, file: int, old: bytes, new: bytes) -> Self:
        """Replaces bytes in the first piece of a file."""
        index = [piece[0] for piece in self.pieces].index(file)
        _, offset, packed = self.pieces[index]
        data = zstd(packed, "-d")
        assert old in data
        self.pieces[index] = (file, offset, zstd(data.replace(old, new, 1)))
        return self

    def with_image(self, content: bytes) -> Self:
        """Gives it another root image, whose length is a multiple of 2 MiB."""
        self.image, self.lens[IMAGE] = hashlib.sha256(content).hexdigest(), len(content)
        added = [(IMAGE, at, zstd(content[at : at + MIB])) for at in range(0, len(content), MIB)]
        self.pieces = sorted([*(piece for piece in self.pieces if piece[0] != IMAGE), *added])
        return self

    def file(self, number: int) -> bytearray:
        content = bytearray(self.lens[number])
        for file, offset, packed in self.pieces:
            if file == number:
                data = zstd(packed, "-d")
                content[offset : offset + len(data)] = data
        return content
