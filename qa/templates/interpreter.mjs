// The JavaScript code-interpreter SDK, for test_interpreter.py.

import assert from "node:assert/strict";
import { Sandbox } from "@e2b/code-interpreter";

const patient = { timeoutMs: 180_000, requestTimeoutMs: 180_000 };
const box = await Sandbox.create({ ...patient, timeoutMs: 1_800_000 });
const run = (code, options) => box.runCode(code, { ...patient, ...options });

try {
  await run("x = 7");
  await assert.rejects(run("while True: pass", { timeoutMs: 3000 }), { name: "TimeoutError" });
  assert.equal((await run("x")).text, "7");
  assert.equal((await run("1 / 0")).error.name, "ZeroDivisionError");

  const plot = "import matplotlib.pyplot as plt; plt.bar(['a'], [x], label='b'); plt.show()";
  const [{ png, chart }] = (await run(plot)).results;
  assert.equal(Buffer.from(png, "base64").subarray(1, 4).toString(), "PNG");
  assert.deepEqual([chart.type, chart.elements], ["bar", [{ label: "a", group: "b", value: 7 }]]);

  const context = await box.createCodeContext({ ...patient, language: "bash", cwd: "/tmp" });
  await box.files.write("/tmp/in", "42");
  const lines = [];
  await run("tee out <in", { context, onStdout: ({ line }) => lines.push(line) });
  assert.deepEqual(lines, ["42"]);
  assert.equal((await box.commands.run("cat /tmp/out", patient)).stdout, "42");
  await box.removeCodeContext(context);

  let seen = "";
  const onData = (bytes) => (seen += Buffer.from(bytes));
  const terminal = await box.pty.create({ ...patient, cols: 80, rows: 24, onData });
  await box.pty.sendInput(terminal.pid, Buffer.from("cat /tmp/out; exit\n"));
  await terminal.wait();
  assert.match(seen, /42/);
} finally {
  await box.kill();
}
console.log("done");
