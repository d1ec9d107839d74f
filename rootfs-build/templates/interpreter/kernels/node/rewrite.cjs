// Turns a cell, which may be written as a module, into a script.

const { spawnSync } = require("node:child_process");
const acorn = require("acorn");

const HELPERS = "__redoubt";
const SYNTAX = {
  ecmaVersion: "latest",
  allowAwaitOutsideFunction: true,
  allowImportExportEverywhere: true,
  checkPrivateFields: false,
};

// Types are removed, and not checked. An import that this cell does not use is for a later one.
function fromTypeScript(code) {
  const options = { compilerOptions: { verbatimModuleSyntax: true } };
  const { error, status, stdout, stderr } = spawnSync(
    "/usr/bin/esbuild",
    [
      "--loader=ts",
      "--log-level=error",
      "--sourcefile=cell.ts",
      `--target=node${process.versions.node}`,
      `--tsconfig-raw=${JSON.stringify(options)}`,
    ],
    { input: code, encoding: "utf8", maxBuffer: Infinity },
  );
  if (error) throw error;
  if (status !== 0) throw new SyntaxError(stderr.trim());
  return stdout;
}

function importStatement({ source, specifiers, attributes = [] }) {
  const pairs = attributes.map(({ key, value }) => `${key.raw ?? key.name}: ${value.raw}`);
  const loaded = `await ${HELPERS}.import(${source.raw}, { with: { ${pairs} } })`;
  const bindings = specifiers.map(({ type, imported, local }) => {
    if (type === "ImportNamespaceSpecifier") return `${local.name} = ${loaded}`;
    return `{ ${imported?.raw ?? imported?.name ?? "default"}: ${local.name} } = ${loaded}`;
  });
  return bindings.length ? `const ${bindings};` : `void (${loaded});`;
}

// Yields [start, end, replacement].
function* edits(node, isInFunction) {
  const { type, start, end, declaration } = node;
  if (type === "ImportDeclaration") {
    yield [start, end, importStatement(node)];
    return;
  }
  if (type === "ImportExpression") yield [start, start + "import".length, `${HELPERS}.import`];
  if (/^Export(Named|Default|All)/.test(type)) yield [start, declaration?.start ?? end, ";"];
  const isStoppable = type === "AwaitExpression" && !isInFunction;
  if (isStoppable) yield [start, start + "await".length, `await ${HELPERS}.stoppable(`];
  if (type.startsWith("Export") && !declaration) return;
  const children = Object.values(node)
    .flat()
    .filter((child) => typeof child?.type === "string");
  for (const child of children) yield* edits(child, isInFunction || type.includes("Function"));
  if (isStoppable) yield [end, end, ")"];
}

function parse(code) {
  try {
    return acorn.parse(code, SYNTAX);
  } catch {
    return null; // V8 has the last word on syntax
  }
}

// At a prompt, { a: 1 } is an object and not a block.
function toScript(cell) {
  const isObject = /^\s*\{/.test(cell) && /\}\s*$/.test(cell) && parse(`(${cell})`);
  const code = isObject ? `(${cell})` : cell;
  const tree = parse(code);
  let script = "";
  let copied = 0;
  for (const [start, end, text] of tree ? [...edits(tree)].sort((a, b) => a[0] - b[0]) : []) {
    script += code.slice(copied, start) + text;
    copied = end;
  }
  return script + code.slice(copied);
}

module.exports = { HELPERS, fromTypeScript, toScript };
