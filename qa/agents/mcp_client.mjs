// The official MCP client, driven by lines of JSON: [method, parameters, timeout in ms].
// Usage: node mcp_client.mjs v1|v2 http URL, or node mcp_client.mjs v1|v2 stdio PROGRAM
import { createInterface } from "node:readline";

const [generation, kind, target] = process.argv.slice(2);
const modules = {
  v1: ["sdk/client/index.js", "sdk/client/streamableHttp.js", "sdk/client/stdio.js"],
  v2: ["client", "client/stdio"],
}[generation];
const { Client, StreamableHTTPClientTransport, StdioClientTransport } = Object.assign(
  {},
  ...(await Promise.all(modules.map((name) => import(`@modelcontextprotocol/${name}`)))),
);

const headers = { Authorization: `Bearer ${process.env.E2B_API_KEY}` };
const client = new Client(
  { name: "qa", version: "1" },
  generation === "v2" ? { versionNegotiation: { mode: { pin: "2026-07-28" } } } : {},
);
await client.connect(
  kind === "http"
    ? new StreamableHTTPClientTransport(new URL(target), { requestInit: { headers } })
    : new StdioClientTransport({ command: target, args: ["mcp"], env: process.env }),
);

for await (const line of createInterface({ input: process.stdin })) {
  const [method, parameters, timeout] = JSON.parse(line);
  const progress = [];
  const options = { timeout, onprogress: (note) => progress.push(note.progress) };
  const rest = generation === "v1" && method === "callTool" ? [undefined, options] : [options];
  const result = await client[method](parameters, ...rest).catch((error) => ({
    thrown: String(error),
  }));
  console.log(JSON.stringify({ ...result, progress }));
}
await client.close();
