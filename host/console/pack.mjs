// Bundles the console and writes the pack of host/api/console.h to the path that it is given.
import { readFileSync, writeFileSync } from "node:fs";
import { basename, extname } from "node:path";
import { fileURLToPath } from "node:url";
import { gzipSync } from "node:zlib";

import { build } from "esbuild";

const TYPES = {
  ".css": "text/css; charset=utf-8",
  ".html": "text/html; charset=utf-8",
  ".js": "text/javascript; charset=utf-8",
  ".svg": "image/svg+xml",
};
const here = fileURLToPath(new URL(".", import.meta.url));

async function bundle(entryPoints, options) {
  const { outputFiles } = await build({
    absWorkingDir: here,
    entryPoints,
    entryNames: "[name]-[hash]",
    outdir: "out",
    write: false,
    bundle: true,
    minify: true,
    target: "es2022",
    loader: { ".svg": "copy" },
    assetNames: "[name]-[hash]",
    // A hash covers the paths of what it was made from, and must not depend on where the cache is.
    preserveSymlinks: true,
    ...options,
  });
  return outputFiles.map(({ path, contents }) => [basename(path), contents]);
}

/** In a page, `{main.js}` stands for the name that the file has with its hash. */
function page(name, assets) {
  const hashed = (_, stem, type) =>
    assets.find(([path]) => path.startsWith(`${stem}-`) && path.endsWith(type))[0];
  const text = readFileSync(`${here}/${name}`, "utf8").replace(/\{(\w+)(\.\w+)\}/g, hashed);
  return [name, Buffer.from(text)];
}

function counted(bytes) {
  const length = Buffer.alloc(4);
  length.writeUInt32LE(bytes.length);
  return [length, bytes];
}

function record([path, content]) {
  const text = (value) => [...counted(Buffer.from(value)), Buffer.of(0)];
  return [
    ...text(path),
    ...text(TYPES[extname(path)]),
    ...counted(content),
    ...counted(gzipSync(content, { level: 9 })),
  ];
}

const assets = [
  ...(await bundle(["main.tsx", "icon.svg"], { format: "esm", splitting: true })),
  ...(await bundle(["frame.ts"], { format: "iife" })),
];
const files = [page("index.html", assets), page("frame.html", assets), ...assets];
writeFileSync(process.argv[2], Buffer.concat(files.flatMap(record)));
