// Buttons that change something, and the messages that say how it went.
import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";

import { may } from "../api/session.ts";
import type { Role } from "../api/types.ts";
import { messageOf, sentence } from "../lib/format.ts";
import { Store, useStore } from "../lib/store.ts";
import { Notice } from "./basics.tsx";

const SHOWN_MS = 6000;
const SHOWN_MAX = 4;

interface Message {
  tone: "good" | "bad";
  text: string;
}

const messages = new Store<Message[]>([]);
const dismiss = (gone: Message) =>
  (messages.value = messages.value.filter((each) => each !== gone));

/** A failure stays until it is dismissed. */
export function tell(text: string, tone: Message["tone"] = "good"): void {
  const message = { tone, text };
  messages.value = [...messages.value, message].slice(-SHOWN_MAX);
  if (tone === "good") setTimeout(() => dismiss(message), SHOWN_MS);
}

export const tellFailure = (error: unknown) => tell(sentence(messageOf(error)), "bad");

export const Messages = () => (
  <div class="messages" aria-live="polite">
    {useStore(messages).map((message) => (
      <Notice key={message} tone={message.tone}>
        <span>{message.text}</span>
        <button aria-label="Dismiss" class="quiet" onClick={() => dismiss(message)}>
          ×
        </button>
      </Notice>
    ))}
  </div>
);

interface Props {
  /** For a lesser role there is no button. The appliance would refuse it in any case. */
  needs?: Role;
  look?: "primary" | "danger" | "quiet";
  label?: string;
  run: () => unknown;
  then?: () => void;
  children: ComponentChildren;
}

export function Action({ needs = "member", look, label, run, then, children }: Props) {
  const [isBusy, setBusy] = useState(false);

  async function press() {
    // It is not disabled, which would lose the keyboard's place.
    if (isBusy) return;
    setBusy(true);
    try {
      await run();
    } catch (error) {
      tellFailure(error);
    }
    setBusy(false);
    then?.();
  }

  return (
    may(needs) && (
      <button
        type="button"
        class={look}
        aria-label={label}
        aria-busy={isBusy}
        onClick={() => void press()}
      >
        {children}
      </button>
    )
  );
}
