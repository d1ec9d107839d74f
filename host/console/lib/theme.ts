// Light or dark: the system's choice, until the user makes one.
import { Store } from "./store.ts";

const KEPT = "redoubt.theme";
const system = matchMedia("(prefers-color-scheme: dark)");
const choose = () => localStorage.getItem(KEPT) ?? (system.matches ? "dark" : "light");

export const theme = new Store(choose());

const apply = () => (document.documentElement.dataset.theme = theme.value);
apply();
theme.subscribe(apply);
system.addEventListener("change", () => (theme.value = choose()));

export function switchTheme(): void {
  localStorage.setItem(KEPT, theme.value === "dark" ? "light" : "dark");
  theme.value = choose();
}

/** For what is drawn on a canvas, and so cannot use the style sheet's variables. */
export const colour = (name: string) =>
  getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);

/** A style sheet that a library makes needs this to be applied. */
export const nonce = document.querySelector("script")?.nonce ?? "";
