// The two places that hold files, sandboxes and volumes, behind one interface.
import { ENVD_PORT, routed, rpc, toBase64 } from "./guest.ts";
import { type Progress, blobOf, call, path, send, upload, withQuery } from "./http.ts";
import type { Sandbox } from "./types.ts";

export interface Entry {
  name: string;
  isFolder: boolean;
  size: number;
  modified?: string;
  target?: string;
}

export interface Files {
  /** Tells it from any other. */
  id: string;
  list(folder: string, signal: AbortSignal): Promise<Entry[]>;
  read(file: string, signal?: AbortSignal): Promise<Response>;
  write(file: string, content: Blob, progress?: Progress): Promise<unknown>;
  makeFolder(folder: string): Promise<unknown>;
  remove(entry: string): Promise<unknown>;
  /** A URL from which the browser can save it. */
  link(file: string): Promise<string>;
}

const LINK_LASTS_S = 300;
const HELD_MAX = 2048 * 2 ** 20;

interface GuestEntry {
  name: string;
  type: string;
  size?: string;
  modifiedTime?: string;
  symlinkTarget?: string;
}

/** `now` gives the appliance's time, which need not be the browser's. */
export function sandboxFiles(sandbox: Sandbox, now: () => number): Files {
  const ask = <T>(name: string, json: object, signal?: AbortSignal) =>
    rpc<T>(sandbox, `/filesystem.Filesystem/${name}`, json, signal);
  const at = (file: string, signal?: AbortSignal) =>
    routed(sandbox, ENVD_PORT, { query: { path: file }, signal });

  return {
    id: sandbox.sandboxID,
    async list(folder, signal) {
      const listed = await ask<{ entries?: GuestEntry[] }>("ListDir", { path: folder }, signal);
      return (listed.entries ?? []).map((entry) => ({
        name: entry.name,
        isFolder: entry.type === "FILE_TYPE_DIRECTORY",
        size: Number(entry.size ?? 0),
        modified: entry.modifiedTime,
        target: entry.symlinkTarget,
      }));
    },
    read: (file, signal) => send("GET", "/files", at(file, signal)),
    write: (file, content, progress) => upload("POST", "/files", content, at(file), progress),
    makeFolder: (folder) => ask("MakeDir", { path: folder }),
    remove: (entry) => ask("Remove", { path: entry }),
    async link(file) {
      const expiry = Math.floor(now() / 1000) + LINK_LASTS_S;
      const signed = [file, "read", "", sandbox.envdAccessToken, expiry].join(":");
      const digest = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(signed));
      const signature = `v1_${toBase64(new Uint8Array(digest)).replace(/=+$/, "")}`;
      return withQuery("/files", { path: file, signature, signature_expiration: expiry });
    },
  };
}

/** Where a sandbox's commands start. */
export async function homeOf(sandbox: Sandbox, signal: AbortSignal): Promise<string> {
  type Found = { entry: { path: string } };
  const found = await rpc<Found>(sandbox, "/filesystem.Filesystem/Stat", { path: "" }, signal);
  return found.entry.path;
}

interface VolumeEntry {
  name: string;
  type: string;
  size: number;
  mtime: string;
  target?: string;
}

export function volumeFiles(id: string, token: string): Files {
  const route = (kind: string) => path`/volumecontent/${id}/${kind}`;
  const at = (entry: string, signal?: AbortSignal) => ({
    query: { path: entry },
    headers: { Authorization: `Bearer ${token}` },
    byToken: true,
    signal,
  });
  const read = (file: string, signal?: AbortSignal) => send("GET", route("file"), at(file, signal));

  return {
    id,
    async list(folder, signal) {
      const entries = await call<VolumeEntry[]>("GET", route("dir"), at(folder, signal));
      return entries.map(({ type, mtime, ...entry }) => ({
        ...entry,
        isFolder: type === "directory",
        modified: mtime,
      }));
    },
    read,
    write: (file, content, progress) => upload("PUT", route("file"), content, at(file), progress),
    makeFolder: (folder) => call("POST", route("dir"), at(folder)),
    remove: (entry) => call("DELETE", route("path"), at(entry)),
    async link(file) {
      // With a type of its own, a blob that is opened would be a page of this origin.
      const content = await blobOf(await read(file), HELD_MAX, "refuse");
      return URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
    },
  };
}
