// The appliance's state, which the frame of every page keeps fresh.
import { messageOf } from "../lib/format.ts";
import { Store } from "../lib/store.ts";
import { OWN, get, hasStatus, lost, node } from "./http.ts";
import type { Status } from "./types.ts";

/** A connection that has died without a word shows only by its silence. */
const SILENCE_MS = 15_000;

export const status = new Store<Status | null>(null);
let aheadMs = 0;

/** The appliance's time. On a network with no time server it can be far from the browser's. */
export const now = () => Date.now() + aheadMs;

export async function refreshStatus(signal: AbortSignal): Promise<void> {
  const patience = AbortSignal.timeout(SILENCE_MS);
  try {
    const fresh = await get<Status>(`${OWN}/status`, AbortSignal.any([signal, patience]));
    aheadMs = Date.parse(fresh.time) - Date.now();
    node.value = fresh.node ? node.value || fresh.node : "";
    status.value = fresh;
  } catch (error) {
    // The other nodes can still be chosen.
    if (node.value && status.value && hasStatus(error, 404, 503, 504))
      return void (status.value = { ...status.value, ready: false, problem: messageOf(error) });
    throw patience.aborted || hasStatus(error, 503, 504) ? lost() : error;
  }
}
