/** The two ways in which OpenCode's models edit text: by replacement, and by OpenAI's patches. */

const BOM = "\uFEFF";

export interface Hunk {
  /** Lines to pass on the way to it, such as a function's first. */
  anchors: string[];
  /** Each starts with a blank, + or -. */
  lines: string[];
  atEnd: boolean;
}

export interface FilePatch {
  action: "Add" | "Update" | "Delete";
  path: string;
  moveTo?: string;
  hunks: Hunk[];
}

/** Models write \n, whatever the file has. */
export function replaceText(content: string, old: string, fresh: string, all: boolean): string {
  if (!old) throw new Error("oldString is empty: to make a file, use write.");
  const usesCrlf = content.includes("\r\n") && !(old.includes("\n") && content.includes(old));
  const ended = (text: string) => (usesCrlf ? text.replace(/\r?\n/g, "\r\n") : text);
  const pieces = content.split(ended(old));
  if (pieces.length === 1) throw new Error("oldString is not in the file.");
  if (pieces.length > 2 && !all) {
    throw new Error(`oldString occurs ${pieces.length - 1} times: give more of it, or replaceAll.`);
  }
  return pieces.join(ended(fresh));
}

function addLine(file: FilePatch, line: string): void {
  let hunk = file.hunks.at(-1);
  if (!hunk || (line.startsWith("@@") && hunk.lines.length)) {
    file.hunks.push((hunk = { anchors: [], lines: [], atEnd: false }));
  }
  if (line.startsWith("@@")) hunk.anchors.push(...[line.slice(2).trim()].filter(Boolean));
  else if (line.trim() === "*** End of File") hunk.atEnd = true;
  else if (file.action === "Add" ? line.startsWith("+") : /^([ +-]|$)/.test(line)) {
    hunk.lines.push(line || " ");
  } else if (line) throw new Error(`This line of the patch to ${file.path} has no +: ${line}`);
}

export function parsePatch(patch: string): FilePatch[] {
  const lines = patch.split(/\r?\n/);
  const begin = lines.findIndex((line) => line.trim() === "*** Begin Patch");
  const end = lines.findLastIndex((line) => line.trim() === "*** End Patch");
  if (begin < 0 || end < begin) throw new Error("A patch needs *** Begin Patch and *** End Patch.");
  const files: FilePatch[] = [];
  for (const line of lines.slice(begin + 1, end)) {
    const [, action, path] = /^\*\*\* (Add|Update|Delete) File:\s*(.*\S)/.exec(line) ?? [];
    const moveTo = /^\*\*\* Move to:\s*(.*\S)/.exec(line)?.[1];
    const file = files.at(-1);
    if (path) files.push({ action: action as FilePatch["action"], path, hunks: [] });
    else if (file && moveTo) file.moveTo = moveTo;
    else if (file) addLine(file, line);
    else if (line.trim()) throw new Error(`The patch names no file before: ${line}`);
  }
  if (!files.length) throw new Error("The patch names no file.");
  return files;
}

/** A match with the same indentation wins over one without. */
function locate(lines: string[], wanted: string[], from: number, path: string): number {
  for (const tidy of [(line: string) => line.trimEnd(), (line: string) => line.trim()]) {
    for (let at = from; at + wanted.length <= lines.length; at++) {
      if (wanted.every((line, index) => tidy(line) === tidy(lines[at + index]!))) return at;
    }
  }
  throw new Error(`These lines are not in ${path}:\n${wanted.join("\n")}`);
}

/** Keeps the file's BOM, the ends of its lines, and whether the last has one. */
export function applyHunks(content: string, { path, hunks }: FilePatch): string {
  const bom = content.startsWith(BOM) ? BOM : "";
  const newline = content.includes("\r\n") ? "\r\n" : "\n";
  const isUnended = /[^\n]$/.test(content.slice(bom.length));
  const lines = (content.slice(bom.length) + (isUnended ? newline : "")).match(/[^\n]*\n/g) ?? [];
  let at = 0;
  for (const hunk of hunks) {
    const old = hunk.lines.filter((line) => line[0] !== "+").map((line) => line.slice(1));
    for (const anchor of hunk.anchors) at = locate(lines, [anchor], at, path) + 1;
    if (hunk.anchors.length && old[0]?.trim() === hunk.anchors.at(-1)) at--;
    if (hunk.atEnd || !(old.length || hunk.anchors.length)) {
      at = Math.max(at, lines.length - old.length);
    }
    at = locate(lines, old, at, path);
    for (const line of hunk.lines) {
      if (line[0] === "-") lines.splice(at, 1);
      else if (line[0] === "+") lines.splice(at++, 0, line.slice(1) + newline);
      else at++;
    }
  }
  return bom + (isUnended ? lines.join("").replace(/\r?\n$/, "") : lines.join(""));
}
