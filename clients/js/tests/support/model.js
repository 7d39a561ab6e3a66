// A Chat Completions server whose every word a test decides.
import { on, once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { after } from "node:test";

export async function startModel({ topic = "agent" } = {}) {
  const server = createServer().listen(0, "127.0.0.1");
  const requests = on(server, "request");
  await once(server, "listening");
  after(() => server.close().closeAllConnections());
  const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
  return {
    /** The agent, on `topic`, with this model. */
    config: `
[[mapper]]
name = "agent"
component = "builtin:agent"
topics = ["${topic}"]
allow = ["model", "jobs_*"]

[model]
provider = "openai"
base_url = "http://127.0.0.1:${port}/v1"
name = "mock"
`,
    /** Waits for the host's next call. */
    async call() {
      const [request, response] = (await requests.next()).value;
      const body = /** @type {any} */ (await json(request));
      response.writeHead(200, { "content-type": "text/event-stream" });
      const send = (choice) => response.write(`data: ${JSON.stringify({ choices: [choice] })}\n\n`);
      const finish = (finish_reason) => {
        send({ index: 0, delta: {}, finish_reason });
        response.end("data: [DONE]\n\n");
      };
      return {
        body,
        say: (content) => send({ index: 0, delta: { content } }),
        end(content) {
          if (content) this.say(content);
          finish("stop");
        },
        useTool(name, input) {
          const call = { index: 0, id: "call-1", function: { name, arguments: JSON.stringify(input) } };
          send({ index: 0, delta: { tool_calls: [call] } });
          finish("tool_calls");
        },
        breakOff: () => response.destroy(),
      };
    },
  };
}
