// Follows an audit log's chain in the browser, as `redoubt audit verify` does: docs/audit.md has
// the format. Nothing in the log is trusted, not even the key that it names.

export interface Head {
  line: string;
  number: number;
  log: string;
  hash: string;
  key: string;
}

const HEAD = /^(\d+) \S+ redoubt-audit-1 (\w+) ([0-9a-f]{64}) ([0-9a-f]{64}) ([0-9a-f]{128})$/;
const RECORD = /^((\d+) [ -~]* )([0-9a-f]{64})$/;

const encode = (text: string) => new TextEncoder().encode(text);
const fromHex = (text: string) =>
  Uint8Array.from(text.match(/../g) ?? [], (pair) => parseInt(pair, 16));
const toHex = (bytes: ArrayBuffer) =>
  Array.from(new Uint8Array(bytes), (each) => each.toString(16).padStart(2, "0")).join("");

export async function readHead(line: string): Promise<Head> {
  const [, number, log = "", hash = "", key = "", signature = ""] = HEAD.exec(line) ?? [];
  if (!number) throw new Error("it is not a signed head");
  const signer = await crypto.subtle.importKey("raw", fromHex(key), "Ed25519", false, ["verify"]);
  const signed = encode(line.slice(0, -signature.length));
  if (!(await crypto.subtle.verify("Ed25519", signer, fromHex(signature), signed))) {
    throw new Error("the signature of its head is wrong");
  }
  return { line, number: Number(number), log, hash, key };
}

async function extend(chain: Head, line: string): Promise<Head> {
  const [, covered, number, hash = ""] = RECORD.exec(line) ?? [];
  if (!covered) throw new Error("it is neither a record nor a head");
  if (Number(number) !== chain.number + 1) throw new Error(`record ${chain.number + 1} is missing`);
  if (toHex(await crypto.subtle.digest("SHA-256", encode(chain.hash + covered))) !== hash) {
    throw new Error(`record ${number} has been changed`);
  }
  return { ...chain, number: Number(number), hash };
}

function compare(chain: Head, head: Head, whose: string): void {
  if (head.key !== chain.key || head.log !== chain.log) {
    throw new Error(`${whose} is of another log, or another appliance`);
  }
  if (head.number !== chain.number || head.hash !== chain.hash) {
    throw new Error(`the records up to ${head.number} are not those that ${whose} signs`);
  }
}

/** Gives the first head and the last, or throws the first fault. */
export async function checkLog(lines: AsyncIterable<string>, earlier?: Head) {
  let first: Head | undefined, last: Head | undefined, chain: Head | undefined;
  let at = 0;

  for await (const line of lines) {
    at++;
    try {
      if (chain && !HEAD.test(line)) {
        chain = await extend(chain, line);
      } else {
        last = await readHead(line);
        first ??= last;
        compare((chain ??= last), last, "its head");
      }
      if (earlier?.number === chain.number) compare(chain, earlier, "the earlier head");
    } catch (error) {
      throw new Error(`line ${at}: ${(error as Error).message}`, { cause: error });
    }
  }
  if (!first || !last) throw new Error("it is empty");
  if (chain?.number !== last.number) {
    throw new Error(`it is cut: the records after ${last.number} are unsigned`);
  }
  if (earlier && earlier.number > last.number) {
    throw new Error(`it is cut: it ends at ${last.number}, the earlier head at ${earlier.number}`);
  }
  if (earlier && earlier.number < first.number) {
    throw new Error(`records ${earlier.number + 1} to ${first.number} are no longer in it`);
  }
  return { first, last };
}
