// Numbers and times as people read them.

export const MIB = 1024 * 1024;

export const count = (value: number) =>
  value.toLocaleString("en", { maximumFractionDigits: Math.abs(value) < 10 ? 1 : 0 });

export const counted = (value: number, one: string, many = `${one}s`) =>
  `${count(value)} ${value === 1 ? one : many}`;

export function bytes(value: number): string {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(value, 1)) / 10));
  return `${count(value / 1024 ** power)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

export const mebibytes = (value: number) => bytes(value * MIB);
export const percent = (value: number) => `${count(value)}%`;

export function duration(seconds: number): string {
  if (seconds < 60) return `${Math.round(seconds)} s`;
  if (seconds < 90 * 60) return `${Math.round(seconds / 60)} min`;
  if (seconds < 48 * 3600) return `${count(seconds / 3600)} h`;
  return `${count(seconds / 86400)} days`;
}

export const messageOf = (error: unknown) =>
  error instanceof Error ? error.message : String(error);

/** A message of the API's begins in lower case and has no full stop. */
export const sentence = (text: string) =>
  `${text.charAt(0).toUpperCase()}${text.slice(1)}${/[.?]$/.test(text) ? "" : "."}`;

/** Shows what would otherwise hide a name's parts or change their order. */
export const visible = (name: string) =>
  name.replace(/[\p{Cc}\p{Bidi_Control}]/gu, (each) => `\\u{${each.charCodeAt(0).toString(16)}}`);

export const wordsOf = (text: string) => text.split(/[\s,]+/).filter(Boolean);
export const linesOf = (text: string) => text.split("\n").filter((line) => line.trim());
