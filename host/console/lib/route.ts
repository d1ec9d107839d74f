// Where the user is. It is kept after the `#`, so the appliance serves one page and sees no path.
import { Store } from "./store.ts";

function read(): string[] {
  try {
    return location.hash.replace(/^#\/?/, "").split("/").filter(Boolean).map(decodeURIComponent);
  } catch {
    return ["malformed"];
  }
}

export const route = new Store(read());
addEventListener("hashchange", () => (route.value = read()));

export const link = (...parts: string[]) => `#/${parts.map(encodeURIComponent).join("/")}`;

export function go(...parts: string[]): void {
  location.hash = link(...parts);
}
