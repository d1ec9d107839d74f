// Data that a page shows, and keeps fresh for as long as it is on the screen.
import { useEffect, useRef, useState } from "preact/hooks";

import { isPassing, reachable, send } from "../api/http.ts";
import { messageOf } from "./format.ts";

export const LIVE_MS = 2000;
export const SLOW_MS = 10_000;
const RETRY_MS = 3000;
/** A costly list is asked for less often, so that it takes at most this share of the time. */
const SHARE_OF_TIME = 0.2;

export interface Loaded<T> {
  data?: T;
  error?: string;
  reload: () => void;
}

/** `load` gets its last result, so that it can ask only for what is new. */
export function useLoad<T>(
  load: (signal: AbortSignal, last: T | undefined) => Promise<T>,
  inputs: unknown[],
  everyMs?: number,
): Loaded<T> {
  const key = JSON.stringify(inputs);
  const [state, setState] = useState<{ key: string; data?: T; error?: string }>({ key });
  const reload = useRef(() => {});

  useEffect(() => {
    let data: T | undefined;
    let timer: number | undefined;
    let asking = new AbortController();
    let isDue = false;

    const later = (delayMs: number) => {
      timer = setTimeout(() => (document.hidden ? (isDue = true) : void ask()), delayMs);
    };
    async function ask() {
      const began = performance.now();
      clearTimeout(timer);
      asking.abort();
      const { signal } = (asking = new AbortController());
      isDue = false;
      try {
        const fresh = await load(signal, data);
        if (signal.aborted) return;
        setState({ key, data: (data = fresh) });
        const tookMs = Math.min(performance.now() - began, SLOW_MS / 2);
        if (everyMs) later(Math.max(everyMs, tookMs / SHARE_OF_TIME));
      } catch (error) {
        if (signal.aborted) return;
        // What is on the screen outlasts a lost connection, but not a refusal.
        if (!isPassing(error)) data = undefined;
        const isExplained = data !== undefined && !reachable.value;
        setState({ key, data, error: isExplained ? undefined : messageOf(error) });
        if (everyMs || !reachable.value) later(RETRY_MS);
      }
    }
    const catchUp = () => isDue && void ask();

    reload.current = () => void ask();
    document.addEventListener("visibilitychange", catchUp);
    void ask();
    return () => {
      reload.current = () => {};
      document.removeEventListener("visibilitychange", catchUp);
      clearTimeout(timer);
      asking.abort();
    };
  }, [key, everyMs]);

  return { ...(state.key === key && state), reload: () => reload.current() };
}

const libraries = new Map<() => Promise<unknown>, unknown>();

/** A browser never repeats an import that has failed, so it waits until the appliance answers. */
export function useLibrary<T>(load: () => Promise<T>): Loaded<T> {
  return useLoad(async (signal) => {
    if (!libraries.has(load)) {
      await send("HEAD", location.pathname, { signal });
      const library = await load().catch(() => {
        throw new Error("a part of the console did not load, or has been updated: reload the page");
      });
      libraries.set(load, library);
    }
    return libraries.get(load) as T;
  }, []);
}
