// Passes the bridge's requests to the main thread. Being a thread of its own, it can also stop a
// cell that never returns to the event loop.

const { Session } = require("node:inspector");
const { Socket } = require("node:net");
const { createInterface } = require("node:readline");
const { parentPort, workerData } = require("node:worker_threads");

const PATIENCE_MS = 500;
const { fd, interruptsHeard } = workerData;

async function interrupt(request) {
  const heard = Atomics.load(interruptsHeard, 0);
  parentPort.postMessage(request);
  if (Atomics.wait(interruptsHeard, 0, heard, PATIENCE_MS) !== "timed-out") return;
  // This stops whatever runs next. Should the cell have just ended, that must not be the next one.
  const decoy = setInterval(() => parentPort.postMessage(request), PATIENCE_MS);
  const session = new Session();
  session.connectToMainThread();
  await new Promise((resolve) => session.post("Runtime.terminateExecution", resolve));
  session.disconnect();
  clearInterval(decoy);
  parentPort.postMessage(request);
}

async function listen() {
  for await (const line of createInterface({ input: new Socket({ fd, writable: false }) })) {
    const request = JSON.parse(line);
    if (request.interrupt) await interrupt(request);
    else parentPort.postMessage(request);
  }
}

listen();
