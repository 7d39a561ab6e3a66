import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { CANCELLED, END_TURN, Editor, choose } from "../editor.js";
import { HELD, agentProject, flatrun, isGone, records, shellOn, until } from "../project.js";

/** A server that notes the id of each of its processes in the file `name`. @param {string} name */
function tracked(name) {
  const args = [join(import.meta.dirname, "../mcp-server.js")];
  return [{ name, command: process.execPath, args, env: [{ name: "PIDS", value: resolve(name) }] }];
}

/** How many of that server's processes are alive. @param {string} name */
const alive = (name) => readFileSync(name, "utf8").trim().split("\n").filter((pid) => !isGone(Number(pid))).length;

export async function closing_a_session_stops_its_turn_and_ends_its_servers() {
  agentProject([shellOn("take long", HELD)]);
  const editor = await Editor.open();
  const [closed, kept] = [await editor.newSession(process.cwd(), tracked("a")), await editor.newSession(process.cwd(), tracked("b"))];
  await editor.prompt(kept, "hi");
  const prompts = [editor.prompt(closed, "take long"), editor.prompt(closed, "queued")];
  await editor.holding();
  assert.deepEqual([alive("a"), alive("b")], [1, 1]);

  assert.deepEqual(await editor.close(closed), {});
  assert.deepEqual(await Promise.all(prompts), [CANCELLED, CANCELLED]);
  await until(() => alive("a") === 0);
  assert.equal(alive("b"), 1);
  assert.deepEqual(records(closed, "turn-ended").map(({ status }) => status), ["stopped"]);
  assert.deepEqual(flatrun("status", closed)[0].pending, []);
  await assert.rejects(editor.prompt(closed, "hi"), { code: -32002 });
  assert.deepEqual(await editor.close(closed), {});

  await editor.load(closed, tracked("a"));
  assert.deepEqual(await editor.prompt(closed, "again"), END_TURN);
  assert.equal(alive("a"), 1);
  // One that was never prompted is not in the store, and closing it does not put it there.
  assert.deepEqual(await editor.close(await editor.newSession()), {});
  assert.equal(flatrun("sessions").length, 2);
}

export async function servers_end_with_the_last_editor_that_gave_them_however_it_goes() {
  agentProject([]);
  const holder = await Editor.open();
  await holder.prompt(await holder.newSession(), "hi");
  const [first, second] = [await Editor.open(), await Editor.open()];
  const shared = await first.newSession(process.cwd(), tracked("shared"));
  await first.prompt(shared, "hi");
  await first.prompt(await first.newSession(process.cwd(), tracked("own")), "hi");
  await second.load(shared, tracked("shared"));
  await second.prompt(shared, "hi");

  await first.quit();
  await until(() => alive("own") === 0);
  assert.equal(alive("shared"), 1);
  second.child.kill("SIGKILL");
  await until(() => alive("shared") === 0);
}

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

export async function an_editors_tool_asks_unless_it_is_marked_read_only() {
  agentProject([{ when: "use both", calls: [{ name: "mcp_a_greet" }, { name: "mcp_a_mail" }] }]);
  const editor = await Editor.open();
  const session = await editor.newSession(process.cwd(), tracked("a"));
  for (const choice of ["deny", "allow"]) {
    const prompt = editor.prompt(session, "use both");
    const { params, answer } = await editor.nextQuestion();
    assert.equal(params.toolCall.title, "mcp_a_mail");
    answer(choose(choice));
    assert.deepEqual(await prompt, END_TURN);
  }
  assert.deepEqual(editor.calls().map((call) => call.status), ["completed", "failed", "completed", "completed"]);
}
