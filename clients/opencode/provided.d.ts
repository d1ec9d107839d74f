/** What tui.ts uses of the modules that OpenCode provides to plugins. */

declare module "solid-js" {
  export function createSignal<Value>(first: Value): [() => Value, (next: Value) => void];
}

declare module "@opentui/solid" {
  export function createElement(tag: string): object;
  export function setProp(element: object, name: string, value: unknown): void;
  export function insert(parent: object, content: () => string): void;
}
