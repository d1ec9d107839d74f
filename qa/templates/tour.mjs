// A user's program. The arguments are the JavaScript SDK's package, and a folder with note.txt.

import assert from "node:assert/strict";

const [sdk, fileContextPath] = process.argv.slice(2);
const { BuildError, Sandbox, Template, waitForPort } = await import(sdk);
const log = [];
const options = { cpuCount: 1, memoryMB: 256, onBuildLogs: (entry) => log.push(entry.message) };

const template = Template({ fileContextPath })
  .fromDockerfile("FROM busybox\nWORKDIR /srv\nCOPY note.txt .\nRUN tr a-z A-Z <note.txt | tee loud")
  .setStartCmd("httpd -f -p 8000", waitForPort(8000));
const { buildId } = await Template.build(template, "tour:v1", options);
assert.ok(log.includes("FROM THE CONTEXT"), log.join("\n"));

assert.deepEqual(await Template.assignTags("tour:v1", "default"), { buildId, tags: ["default"] });
await Template.removeTags("tour", "v1");
assert.deepEqual((await Template.getTags("tour")).map((each) => each.tag), ["default"]);
assert.equal(await Template.exists("tour"), true);

const box = await Sandbox.create("tour");
const { stdout } = await box.commands.run("id -un; wget -qO- localhost:8000/loud");
assert.equal(stdout, "user\nFROM THE CONTEXT\n");
await box.kill();

await assert.rejects(
  Template.build(Template().fromTemplate("absent"), "broken", options),
  (error) => error instanceof BuildError && /"absent" does not exist/.test(error.message),
);
