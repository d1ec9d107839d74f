// Signing in and out.
import { messageOf } from "../lib/format.ts";
import { Store } from "../lib/store.ts";
import { OWN, PROOF_HEADER, PROOF_KEPT, call, get, hasStatus, proof, refusal } from "./http.ts";
import { ROLES, type Role } from "./types.ts";

export interface Session {
  name: string;
  team: string;
  role: Role;
  expiresAt: string;
  method: "key" | "provider";
  teams: { team: string; role: Role }[];
}

const SIGN_IN = `${OWN}/sign-in`;
const ATTEMPT_KEPT = "redoubt.attempt";

export const session = new Store<Session | null>(null);

export const may = (role: Role) =>
  session.value !== null && ROLES.indexOf(session.value.role) >= ROLES.indexOf(role);

refusal.subscribe(() => {
  if (refusal.value) session.value = null;
});

function begin({ proof: given, ...begun }: Session & { proof: string }): void {
  proof.set(given);
  refusal.value = "";
  session.value = begun;
}

export async function signInByKey(key: string): Promise<void> {
  begin(await call("POST", SIGN_IN, { json: { key } }));
}

export async function leaveForProvider(): Promise<void> {
  const begun = await call<{ url: string; proof: string }>("POST", `${SIGN_IN}/begin`, {
    json: {},
  });
  sessionStorage.setItem(ATTEMPT_KEPT, JSON.stringify({ proof: begun.proof, at: location.hash }));
  location.assign(begun.url);
}

async function returnFromProvider(): Promise<void> {
  const answer = new URLSearchParams(location.search);
  const kept = sessionStorage.getItem(ATTEMPT_KEPT);
  const attempt = kept ? (JSON.parse(kept) as { proof: string; at: string }) : undefined;
  sessionStorage.removeItem(ATTEMPT_KEPT);
  history.replaceState(null, "", location.pathname);
  if (!attempt) throw new Error("that sign-in was not begun in this tab");
  if (attempt.at) location.replace(attempt.at);
  if (answer.has("error")) {
    const cause = answer.get("error_description") ?? answer.get("error");
    throw new Error(`the provider refused: ${cause}`);
  }
  const json = Object.fromEntries(
    [...answer].filter(([name]) => ["code", "state", "iss"].includes(name)),
  );
  begin(
    await call("POST", `${SIGN_IN}/finish`, { json, headers: { [PROOF_HEADER]: attempt.proof } }),
  );
}

/** Takes up the sign-in that this browser has, if it has one. */
export async function resume(signal?: AbortSignal): Promise<void> {
  if (new URLSearchParams(location.search).has("state")) {
    await returnFromProvider().catch((error) => (refusal.value = messageOf(error)));
  } else if (!proof.get()) {
    session.value = null;
  } else {
    const tried = proof.get();
    try {
      const before = session.value;
      const found = await get<Session>(SIGN_IN, signal);
      // It is older than a sign-out or a change of team that was made meanwhile.
      if (session.value !== before) return;
      refusal.value = "";
      if (JSON.stringify(found) !== JSON.stringify(session.value)) session.value = found;
    } catch (error) {
      if (!hasStatus(error, 401)) throw error;
      if (proof.get() === tried) proof.clear();
    }
  }
}

// Another tab has signed in or out.
addEventListener("storage", ({ key }) => key === PROOF_KEPT && void resume().catch(() => {}));

export async function switchTeam(team: string): Promise<void> {
  session.value = await call("PATCH", SIGN_IN, { json: { team } });
}

export async function signOut(): Promise<void> {
  await call("DELETE", SIGN_IN);
  proof.clear();
  session.value = null;
}
