// A user's program, with every call for volumes. The first argument names the SDK's package.

import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";

const { Sandbox, Volume } = await import(process.argv[2]);

const made = await Volume.create("tour");
assert.deepEqual((await Volume.list()).map((each) => each.name), ["tour"]);
const volume = await Volume.connect(made.volumeId);

await volume.makeDir("/a/b", { force: true, mode: 0o777 });
const note = await volume.writeFile("/a/b/note", "from the SDK", { uid: 5, mode: 0o644 });
assert.deepEqual([note.name, note.type, note.size, note.uid], ["note", "file", 12, 5]);
assert.ok(note.mtime.getTime() > 0);
assert.equal((await volume.updateMetadata("/a/b/note", { gid: 6 })).gid, 6);
const bytes = randomBytes(300_000);
await volume.writeFile("/bytes", new Blob([bytes]).stream());
assert.deepEqual(Buffer.from(await volume.readFile("/bytes", { format: "bytes" })), bytes);
await volume.writeFile("/empty", "");
assert.equal(await volume.readFile("/empty"), "");
assert.deepEqual((await volume.list("/a", { depth: 2 })).map((each) => each.path), ["/a/b", "/a/b/note"]);

const box = await Sandbox.create({ timeoutMs: 900_000, volumeMounts: { "/data": volume } });
assert.deepEqual((await box.getInfo()).volumeMounts, [{ name: "tour", path: "/data" }]);
assert.equal(await box.files.read("/data/a/b/note"), "from the SDK");
await box.files.write("/data/a/b/reply", "from the sandbox");
assert.equal(await volume.readFile("/a/b/reply"), "from the sandbox");
await box.kill();

await volume.remove("/a");
assert.equal(await volume.exists("/a/b"), false);
await assert.rejects(volume.getInfo("/a"), /not found/);
assert.deepEqual([await Volume.destroy(made.volumeId), await Volume.destroy(made.volumeId)], [true, false]);
