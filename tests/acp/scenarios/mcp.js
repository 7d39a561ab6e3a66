import assert from "node:assert/strict";
import { join } from "node:path";
import { END_TURN, Editor } from "../editor.js";
import { agentProject } from "../project.js";

export async function the_clients_mcp_servers_serve_its_session_alone() {
  agentProject([{ when: "greet me", calls: [{ name: "mcp_My-Greeter_greet" }] }]);
  const holder = await Editor.open();
  const bare = await holder.newSession();
  await holder.prompt(bare, "hi");
  const editor = await Editor.open();
  const args = [join(import.meta.dirname, "../mcp-server.js"), "Hello"];
  const server = { name: "My Greeter", command: process.execPath, args, env: [{ name: "WHO", value: "editor" }] };
  const session = await editor.newSession(process.cwd(), [server]);
  assert.deepEqual(await editor.prompt(session, "greet me"), END_TURN);
  await holder.prompt(bare, "greet me");
  assert.equal(holder.calls()[0].status, "failed");

  // The next holder has never heard of the server.
  await holder.quit();
  assert.deepEqual(await editor.prompt(session, "greet me"), END_TURN);
  assert.deepEqual(editor.calls().map((call) => call.status), ["completed", "completed"]);
  editor.messages().forEach((message) => assert.match(message, /Hello, editor/));
}
