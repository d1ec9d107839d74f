// A shell in a sandbox, on a screen. It outlasts a lost connection and a reload, since it is found
// by a tag that this tab remembers. The terminal's library is large, so this is loaded on demand.
import { FitAddon } from "@xterm/addon-fit";
import { Terminal } from "@xterm/xterm";

import { checkRunning, fromBase64, rpc, toBase64, watch } from "../../api/guest.ts";
import { hasStatus, isPassing, reachable } from "../../api/http.ts";
import type { Sandbox } from "../../api/types.ts";
import { messageOf, sentence } from "../../lib/format.ts";
import { nonce } from "../../lib/theme.ts";

const RETRY_MS = 1500;
const INPUT_MAX = 32 * 1024;
const ESCAPE = "\x1b";
const PASTE = "\x1b[200~";
/** Leaves the other screen, stops reporting the mouse, and undoes all other modes. */
const SOFT_RESET = "\x1b[?1047l\x1b[?1000l\x1b[!p";
const SHELL = {
  cmd: "/bin/sh",
  args: ["-c", 'exec "$(command -v bash || echo sh)" -i -l'],
  envs: { TERM: "xterm-256color", LANG: "C.UTF-8" },
};

export interface ShellState {
  phase: "connecting" | "connected" | "reconnecting" | "ended";
  note?: string;
}

/** The library makes its style sheets as it opens, and has no option for their nonce. */
function openWithNonce(screen: Terminal, holder: HTMLElement): void {
  const create = document.createElement.bind(document);
  document.createElement = (tag: string) =>
    Object.assign(create(tag), tag === "style" && { nonce });
  try {
    screen.open(holder);
  } finally {
    Reflect.deleteProperty(document, "createElement");
  }
}

export class Shell {
  readonly #sandbox: Sandbox;
  readonly #kept: string;
  readonly #report: (state: ShellState) => void;
  readonly #release: () => void;
  #isClosed = false;
  readonly #screen = new Terminal({
    fontFamily: "ui-monospace, Menlo, Consolas, 'DejaVu Sans Mono', monospace",
    fontSize: 13,
    scrollback: 10_000,
    theme: { background: "#0d1117", foreground: "#e2e7ee" },
    // A guest does not get to offer links.
    linkHandler: { activate: () => {} },
  });
  #stream = new AbortController();
  /** While it is connected. */
  #process?: { pid: number };
  #unsent: number[] = [];
  #isSending = false;

  constructor(
    holder: HTMLElement,
    sandbox: Sandbox,
    report: (state: ShellState) => void,
    leave: () => void,
  ) {
    const fit = new FitAddon();
    const sizes = new ResizeObserver(() => holder.clientWidth && fit.fit());

    this.#sandbox = sandbox;
    this.#kept = `redoubt.shell.${sandbox.sandboxID}`;
    this.#report = report;
    this.#screen.loadAddon(fit);
    openWithNonce(this.#screen, holder);
    fit.fit();
    sizes.observe(holder);
    // A connection can die without its stream ever ending.
    const unsubscribe = reachable.subscribe(() => reachable.value || this.#stream.abort());
    this.#release = () => (unsubscribe(), sizes.disconnect());
    this.#screen.onData((text) => {
      // A guest can ask the terminal for replies faster than they can be sent.
      const mayBeReply = text.startsWith(ESCAPE) && !text.startsWith(PASTE);
      if (mayBeReply && this.#unsent.length > INPUT_MAX) return;
      void this.#type(new TextEncoder().encode(text));
    });
    this.#screen.onBinary(
      (text) => void this.#type(Array.from(text, (each) => each.charCodeAt(0))),
    );
    this.#screen.onResize(({ cols, rows }) => void this.#resize(cols, rows));
    this.#screen.attachCustomKeyEventHandler((event) => {
      if (event.key !== "F6" || !event.shiftKey) return true;
      event.preventDefault();
      leave();
      return false;
    });
    this.#screen.focus();
    void this.#serve();
  }

  close(): void {
    this.#isClosed = true;
    this.#stream.abort();
    this.#release();
    this.#screen.dispose();
  }

  /** A call that fails ends the stream too, so that the user sees that it was not carried out. */
  async #tell(method: string, request: object): Promise<void> {
    if (!this.#process) return;
    const stream = this.#stream;
    const json = { process: this.#process, ...request };
    try {
      await rpc(this.#sandbox, `/process.Process/${method}`, json, stream.signal);
    } catch (error) {
      // The stream itself is about to say how the shell ended.
      if (!hasStatus(error, 404)) stream.abort();
    }
  }

  #resize = (cols: number, rows: number) => this.#tell("Update", { pty: { size: { cols, rows } } });

  /** One call at a time keeps the order. What is typed with no connection is never sent late. */
  async #type(bytes: Iterable<number>): Promise<void> {
    if (!this.#process) return;
    for (const byte of bytes) this.#unsent.push(byte);
    if (this.#isSending) return;
    for (this.#isSending = true; this.#unsent.length;) {
      const pty = toBase64(Uint8Array.from(this.#unsent.splice(0, INPUT_MAX)));
      await this.#tell("SendInput", { input: { pty } });
    }
    this.#isSending = false;
  }

  /** Gives how the shell ended. */
  async #follow(signal: AbortSignal): Promise<string> {
    const known = sessionStorage.getItem(this.#kept);
    const tag = known ?? `console-${crypto.randomUUID().slice(0, 8)}`;
    const { cols, rows } = this.#screen;
    const events = known
      ? watch(this.#sandbox, "Connect", { process: { tag } }, signal)
      : watch(
          this.#sandbox,
          "Start",
          { process: SHELL, pty: { size: { cols, rows } }, tag },
          signal,
        );

    sessionStorage.setItem(this.#kept, tag);
    for await (const { start, data, end } of events) {
      if (end) return `The shell has ended: ${end.status}.`;
      // Reading waits for the screen, which holds back a guest that writes too fast.
      if (data?.pty)
        await new Promise<void>((shown) => this.#screen.write(fromBase64(data.pty!), shown));
      if (!start) continue;
      this.#process = { pid: start.pid };
      this.#report({
        phase: "connected",
        note: known ? "Attached again. What it printed meanwhile is not shown." : undefined,
      });
      // A change of size has a program draw itself again.
      if (known)
        void this.#resize(cols - 1, rows).then(() =>
          this.#resize(this.#screen.cols, this.#screen.rows),
        );
    }
    return "The shell has ended.";
  }

  async #serve(): Promise<void> {
    let note: string | undefined;
    while (note === undefined) {
      if (this.#isClosed) return;
      const { signal } = (this.#stream = new AbortController());
      let isRunning = false;
      try {
        await checkRunning(this.#sandbox, signal);
        isRunning = true;
        note = await this.#follow(signal);
      } catch (error) {
        if (this.#isClosed) return;
        // The shell is there for the user who signs in again.
        if (!isRunning && hasStatus(error, 401)) return;
        if (isRunning && hasStatus(error, 404)) {
          // It was killed, or the sandbox was rolled back to before it began.
          sessionStorage.removeItem(this.#kept);
          this.#screen.write(`${SOFT_RESET}\r\n(That shell is gone. This is a new one.)\r\n`);
        } else if (!isPassing(error) && !signal.aborted) {
          note = sentence(messageOf(error));
        }
        this.#report({ phase: "reconnecting" });
      }
      this.#process = undefined;
      this.#unsent = [];
      if (note === undefined) await new Promise((later) => setTimeout(later, RETRY_MS));
    }
    sessionStorage.removeItem(this.#kept);
    this.#report({ phase: "ended", note });
  }
}
