// The JavaScript and TypeScript kernels' child: main.cjs LANGUAGE CELLS_FD REPORTS_FD.
// bridge.py describes the reports. Cells run in V8's REPL mode, which allows `await` at the top
// and lets a later cell declare a name again.

const { writeFileSync } = require("node:fs");
const { Session } = require("node:inspector/promises");
const { createRequire } = require("node:module");
const path = require("node:path");
const util = require("node:util");
const vm = require("node:vm");
const { Worker } = require("node:worker_threads");

const random = require("./random.cjs");
const { HELPERS, fromTypeScript, toScript } = require("./rewrite.cjs");

const [language, cellsFd, reportsFd] = process.argv.splice(2);
const { stringify } = JSON;
const session = new Session();
const interruptsHeard = new Int32Array(new SharedArrayBuffer(4));
const origin = path.resolve("cell.js");

let helpersId;
let running = null; // { waiting: what rejects each thing that the cell awaits, end() }

const helpers = {
  import: vm.runInThisContext("(name, options) => import(name, options)", {
    filename: origin,
    importModuleDynamically: vm.constants.USE_MAIN_CONTEXT_DEFAULT_LOADER,
  }),
  stoppable,
  taken: undefined,
};

// Not Promise.race(), which would hold every value that a long loop has awaited.
function stoppable(value) {
  const waiting = running?.waiting;
  return new Promise((resolve, reject) => {
    waiting?.add(reject);
    Promise.resolve(value)
      .then(resolve, reject)
      .finally(() => waiting?.delete(reject));
  });
}

function interrupt() {
  Atomics.add(interruptsHeard, 0, 1);
  Atomics.notify(interruptsHeard, 0);
  const error = Object.assign(new Error("the cell was interrupted"), { name: "Interrupted" });
  if (!running) return;
  for (const reject of running.waiting) reject(error);
  setImmediate(running.end, "error", describeError(error)); // run() itself may have been stopped
}

// The inspector speaks of values by id. This gives the value itself, boxed in case it is a promise.
async function take({ objectId, value, unserializableValue }) {
  await session.post("Runtime.callFunctionOn", {
    objectId: helpersId,
    functionDeclaration: "function (value) { this.taken = [value]; }",
    arguments: [{ objectId, value, unserializableValue }],
  });
  const { taken } = helpers;
  helpers.taken = undefined;
  await session.post("Runtime.releaseObjectGroup", { objectGroup: "cell" });
  return taken;
}

async function evaluate(code) {
  const expression = toScript(language === "typescript" ? fromTypeScript(code) : code);
  const options = { expression, replMode: true, awaitPromise: true, objectGroup: "cell" };
  const { result, exceptionDetails } = await session.post("Runtime.evaluate", options);
  const [value] = await take(exceptionDetails?.exception ?? result);
  if (exceptionDetails) throw value;
  return [util.types.isPromise(value) ? await value : value];
}

function formats(value) {
  const data = { "text/plain": util.inspect(value) };
  if (Array.isArray(value) || value?.constructor === Object) {
    try {
      data["application/json"] = JSON.parse(stringify(value));
    } catch {
      // It has a cycle or a BigInt, and its text must do.
    }
  }
  return data;
}

function describeError(error) {
  if (!util.types.isNativeError(error)) {
    return { ename: "Error", evalue: util.format(error), traceback: [] };
  }
  const lines = String(error.stack).split("\n");
  const ours = lines.findIndex((line) => line.includes(__dirname) || /node:inspector/.test(line));
  const traceback = ours < 0 ? lines : lines.slice(0, ours);
  return { ename: String(error.name), evalue: String(error.message), traceback };
}

function setVariables(changes) {
  for (const [name, value] of Object.entries(changes)) {
    if (value === null) delete process.env[name];
    else process.env[name] = value;
  }
}

function report(cell, kind, content) {
  writeFileSync(Number(reportsFd), stringify({ cell, kind, content }) + "\n");
}

async function run({ cell, code, variables = {}, once = {}, reseed = false }) {
  setVariables(variables);
  const before = Object.keys(once).map((name) => [name, process.env[name] ?? null]);
  setVariables(once);
  if (reseed) random.reseed();
  const end = (kind, content) => {
    if (running?.end !== end) return;
    if (kind) report(cell, kind, content);
    setVariables(Object.fromEntries(before));
    report(cell, "ended");
    running = null;
  };
  running = { waiting: new Set(), end };
  report(cell, "begun");
  try {
    const [value] = await evaluate(`${code}\n`);
    if (value === undefined) end();
    else end("execute_result", { data: formats(value) });
  } catch (error) {
    end("error", describeError(error));
  }
}

async function main() {
  Object.defineProperty(globalThis, HELPERS, { value: helpers });
  globalThis.require = createRequire(origin);
  random.install();
  session.connect();
  helpersId = (await session.post("Runtime.evaluate", { expression: HELPERS })).result.objectId;

  // All that a cell prints must be in the pipe by the time that its end is reported.
  for (const stream of [process.stdout, process.stderr]) stream._handle.setBlocking(true);
  process.on("SIGINT", () => {}); // the listener hears of it from the bridge
  process.on("uncaughtException", (error) => console.error("Uncaught", error));
  new Worker(path.join(__dirname, "listener.cjs"), {
    workerData: { fd: Number(cellsFd), interruptsHeard },
    execArgv: [],
  })
    .on("online", () => report(0, "ended"))
    .on("message", (request) => (request.interrupt ? interrupt() : run(request)))
    .on("exit", () => process.exit(1));
}

main();
