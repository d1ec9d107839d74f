// One question at a time, in a modal form. It stays open, with what was typed, if the answer fails.
import type { ComponentChildren } from "preact";
import { useEffect, useId, useLayoutEffect, useRef, useState } from "preact/hooks";

import { ApiError, CANCELLED, type Progress, hasStatus } from "../api/http.ts";
import { messageOf, sentence } from "../lib/format.ts";
import { Store, useStore } from "../lib/store.ts";
import { tellFailure } from "./action.tsx";
import { Notice } from "./basics.tsx";

/** What was typed in a form's fields. */
export class Answers {
  readonly #data: FormData;

  constructor(form: HTMLFormElement) {
    this.#data = new FormData(form);
  }

  exact = (name: string) => (this.#data.get(name) as string | null) ?? "";
  text = (name: string) => this.exact(name).trim();
  /** Nothing, if it was left empty. */
  given = (name: string) => this.text(name) || undefined;
  number = (name: string) => (this.text(name) ? Number(this.text(name)) : undefined);
  /** Of the fields that share a name. */
  all = (name: string) => this.#data.getAll(name) as string[];
  isOn = (name: string) => this.#data.has(name);
  files = (name: string) => (this.#data.getAll(name) as File[]).filter((file) => file.name);
}

interface Question {
  title: string;
  body: ComponentChildren;
  /** The button's word. With none, the dialog only informs. */
  verb?: string;
  isDangerous?: boolean;
  run?: (answers: Answers, progress: Progress) => unknown;
}

const asked = new Store<(Question & { close: (isDone: boolean) => void }) | null>(null);

/** Settles once the dialog has closed, with whether it was carried out. */
export function ask(question: Question): Promise<boolean> {
  asked.value?.close(false);
  return new Promise((resolve) => {
    const open = {
      ...question,
      close(isDone: boolean) {
        if (asked.value === open) asked.value = null;
        resolve(isDone);
      },
    };
    asked.value = open;
  });
}

export const confirm = (title: string, consequence: string, verb: string, run?: () => unknown) =>
  ask({ title, body: <p>{consequence}</p>, verb, isDangerous: true, run });

function Dialog({ question }: { question: NonNullable<typeof asked.value> }) {
  const dialog = useRef<HTMLDialogElement>(null);
  const [work] = useState(() => new AbortController());
  const [state, setState] = useState<{ isBusy?: boolean; share?: number; error?: string }>({});
  const titleId = useId();

  useLayoutEffect(() => {
    const opener = document.activeElement as HTMLElement | null;
    dialog.current?.showModal();
    return () => {
      work.abort();
      queueMicrotask(() => opener?.focus());
    };
  }, []);

  async function submit(form: HTMLFormElement) {
    const report = (share: number) => setState({ isBusy: true, share });
    if (state.isBusy) return;
    setState({ isBusy: true });
    try {
      await question.run?.(new Answers(form), { signal: work.signal, report });
      question.close(true);
    } catch (error) {
      // Closing the dialog stops an upload, but not a request that has been made.
      if (!work.signal.aborted) setState({ error: messageOf(error) });
      else if (error instanceof ApiError && !hasStatus(error, 0, CANCELLED)) tellFailure(error);
    }
  }

  return (
    <dialog ref={dialog} aria-labelledby={titleId} onClose={() => question.close(false)}>
      <form
        onSubmit={(event) => {
          event.preventDefault();
          void submit(event.currentTarget);
        }}
      >
        <h2 id={titleId}>{question.title}</h2>
        {question.body}
        {state.share !== undefined && (
          <progress aria-label="Upload" value={state.share < 1 ? state.share : undefined} />
        )}
        {state.error && <Notice tone="bad">{sentence(state.error)}</Notice>}
        <div class="actions">
          <button type="button" onClick={() => question.close(false)}>
            {question.verb ? "Cancel" : "Close"}
          </button>
          {question.verb && (
            <button
              class={question.isDangerous ? "primary danger" : "primary"}
              aria-busy={!!state.isBusy}
            >
              {question.verb}
            </button>
          )}
        </div>
      </form>
    </dialog>
  );
}

export function Dialogs() {
  const question = useStore(asked);
  useEffect(() => () => asked.value?.close(false), []);
  return question && <Dialog key={question} question={question} />;
}
