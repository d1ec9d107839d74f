// The editor. It is large, so it is loaded when it is first shown.
import { defaultKeymap, history, historyKeymap, indentWithTab } from "@codemirror/commands";
import { javascript } from "@codemirror/lang-javascript";
import { json } from "@codemirror/lang-json";
import { python } from "@codemirror/lang-python";
import {
  HighlightStyle,
  StreamLanguage,
  bracketMatching,
  indentOnInput,
  syntaxHighlighting,
} from "@codemirror/language";
import { c } from "@codemirror/legacy-modes/mode/clike";
import { go } from "@codemirror/legacy-modes/mode/go";
import { shell } from "@codemirror/legacy-modes/mode/shell";
import { toml } from "@codemirror/legacy-modes/mode/toml";
import { html } from "@codemirror/legacy-modes/mode/xml";
import { yaml } from "@codemirror/legacy-modes/mode/yaml";
import { searchKeymap } from "@codemirror/search";
import { EditorState, type Extension } from "@codemirror/state";
import { EditorView, highlightSpecialChars, keymap, lineNumbers } from "@codemirror/view";
import { tags } from "@lezer/highlight";

import { nonce } from "../lib/theme.ts";

export interface Editing {
  label: string;
  text: string;
  /** A file's extension, or an interpreter's language. */
  language: string;
  /** By key, as CodeMirror names them. */
  commands: Record<string, () => void>;
  onChange: (text: string) => void;
}

const LANGUAGES: [RegExp, () => Extension][] = [
  [/^(py|python)$/, python],
  [/^([cm]?jsx?|javascript)$/, () => javascript({ jsx: true })],
  [/^([cm]?tsx?|typescript)$/, () => javascript({ jsx: true, typescript: true })],
  [/^json$/, json],
  [/^(sh|bash|bashrc|profile)$/, () => StreamLanguage.define(shell)],
  [/^[ch]$/, () => StreamLanguage.define(c)],
  [/^go$/, () => StreamLanguage.define(go)],
  [/^toml$/, () => StreamLanguage.define(toml)],
  [/^(html|svg|xml)$/, () => StreamLanguage.define(html)],
  [/^ya?ml$/, () => StreamLanguage.define(yaml)],
];

const HIGHLIGHTS = HighlightStyle.define([
  { tag: [tags.keyword, tags.tagName], color: "var(--accent)" },
  { tag: [tags.string, tags.regexp], color: "var(--good)" },
  { tag: [tags.number, tags.atom, tags.bool, tags.null], color: "var(--warning)" },
  { tag: [tags.comment, tags.meta], color: "var(--muted)", fontStyle: "italic" },
]);

export function openEditor(parent: Element, editing: Editing): EditorView {
  const commands = Object.entries(editing.commands).map(([key, command]) => ({
    key,
    run: () => (command(), true),
  }));
  // A file keeps its line ends. If they are mixed, each carriage return is shown and kept.
  const isDos = editing.text.includes("\r\n") && !/(?<!\r)\n/.test(editing.text);
  const separator = isDos ? "\r\n" : "\n";
  return new EditorView({
    parent,
    doc: editing.text,
    extensions: [
      EditorView.cspNonce.of(nonce),
      EditorView.contentAttributes.of({ "aria-label": editing.label }),
      EditorView.clipboardInputFilter.of((text) => text.replace(/\r?\n/g, separator)),
      EditorState.lineSeparator.of(separator),
      keymap.of([...commands, ...defaultKeymap, ...historyKeymap, ...searchKeymap, indentWithTab]),
      [lineNumbers(), highlightSpecialChars(), history(), indentOnInput(), bracketMatching()],
      syntaxHighlighting(HIGHLIGHTS),
      LANGUAGES.find(([names]) => names.test(editing.language))?.[1]() ?? [],
      EditorView.updateListener.of(({ docChanged, state }) => {
        if (docChanged) editing.onChange(state.sliceDoc());
      }),
    ],
  });
}
