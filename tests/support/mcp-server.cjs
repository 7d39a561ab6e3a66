// An MCP server whose tools misbehave on request. It notes what happens in `events`, in its folder.
//
// With `http` it listens on loopback and prints its port. With `modern` it has no handshake. With `strict`
// it exits at any first request but the handshake.
const { appendFileSync } = require("node:fs");
const { spawn } = require("node:child_process");

const has = (flag) => process.argv.includes(flag);
const note = (event) => appendFileSync("events", `${event}\n`);
const text = (text) => ({ content: [{ type: "text", text }] });
const names = ["wait", "pid", "die", "hang", "env", "fail", "grow", "spawn", "header", "a.b"];
const serverInfo = { name: "test", version: "1" };

function call({ name, _meta }, send, headers) {
  const notify = (method, params) => send({ jsonrpc: "2.0", method: `notifications/${method}`, params });
  switch (name) {
    case "wait":
    case "hang":
      notify("progress", { progressToken: _meta.progressToken, progress: 1, total: 2, message: "waiting" });
      if (name === "hang") Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
      return;
    case "die":
      console.error("out of luck");
      return process.exit(7);
    case "grow":
      names.push("added");
      notify("tools/list_changed");
      return text("grown");
    case "spawn":
      return text(`${spawn("sleep", ["600"], { detached: true, stdio: "ignore" }).pid}`);
    case "env":
      return { content: [], structuredContent: process.env };
    case "fail":
      return { ...text("no such order"), isError: true };
    case "header":
      return text(`${headers.authorization}`);
    default:
      return text(`${process.pid}`);
  }
}

function handle({ id, method, params }, send, headers) {
  const answer = (result) =>
    result && send({ jsonrpc: "2.0", id, result: has("modern") ? { resultType: "complete", ...result } : result });
  const capabilities = { tools: { listChanged: true } };
  const fresh = has("modern") ? { ttlMs: 0, cacheScope: "private" } : {};
  if (id === undefined) return note(method);
  if (method === "initialize" && !has("modern")) {
    return answer({ protocolVersion: "2025-06-18", capabilities, serverInfo });
  }
  if (method === "server/discover" && has("strict")) process.exit(1);
  if (method === "server/discover" && has("modern")) {
    const _meta = { "io.modelcontextprotocol/serverInfo": serverInfo };
    return answer({ supportedVersions: ["2026-07-28"], capabilities, _meta, ...fresh });
  }
  if (method === "tools/list") {
    const from = Number(params?.cursor ?? 0);
    const tools = names.slice(from, from + 3).map((name) => ({ name, inputSchema: { type: "object" } }));
    return answer({ tools, nextCursor: from + 3 < names.length ? `${from + 3}` : undefined, ...fresh });
  }
  if (method === "tools/call") return answer(call(params, send, headers));
  send({ jsonrpc: "2.0", id, error: { code: -32601, message: "no such method" } });
}

note("started");
if (has("http")) {
  const server = require("node:http").createServer(async (request, response) => {
    if (request.method !== "POST") return response.writeHead(405).end();
    const message = await require("node:stream/consumers").json(request);
    const send = (reply) => {
      response.write(`data: ${JSON.stringify(reply)}\n\n`);
      if ("id" in reply) response.end();
    };
    if ("id" in message) response.writeHead(200, { "content-type": "text/event-stream" });
    else response.writeHead(202).end();
    handle(message, send, request.headers);
  });
  server.listen(0, "127.0.0.1", () => console.log(server.address().port));
} else {
  const send = (reply) => console.log(JSON.stringify(reply));
  require("node:readline").createInterface(process.stdin).on("line", (line) => handle(JSON.parse(line), send));
  // Like many a real one, it does not end with its input.
  setTimeout(() => process.exit(), 600_000);
}
