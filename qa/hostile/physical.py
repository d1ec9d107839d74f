"""A guest's physical addresses, by way of rogue/physical.c, which says how it comes by them."""

import struct

from e2b import Sandbox

from functional import host
from hostile.support import Rogue
from rig import Rig

PAGE = 4096
ENTRY_FLAGS = 0x67
FRAME_MASK = (1 << 52) - PAGE
FIRST_SAVED_PAGE_MAX = 4


def store(gpa: int, content: bytes) -> list[str]:
    padded = content + bytes(-len(content) % 4)
    words = struct.iter_unpack("<I", padded)
    return [f"set {gpa + 4 * index} {word}" for index, (word,) in enumerate(words)]


class Physical(Rogue):
    def __init__(self, rig: Rig, guest: Sandbox) -> None:
        super().__init__(guest, "physical")
        table_gpa, last_page_gpa, self.ring_gpa, self.data_gpa = map(int, self.line().split())
        assert table_gpa, "the guest could not tell which page is its page table"
        self.vmm = host.vmm_pid(rig, guest.sandbox_id)
        address = self._find_table(rig, table_gpa, last_page_gpa)
        entry = "".join(f"\\{byte:03o}" for byte in struct.pack("<Q", table_gpa | ENTRY_FLAGS))
        rig.shell(f"printf '{entry}' | dd of={self._memory} bs=8 seek={address // 8} conv=notrunc")

    @property
    def _memory(self) -> str:
        return f"/proc/{self.vmm}/mem"

    def _find_table(self, rig: Rig, table_gpa: int, last_page_gpa: int) -> int:
        """RAM begins at or just below the first saved page. The table's last entry tells where."""
        script = f"""
            first=0x$(grep -m1 '/memory\\.' /proc/{self.vmm}/maps | cut -d- -f1)
            for below in $(seq 0 {FIRST_SAVED_PAGE_MAX}); do
                table=$((first - below * {PAGE} + {table_gpa}))
                echo $table $(dd if={self._memory} bs=8 skip=$((table / 8 + 511)) count=1 \\
                    2>/dev/null | od -An -tx8)
            done
        """
        [address] = [
            int(address)
            for address, entry in map(str.split, rig.shell(script).splitlines())
            if int(entry, 16) & FRAME_MASK == last_page_gpa
        ]
        return address

    def run(self, *lines: str) -> list[int]:
        """Gives what each `get` read."""
        self.tell(*lines)
        return [int(self.line()) for line in lines if line.startswith("get")]
