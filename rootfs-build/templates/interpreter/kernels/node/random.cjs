// Node's two generators keep their state in memory, which every clone of a snapshot shares.

const { randomFillSync } = require("node:crypto");
const path = require("node:path");

const pool = new Uint32Array(2048);
let used = pool.length;

// V8's own cannot be seeded again.
function random() {
  if (used === pool.length) {
    randomFillSync(pool);
    used = 0;
  }
  return ((pool[used++] >>> 5) * 2 ** 26 + (pool[used++] >>> 6)) / 2 ** 53;
}

exports.install = () => {
  Math.random = random;
};

exports.reseed = () => {
  process.dlopen({ exports: {} }, path.join(__dirname, "reseed.node"));
  used = pool.length;
};
