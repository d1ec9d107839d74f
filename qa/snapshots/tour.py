"""A user's program, for the oldest Python SDK. It has snapshots, but no fork."""

from e2b import Sandbox


def tour() -> None:
    box = Sandbox.create(timeout=900)
    box.files.write("/dev/shm/note", "in memory")
    snapshot = box.create_snapshot(name="tour").snapshot_id
    assert [each.snapshot_id for each in box.list_snapshots().next_items()] == [snapshot]
    made = Sandbox.create(snapshot)
    assert made.files.read("/dev/shm/note") == "in memory"
    assert Sandbox.delete_snapshot(snapshot) and not Sandbox.delete_snapshot(snapshot)
    assert made.kill() and box.kill()


if __name__ == "__main__":
    tour()
