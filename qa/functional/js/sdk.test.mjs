// Every call of the JavaScript SDK. test_javascript.py runs this once for each SDK and version of
// HTTP, with SDK naming the package. Keep each test's name on its first line: they are read there.

import assert from "node:assert/strict";
import { createHash, randomBytes, randomUUID } from "node:crypto";
import { after, before, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

const e2b = await import(process.env.SDK);
const { Sandbox } = e2b;
const isNewest = process.env.SDK === "e2b";
const PATIENCE_MS = 180_000;
const patient = { timeoutMs: PATIENCE_MS };

let box;
before(async () => {
  box = await Sandbox.create({ timeoutMs: 1_800_000, envs: { FROM_CREATE: "yes" } });
});
after(() => box.kill());

const output = async (sandbox, command, options) =>
  (await sandbox.commands.run(command, { ...patient, ...options })).stdout;
const sha256 = (data) => createHash("sha256").update(data).digest("hex");
const bytes = (text) => new TextEncoder().encode(text);

async function until(condition) {
  const deadline = Date.now() + PATIENCE_MS;
  while (!(await condition())) {
    assert.ok(Date.now() < deadline, `waited too long for ${condition}`);
    await sleep(100);
  }
}

async function folder() {
  const path = `/home/user/${randomUUID()}`;
  assert.equal(await box.files.makeDir(path), true);
  return path;
}

test("a sandbox is created, listed, extended, measured and killed", async (t) => {
  const metadata = { mark: `${randomUUID()} &=%é` };
  const made = await Sandbox.create("base", { metadata, allowInternetAccess: true });
  t.after(() => made.kill());
  assert.equal(await made.isRunning(), true);

  const [listed, ...others] = await Sandbox.list({ query: { metadata } }).nextItems();
  assert.deepEqual([listed.sandboxId, listed.metadata, others], [made.sandboxId, metadata, []]);
  const pages = Sandbox.list({ limit: 1 });
  assert.equal((await pages.nextItems())[0].sandboxId, made.sandboxId);
  assert.equal((await pages.nextItems())[0].sandboxId, box.sandboxId);

  await made.setTimeout(3_000_000);
  const joined = await Sandbox.connect(made.sandboxId);
  const info = await joined.getInfo();
  assert.deepEqual([info.state, info.memoryMB], ["running", 512]);
  assert.ok(info.endAt - listed.endAt > 2_000_000);
  assert.ok((await joined.getMetrics()).at(-1).memUsed > 0);

  const waiting = await joined.commands.run("sleep 600", { background: true, ...patient });
  const broken = assert.rejects(waiting.wait(), (error) => !(error instanceof e2b.CommandExitError));
  assert.equal(await Sandbox.kill(made.sandboxId), true);
  await broken;
  assert.equal(await Sandbox.kill(made.sandboxId), false);
  assert.equal(await made.isRunning(), false);
  await assert.rejects(made.getInfo(), e2b.NotFoundError);
  // The two SDKs give the same refusal different classes.
  const gone = isNewest ? e2b.TimeoutError : e2b.SandboxNotFoundError;
  await assert.rejects(made.commands.run("true"), gone);
});

test("two sandboxes share no identity or file, and agree on the time", async (t) => {
  const other = await Sandbox.create();
  t.after(() => other.kill());
  const probe = "cat /proc/sys/kernel/random/boot_id; od -An -N16 -x /dev/urandom; date +%s";
  const answers = [];
  for (const sandbox of [box, other, box]) answers.push((await output(sandbox, probe)).split("\n"));
  const [ours, theirs, later] = answers;
  assert.notEqual(ours[0], theirs[0]);
  assert.notEqual(ours[1], theirs[1]);
  assert.ok(Number(ours[2]) - 2 <= Number(theirs[2]) && Number(theirs[2]) <= Number(later[2]) + 2);
  await box.files.write("/tmp/ours", "private");
  assert.equal(await other.files.exists("/tmp/ours"), false);
});

test("a sandbox is paused, joined and killed", async (t) => {
  const made = await Sandbox.create();
  t.after(() => made.kill());
  await made.files.write("/dev/shm/note", "in memory");
  assert.equal(await made.pause(), true);
  assert.equal((await made.getInfo()).state, "paused");
  const joined = await Sandbox.connect(made.sandboxId);
  assert.equal(await output(joined, "cat /dev/shm/note"), "in memory");
  assert.equal(await joined.kill(), true);
});

test("a template is found by its name", async () => {
  assert.equal(await e2b.Template.exists("base"), true);
  assert.equal(await e2b.Template.exists("other"), false);
});

test("a wrong key, name or option raises the SDK's own error", async () => {
  await assert.rejects(Sandbox.create({ apiKey: `e2b_${"0".repeat(40)}` }), e2b.AuthenticationError);
  await assert.rejects(Sandbox.create("no-such-template"), /no-such-template/);
  await assert.rejects(Sandbox.connect("a".repeat(21)), e2b.NotFoundError);
  await assert.rejects(Sandbox.create({ network: { allowOut: ["a b"] } }), /allowOut/);
  await assert.rejects(Sandbox.create("base", { mcp: {} }), /mcp/);
  await assert.rejects(box.commands.run("true", { user: "nobody-here" }), e2b.AuthenticationError);
  await assert.rejects(box.commands.run("true", { cwd: "/missing" }), e2b.InvalidArgumentError);
});

test("a command has its user, directory, variables, outputs and exit code", async () => {
  const options = { user: "root", cwd: "/tmp", envs: { OWN: "a b" } };
  assert.equal(await output(box, "echo $USER $PWD $FROM_CREATE $OWN", options), "root /tmp yes a b\n");
  await assert.rejects(box.commands.run("cat; echo out; echo err >&2; exit 201"), (error) => {
    assert.deepEqual([error.exitCode, error.stdout, error.stderr], [201, "out\n", "err\n"]);
    return true;
  });
  const slowly = String.raw`for byte in f0 9f 99 82; do printf "\x$byte"; sleep 0.1; done`;
  assert.equal(await output(box, slowly), "🙂");
  await assert.rejects(box.commands.run("sleep 600", { timeoutMs: 1000 }), e2b.TimeoutError);
});

test("long output is exact", async () => {
  const count = Number(process.env.LINES_OF_OUTPUT);
  const expected = Array.from({ length: count }, (_, index) => `${index + 1}\n`).join("");
  assert.equal(sha256(await output(box, `seq ${count}`)), sha256(expected));
});

test("a background command is listed, joined, fed and killed", async () => {
  const first = await box.commands.run("cat", { background: true, stdin: true, ...patient });
  await first.disconnect();
  const listed = (await box.commands.list()).find(({ pid }) => pid === first.pid);
  assert.deepEqual(listed.args, ["-l", "-c", "cat"]);
  const handle = await box.commands.connect(first.pid, patient);
  await box.commands.sendStdin(first.pid, "text ");
  await handle.sendStdin(bytes("bytes"));
  if (isNewest) {
    const input = box.commands.streamInput(first.pid);
    await input.send(" streamed");
    await until(() => handle.stdout.endsWith("streamed"));
    await input.close();
  }
  await handle.closeStdin();
  assert.equal((await handle.wait()).stdout, isNewest ? "text bytes streamed" : "text bytes");

  const sleeper = await box.commands.run("sleep 600", { background: true });
  assert.equal(await sleeper.kill(), true);
  await assert.rejects(sleeper.wait(), { exitCode: -1, error: "signal: killed" });
  assert.equal(await box.commands.kill(sleeper.pid), false);
});

test("a terminal is joined, resized and killed", async () => {
  let screen = "";
  const first = await box.pty.create({ cols: 80, rows: 24, onData() {}, ...patient });
  const onData = (data) => (screen += Buffer.from(data));
  const handle = await box.pty.connect(first.pid, { onData, ...patient });
  await first.disconnect();
  await box.pty.resize(handle.pid, { cols: 97, rows: 41 });
  await box.pty.sendInput(handle.pid, bytes("stty size\n"));
  await until(() => screen.includes("41 97"));
  if (isNewest) {
    const input = box.pty.streamInput(handle.pid);
    await input.send("echo $((6 * 7))nd\n");
    await until(() => screen.includes("42nd"));
    await input.close();
  }
  assert.equal(await box.pty.kill(handle.pid), true);
  await assert.rejects(handle.wait(), e2b.CommandExitError);
});

test("files go up in every encoding and come down in every format", async () => {
  const path = `${await folder()}/a b+é/file`;
  const blob = () => new Blob([randomBytes(150_000)]);
  const ways = [
    [(data) => data, {}, "bytes"],
    [(data) => data.stream(), {}, "stream"],
    [(data) => data, { useOctetStream: true }, "blob"],
    [(data) => data, { gzip: true }, "bytes"],
  ];
  for (const [wrap, options, format] of ways) {
    const data = blob();
    assert.equal((await box.files.write(path, wrap(data), options)).path, path);
    const read = await box.files.read(path, { format, gzip: options.gzip });
    assert.equal(sha256(await new Response(read).bytes()), sha256(await data.bytes()));
  }
  await box.files.write(path, "");
  assert.equal(await box.files.read(path), "");
});

test("files are described, listed, moved and removed", async () => {
  const root = await folder();
  const paths = [`${root}/a "quoted" 日本`, `${root}/sub/b`];
  const files = paths.map((path) => ({ path, data: "12345" }));
  const written = await box.files.writeFiles(files, { metadata: { author: "ada" } });
  assert.deepEqual(written.map(({ path }) => path), paths);

  const info = await box.files.getInfo(paths[0]);
  assert.deepEqual(
    [info.type, info.size, info.permissions, info.owner, info.metadata],
    ["file", 5, "-rw-r--r--", "user", { author: "ada" }],
  );
  assert.equal(await box.files.makeDir(`${root}/sub`), false);
  await box.files.rename(paths[0], `${root}/sub/a`);
  const listed = await box.files.list(root, { depth: 2 });
  assert.deepEqual(listed.map(({ type, name }) => `${type} ${name}`), ["dir sub", "file a", "file b"]);
  await box.files.remove(`${root}/sub`);
  assert.equal(await box.files.exists(paths[1]), false);
  await assert.rejects(box.files.read(paths[1]), e2b.FileNotFoundError);
  await assert.rejects(box.files.list(paths[1]), e2b.FileNotFoundError);
});

test("a watch streams changes", async () => {
  const root = await folder();
  const changes = [];
  const options = { recursive: true, includeEntry: true, ...patient };
  const watch = await box.files.watchDir(root, (change) => changes.push(change), options);
  await box.files.write(`${root}/sub/file`, "x");
  await until(() => changes.some(({ name }) => name === "sub/file"));
  await watch.stop();
  assert.deepEqual([changes[0].type, changes[0].name, changes[0].entry.type], ["create", "sub", "dir"]);
  await assert.rejects(box.files.watchDir(`${root}/missing`, () => {}), e2b.FileNotFoundError);
});

test("signed URLs upload and download with no other credential", async () => {
  const path = `${await folder()}/a b`;
  const body = new FormData();
  body.append("file", new Blob(["signed"]));
  assert.equal((await fetch(await box.uploadUrl(path), { method: "POST", body })).status, 200);
  const url = await box.downloadUrl(path, { useSignatureExpiration: 3600 });
  assert.equal(await (await fetch(url)).text(), "signed");
  assert.match(box.getHost(8080), new RegExp(`^8080-${box.sandboxId}\\.${process.env.E2B_DOMAIN}`));
});

test("git commits, clones and reports", async () => {
  const root = await folder();
  await box.git.init(`${root}/a`, { initialBranch: "main" });
  await box.files.write(`${root}/a/file`, "one");
  await box.git.add(`${root}/a`);
  await box.git.commit(`${root}/a`, "First", { authorName: "Ada", authorEmail: "ada@example.test" });
  await box.git.clone(`${root}/a`, { path: `${root}/b` });
  const status = await box.git.status(`${root}/b`);
  assert.deepEqual([status.currentBranch, status.isClean], ["main", true]);
  assert.equal(await box.files.read(`${root}/b/file`), "one");
});
