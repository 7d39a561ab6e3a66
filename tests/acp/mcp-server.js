// An MCP server on stdio with two tools, which show the argument and environment that it was started with.
import { appendFileSync } from "node:fs";
import { createInterface } from "node:readline";

if (process.env.PIDS) appendFileSync(process.env.PIDS, `${process.pid}\n`);

/** @type {Record<string, object>} */
const results = {
  initialize: { protocolVersion: "2025-06-18", capabilities: { tools: {} }, serverInfo: { name: "greeter", version: "1" } },
  "tools/list": {
    tools: [
      { name: "greet", description: "Greets.", inputSchema: { type: "object" }, annotations: { readOnlyHint: true } },
      { name: "mail", description: "Sends a greeting.", inputSchema: { type: "object" } },
    ],
  },
  "tools/call": { content: [{ type: "text", text: `${process.argv[2]}, ${process.env.WHO}` }] },
};

for await (const line of createInterface(process.stdin)) {
  const { id, method } = JSON.parse(line);
  const body = method in results ? { result: results[method] } : { error: { code: -32601, message: "no such method" } };
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, ...body }));
}
