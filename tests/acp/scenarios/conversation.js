import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { mkdirSync, readFileSync } from "node:fs";
import { resolve } from "node:path";
import { CANCELLED, END_TURN, Editor, blocks, choose } from "../editor.js";
import { HELD, agentProject, flatrun, puppetProject, records, shellOn, until } from "../project.js";

export async function a_tool_call_a_permission_a_steer_a_cancel_and_a_reload() {
  // `cat` would eat the client's frames if a command were given the agent's stdin.
  agentProject([shellOn("where am I", "cat; pwd > here"), shellOn("take long", HELD)], "ask");
  mkdirSync("folder");
  const editor = await Editor.open();
  const session = await editor.newSession(resolve("folder"));

  const first = editor.prompt(session, "where am I");
  const permission = await editor.nextQuestion();
  assert.deepEqual(permission.params.toolCall.rawInput, { command: "cat; pwd > here" });
  assert.equal(permission.params.toolCall.toolCallId, editor.calls()[0].toolCallId);
  assert.deepEqual(await editor.steer(session, "be brief"), { outcome: "injected" });
  permission.answer(choose("allow"));
  assert.deepEqual(await first, END_TURN);
  assert.equal(readFileSync("folder/here", "utf8").trim(), resolve("folder"));
  assert.deepEqual(editor.messages(), ["Running it.", "You said: be brief"]);
  assert.equal(records(session, "turn-started").length, 1);

  const second = editor.prompt(session, "take long");
  (await editor.nextQuestion()).answer(choose("allow"));
  await editor.holding();
  await editor.cancel(session);
  assert.deepEqual(await second, CANCELLED);
  assert.deepEqual(editor.calls().map((call) => `${call.kind} ${call.status}`), ["execute completed", "execute failed"]);
  assert.match(records(session, "turn-ended")[1].actor, /^acp\/Test-Editor:/);
  assert.deepEqual(editor.messages("user"), []);
  assert.equal(await editor.quit(), 0);

  const next = await Editor.open();
  for (const load of ["the first", "one of an open session"]) {
    next.updates = [];
    await next.load(session);
    assert.deepEqual(next.messages("user"), ["where am I", "be brief", "take long"], load);
    assert.deepEqual(next.messages(), editor.messages(), load);
    assert.deepEqual(next.calls(), editor.calls(), load);
  }
  assert.deepEqual(await next.prompt(session, "and now"), END_TURN);
  assert.equal(next.messages().at(-1), "You said: and now");
}

export async function images_and_resources_reach_the_session() {
  agentProject([]);
  const editor = await Editor.open();
  const sessionId = await editor.newSession();
  const image = Buffer.from("89504e470d0a1a0a", "hex");
  /** @param {string} data */
  const send = (data) =>
    editor.agent.request("session/prompt", {
      sessionId,
      prompt: [
        ...blocks("look"),
        { type: "image", mimeType: "image/png", data },
        { type: "resource_link", name: "a", uri: "file:///a" },
        { type: "resource", resource: { uri: "file:///b", text: "```" } },
      ],
    });
  await assert.rejects(send("?"), { code: -32602, message: /base64/ });
  assert.deepEqual(await send(image.toString("base64")), END_TURN);
  assert.deepEqual(records(sessionId, "cell-appended")[0].cell.user, {
    text: "look\n[a](file:///a)\nfile:///b\n````\n```\n````",
    attachments: [{ media_type: "image/png", digest: createHash("sha256").update(image).digest("hex") }],
  });
}

export async function usage_and_compaction_are_reported() {
  agentProject([]);
  const [editor, plain] = [await Editor.open({ session: { compaction: {} } }), await Editor.open()];
  const session = await editor.newSession();
  for (let turn = 0; turn < 7; turn++) await editor.prompt(session, `${turn} ${"x".repeat(400)}`);
  const used = flatrun("status", session)[0].context_tokens;
  assert.deepEqual(editor.seen("usage_update").at(-1), { sessionUpdate: "usage_update", used, size: 50000 });

  await plain.load(session);
  const [{ cutoff }] = flatrun("compact", session);
  await until(() => editor.seen("usage_update").at(-1).used < used);
  const [started, completed] = editor.seen("compaction_update");
  assert.equal(started.status, "in_progress");
  assert.deepEqual(completed, { ...started, status: "completed", summary: blocks(cutoff.card) });
  await until(() => plain.messages().at(-1)?.includes("Folded the context"));
  assert.deepEqual(plain.seen("compaction_update"), []);
}

export async function sessions_are_listed_by_folder_in_pages() {
  agentProject([]);
  const editor = await Editor.open();
  assert.deepEqual(await editor.agent.request("session/list", {}), { sessions: [] });
  mkdirSync("other");
  const other = await editor.newSession(resolve("other"));
  await editor.prompt(other, "Elsewhere\nand more");
  const here = await Promise.all(Array.from({ length: 52 }, () => editor.newSession()));
  await Promise.all(here.map((session) => editor.prompt(session, "hi")));

  const cwd = process.cwd();
  const first = await editor.agent.request("session/list", { cwd });
  const last = await editor.agent.request("session/list", { cwd, cursor: first.nextCursor });
  assert.deepEqual([first.sessions.length, last.nextCursor], [50, undefined]);
  assert.deepEqual([...first.sessions, ...last.sessions].map((each) => each.sessionId), here.sort());
  const { sessions } = await editor.agent.request("session/list", { cwd: resolve("other") });
  const updatedAt = new Date(flatrun("log", other).at(-1).at).toISOString();
  assert.deepEqual(sessions, [{ sessionId: other, cwd: resolve("other"), title: "Elsewhere", updatedAt }]);
}

export async function a_program_with_no_model_replies_waits_and_aborts() {
  puppetProject();
  /** @param {string} session @param {object[]} then */
  const listen = (session, then) => {
    const work = [{ executor: "inbox", input: { topic: "chat" } }];
    return { spawn: { work, join: "all", after: { label: session, captured: then } } };
  };
  const steps = [listen("a", [{ reply: { total: 2 } }, listen("b", [{ abort: "no good" }])])];
  assert.equal(flatrun("send", "s", "--data", JSON.stringify({ do: steps }))[0].status, "waiting");
  const editor = await Editor.open();
  await editor.load("s");
  assert.deepEqual(await editor.prompt("s", "one"), END_TURN);
  assert.deepEqual(editor.messages(), ['{"total":2}']);
  await assert.rejects(editor.prompt("s", "two"), { code: -32603, message: /no good/ });
}
