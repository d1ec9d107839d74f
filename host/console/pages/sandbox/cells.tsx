// Runs cells in a sandbox's code interpreter.
import { useEffect, useRef, useState } from "preact/hooks";

import { routed } from "../../api/guest.ts";
import { hasStatus, linesFrom, send } from "../../api/http.ts";
import type { Sandbox } from "../../api/types.ts";
import { MIB, messageOf, sentence } from "../../lib/format.ts";
import { Choice } from "../../ui/basics.tsx";
import { Editor } from "../../ui/editor.tsx";
import { Markup } from "../../ui/markup.tsx";

const INTERPRETER_PORT = 49999;
const OUTPUT_MAX = 16 * MIB;
const TEXT_MAX = 200_000;
const RESULTS_MAX = 200;
const DRAWN_EVERY_MS = 100;
const RUNS_KEPT = 50;
const LANGUAGES = [
  ["python", "Python"],
  ["javascript", "JavaScript"],
  ["typescript", "TypeScript"],
  ["bash", "Bash"],
] as const;

interface Output {
  kind: "stdout" | "stderr" | "markup" | "png" | "jpeg";
  content: string;
}

interface Run {
  number: number;
  code: string;
  outputs: Output[];
}

/** The line is the guest's, and may hold anything. */
function outputOf(line: string): Output | undefined {
  const message = (JSON.parse(line) ?? {}) as Record<string, unknown>;
  const text = (name: string) => (typeof message[name] === "string" ? message[name] : "");

  if (message.type === "stdout" || message.type === "stderr")
    return { kind: message.type, content: text("text") };
  if (message.type === "error")
    return { kind: "stderr", content: text("traceback") || `${text("name")}: ${text("value")}` };
  if (message.type !== "result") return undefined;
  for (const kind of ["png", "jpeg"] as const) if (text(kind)) return { kind, content: text(kind) };
  const markup = text("svg") || text("html");
  return markup
    ? { kind: "markup", content: markup }
    : { kind: "stdout", content: `${text("text")}\n` };
}

const isText = ({ kind }: Output) => kind.startsWith("std");

/** Between two results, each stream has one block. */
function joined(outputs: Output[], more: Output): Output[] {
  const at = outputs.findLastIndex((each) => !isText(each) || each.kind === more.kind);
  const block = outputs[at];
  if (!block || !isText(block)) return [...outputs, more];
  return outputs.with(at, { ...block, content: block.content + more.content });
}

async function* execute(
  sandbox: Sandbox,
  json: object,
  signal: AbortSignal,
): AsyncGenerator<Output[]> {
  let outputs: Output[] = [];
  let length = 0;
  let results = 0;
  try {
    const reply = await send(
      "POST",
      "/execute",
      routed(sandbox, INTERPRETER_PORT, { json, signal }),
    );
    for await (const line of linesFrom(reply)) {
      const output = outputOf(line);
      if (output && !isText(output)) results++;
      if ((length += line.length) > OUTPUT_MAX || results > RESULTS_MAX) {
        throw new Error("the cell was interrupted: it has more output than the console shows");
      }
      if (output) yield (outputs = joined(outputs, output));
    }
  } catch (error) {
    const hint = hasStatus(error, 502)
      ? " Cells need a sandbox of code-interpreter-v1, or of a template that is built on it."
      : "";
    const content = signal.aborted ? "Interrupted." : sentence(messageOf(error)) + hint;
    yield [...outputs, { kind: "stderr", content }];
  }
}

// eslint-disable-next-line no-control-regex -- a traceback is coloured for a terminal.
const COLOURS = /\x1b\[[0-9;]*m/g;

function Shown({ kind, content }: Output) {
  if (kind === "markup") return <Markup title="Result" markup={content} />;
  if (kind === "png" || kind === "jpeg")
    return <img alt="Plot" src={`data:image/${kind};base64,${content}`} />;
  return (
    <pre class={`output ${kind}`}>
      {content.length > TEXT_MAX && "(Only the end is shown.)\n"}
      {content.slice(-TEXT_MAX).replace(COLOURS, "")}
    </pre>
  );
}

export function Cells({ sandbox }: { sandbox: Sandbox }) {
  const [language, setLanguage] = useState<string>("python");
  const [runs, setRuns] = useState<Run[]>([]);
  const [running, setRunning] = useState<AbortController>();
  const code = useRef("");

  useEffect(() => () => running?.abort(), [running]);

  async function run() {
    if (running) return;
    const work = new AbortController();
    const begun = { number: (runs[0]?.number ?? 0) + 1, code: code.current };
    const earlier = runs.slice(0, RUNS_KEPT - 1);
    let outputs: Output[] = [];
    const draw = () => setRuns([{ ...begun, outputs }, ...earlier]);
    // Lines can come far faster than they can be drawn.
    const timer = setInterval(draw, DRAWN_EVERY_MS);
    setRunning(work);
    draw();
    for await (const latest of execute(sandbox, { code: begun.code, language }, work.signal)) {
      outputs = latest;
    }
    clearInterval(timer);
    draw();
    setRunning(undefined);
  }

  return (
    <div class="cells">
      <div class="toolbar">
        <Choice label="Language" of={LANGUAGES} value={language} onChange={setLanguage} />
        <small>Shift+Enter runs the cell. Escape, then Tab, leaves it.</small>
        <div class="actions">
          <button class="primary" onClick={() => (running ? running.abort() : void run())}>
            {running ? "Interrupt" : "Run"}
          </button>
        </div>
      </div>
      <Editor
        label="Cell"
        text={code.current}
        language={language}
        commands={{ "Shift-Enter": () => void run() }}
        onChange={(text) => (code.current = text)}
      />
      {runs.map(({ number, code, outputs }, at) => (
        <section key={number} class="card" aria-label={`Run ${number}`}>
          <pre class="source">{code}</pre>
          {outputs.map((output, index) => (
            <Shown key={index} {...output} />
          ))}
          {running && at === 0 && <small role="status">Running…</small>}
        </section>
      ))}
    </div>
  );
}
