import assert from "node:assert/strict";
import { appendFileSync, existsSync, readFileSync, writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { CANCELLED, END_TURN, Editor, choose } from "../editor.js";
import { agentProject, flatrun, puppetProject, records, shellOn, until } from "../project.js";

const ASK = { when: "ask me", calls: [{ name: "ask", arguments: { question: "Which colour?" } }] };

export async function a_denial_and_a_lasting_approval() {
  agentProject([shellOn("mark it", "echo x >> marks")], "ask");
  const editor = await Editor.open();
  const session = await editor.newSession();
  /** @param {object} response */
  const markWith = async (response) => {
    const prompt = editor.prompt(session, "mark it");
    (await editor.nextQuestion()).answer(response);
    return prompt;
  };
  assert.deepEqual(await markWith(choose("deny")), END_TURN);
  assert.deepEqual(await markWith({ outcome: { outcome: "cancelled" } }), CANCELLED);
  assert(!existsSync("marks"));
  assert.deepEqual(await markWith(choose("always")), END_TURN);
  assert.deepEqual(await editor.prompt(session, "mark it"), END_TURN);
  assert.equal(readFileSync("marks", "utf8"), "x\nx\n");
  assert.deepEqual(editor.calls().map((call) => call.status), ["failed", "failed", "completed", "completed"]);
}

export async function a_form_answers_a_question() {
  puppetProject();
  const editor = await Editor.open({ elicitation: { form: {} } });
  const flat = { type: "object", properties: { n: { type: "integer" } } };
  const nested = { type: "object", properties: { at: flat } };
  const cases = [
    { content: { answer: "blue" }, payload: "blue" },
    { schema: flat, content: { n: 3 }, payload: { n: 3 } },
    { schema: { type: "boolean" }, content: { answer: true }, payload: true },
    { schema: nested, content: { answer: '{"at":{"n":1}}' }, payload: { at: { n: 1 } } },
    { payload: null },
  ];
  for (const [index, { schema, content, payload }] of cases.entries()) {
    const session = `s${index}`;
    const work = [{ executor: "ask", input: { question: "Well?", schema } }];
    flatrun("send", session, "--data", JSON.stringify({ do: [{ spawn: { work, join: "all" } }] }));
    await editor.load(session);
    const { params, answer } = await editor.nextQuestion();
    assert.equal(params.message, "Well?");
    assert.deepEqual(Object.keys(params.requestedSchema.properties), Object.keys(content ?? { answer: 0 }));
    answer(content ? { action: "accept", content } : { action: "decline" });
    const { seal } = await until(() => records(session, "work-sealed")[0]);
    assert.deepEqual(seal.ok, { restart: content ? "answer" : "reject", payload });
  }
}

export async function without_forms_the_next_prompt_answers() {
  agentProject([ASK]);
  const editor = await Editor.open();
  const session = await editor.newSession();
  assert.deepEqual(await editor.prompt(session, "ask me"), END_TURN);
  assert.deepEqual(editor.messages(), ["Which colour?"]);
  assert.deepEqual(await editor.prompt(session, "blue"), END_TURN);
  assert.match(editor.messages()[1], /^You said: .*blue/);
  assert.equal(records(session, "turn-started").length, 1);
}

export async function a_question_outlives_its_window_and_is_taken_back_once_answered() {
  agentProject([shellOn("mark it", "echo x >> marks")], "ask");
  const first = await Editor.open();
  const session = await first.newSession();
  const prompt = first.prompt(session, "mark it");
  await first.nextQuestion();
  assert.equal(await first.quit(), 0);
  assert.deepEqual(await prompt, CANCELLED);

  const [left, right] = [await Editor.open(), await Editor.open()];
  await Promise.all([left.load(session), right.load(session)]);
  const [taken, other] = [await left.nextQuestion(), await right.nextQuestion()];
  taken.answer(choose("allow"));
  await until(() => other.signal.aborted && right.calls()[0].status === "completed");
  assert.equal(readFileSync("marks", "utf8"), "x\n");
}

export async function an_edit_is_a_diff_when_it_is_asked_about_and_when_it_is_made() {
  agentProject([{ when: "change it", calls: [{ name: "files_edit", arguments: { path: "a", old: "two", new: "2" } }] }]);
  const tables = '[plugin.files]\ncomponent = "builtin:files"\nwrite = { "{cwd}" = "{cwd}" }\napproval = "ask"';
  appendFileSync("flatrun.toml", `\n${tables}`);
  writeFileSync("a", "one\ntwo\n");
  const diff = [{ type: "diff", path: resolve("a"), oldText: "one\ntwo\n", newText: "one\n2\n" }];
  const editor = await Editor.open();
  const prompt = editor.prompt(await editor.newSession(), "change it");
  const { params, answer } = await editor.nextQuestion();
  assert.deepEqual([params.toolCall.content, readFileSync("a", "utf8")], [diff, "one\ntwo\n"]);
  answer(choose("allow"));
  assert.deepEqual(await prompt, END_TURN);
  assert.deepEqual([editor.calls()[0].content, readFileSync("a", "utf8")], [diff, "one\n2\n"]);
}
