// A user's program, for the JavaScript SDK whose package is named by the first argument.

import assert from "node:assert/strict";

const { Sandbox } = await import(process.argv[2]);
const lasting = { timeoutMs: 900_000 };

const box = await Sandbox.create({ ...lasting, lifecycle: { onTimeout: "pause", autoResume: true } });
await box.files.write("/dev/shm/note", "in memory");
await box.files.write("note", "on disk");

assert.deepEqual([await box.pause(), await box.pause()], [true, false]);
assert.equal(await box.files.read("/dev/shm/note"), "in memory");

const { snapshotId } = await box.createSnapshot({ name: "tour" });
const listed = await box.listSnapshots().nextItems();
assert.deepEqual(listed.map((each) => each.snapshotId), [snapshotId]);
for (const made of [await Sandbox.create("tour"), ...(await box.fork(lasting))]) {
  assert.equal(await made.files.read("/dev/shm/note"), "in memory");
  assert.equal(await made.kill(), true);
}
assert.equal(await Sandbox.deleteSnapshot(snapshotId), true);
assert.equal(await Sandbox.deleteSnapshot(snapshotId), false);
await assert.rejects(Sandbox.create("tour"), /tour/);

await box.pause({ keepMemory: false });
assert.equal(await box.isRunning(), false);
assert.equal(await box.kill(), true);
