// A secret and the network options, through the JavaScript SDK that SDK names.

import assert from "node:assert/strict";

const { ALL_TRAFFIC, Sandbox, Secret } = await import(process.env.SDK);

await Secret.create("token", "first");
assert.equal((await Secret.update("token", "dummy")).version, 2);
const headers = { Authorization: `Bearer ${Secret.fill("token")}` };
const narrow = { allowOut: ["allowed.test"], denyOut: [ALL_TRAFFIC] };
const box = await Sandbox.create({
  network: { ...narrow, rules: { "allowed.test": [{ transform: { headers } }] } },
});
const fetchFrom = (host) => box.commands.run(`curl -fsS https://${host}`, { timeoutMs: 180_000 });
try {
  assert.deepEqual((await box.getInfo()).network.allowOut, narrow.allowOut);
  assert.equal((await fetchFrom("allowed.test")).stdout, "allowed.test");
  await box.updateNetwork({ allowInternetAccess: false });
  await assert.rejects(fetchFrom("allowed.test"), { exitCode: 6 });
} finally {
  await box.kill();
}
assert.equal(await Secret.destroy("token"), true);
process.exit();
