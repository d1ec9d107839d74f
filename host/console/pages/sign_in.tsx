import { useEffect, useState } from "preact/hooks";

import { OWN, get, refusal } from "../api/http.ts";
import { leaveForProvider, signInByKey } from "../api/session.ts";
import { messageOf, sentence } from "../lib/format.ts";
import { SLOW_MS, useLoad } from "../lib/load.ts";
import { useStore } from "../lib/store.ts";
import { Notice } from "../ui/basics.tsx";
import { Answers } from "../ui/dialog.tsx";
import { Field } from "../ui/field.tsx";

export function SignIn() {
  const why = useStore(refusal);
  const [isBusy, setBusy] = useState(false);
  const provider = useLoad(
    (signal) => get<{ provider: string | null }>(`${OWN}/sign-in/methods`, signal),
    [],
    SLOW_MS,
  ).data?.provider;

  useEffect(() => void (document.title = "Sign in · Redoubt"), []);

  function attempt(signingIn: Promise<void>) {
    setBusy(true);
    signingIn.catch((error) => (refusal.value = messageOf(error))).finally(() => setBusy(false));
  }

  return (
    <main class="sign-in">
      <form
        class="card"
        aria-busy={isBusy}
        onSubmit={(event) => {
          event.preventDefault();
          attempt(signInByKey(new Answers(event.currentTarget).text("key")));
        }}
      >
        <h1 class="brand">Redoubt</h1>
        {why && <Notice tone="bad">{sentence(why)}</Notice>}
        {provider && (
          <button type="button" class="primary" onClick={() => attempt(leaveForProvider())}>
            Continue with {provider}
          </button>
        )}
        <Field
          name="key"
          label="API key"
          type="password"
          placeholder="e2b_…"
          hint="The first is shown on the appliance's own screen, at its first boot."
          required
          autofocus
        />
        <button class={provider ? "" : "primary"}>Sign in</button>
      </form>
    </main>
  );
}
