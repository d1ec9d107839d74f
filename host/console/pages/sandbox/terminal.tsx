import "@xterm/xterm/css/xterm.css";
import { useEffect, useRef, useState } from "preact/hooks";

import type { Sandbox } from "../../api/types.ts";
import { useLibrary } from "../../lib/load.ts";
import { Badge, Show } from "../../ui/basics.tsx";
import type { Shell, ShellState } from "./shell.ts";

const TONES = {
  connecting: "plain",
  connected: "good",
  reconnecting: "warning",
  ended: "bad",
} as const;

const loadShell = () => import("./shell.ts");

function Screen({ sandbox, library }: { sandbox: Sandbox; library: { Shell: typeof Shell } }) {
  const holder = useRef<HTMLDivElement>(null);
  const bar = useRef<HTMLDivElement>(null);
  const [{ phase, note }, setState] = useState<ShellState>({ phase: "connecting" });
  const [shells, setShells] = useState(1);

  useEffect(() => {
    const shell = new library.Shell(holder.current!, sandbox, setState, () => bar.current?.focus());
    setState({ phase: "connecting" });
    return () => shell.close();
  }, [shells]);

  return (
    <>
      <div class="toolbar" ref={bar} tabIndex={-1} role="status" aria-label="Terminal's state">
        <Badge tone={TONES[phase]}>{phase}</Badge>
        <small>{note ?? "Shift+F6 leaves the terminal."}</small>
        {phase === "ended" && <button onClick={() => setShells(shells + 1)}>New shell</button>}
      </div>
      <div class="terminal-frame">
        <div ref={holder} />
      </div>
    </>
  );
}

export function Terminal({ sandbox }: { sandbox: Sandbox }) {
  const loaded = useLibrary(loadShell);
  return <Show of={loaded}>{(library) => <Screen sandbox={sandbox} library={library} />}</Show>;
}
