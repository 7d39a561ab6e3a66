import assert from "node:assert/strict";
import { rmSync } from "node:fs";
import { CANCELLED, END_TURN, Editor } from "../editor.js";
import { HELD, agentProject, flatrun, records, release, shellOn, until } from "../project.js";

/** A session whose first turn is held in a command. */
async function busySession() {
  agentProject([shellOn("take long", HELD)]);
  const editor = await Editor.open();
  const session = await editor.newSession();
  const first = editor.prompt(session, "take long");
  await editor.holding();
  /** @param {number} count */
  const pending = (count) => until(() => flatrun("status", session)[0].pending.length === count);
  return { editor, session, first, pending };
}

export async function s3_a_delivery_is_read_from_meta_or_the_root() {
  const { editor, session, first, pending } = await busySession();
  const refused = { code: -32602, message: /`interrupt_immediate` is not offered/ };
  await assert.rejects(editor.prompt(session, "no", { delivery: "interrupt_immediate" }), refused);
  await assert.rejects(editor.prompt(session, "no", { _meta: { delivery: "Steer" } }), { code: -32602, message: /`Steer`.*in force is `queue`/ });
  const prompts = [
    editor.prompt(session, "later", { delivery: "queue" }),
    editor.prompt(session, "one", { delivery: "steer" }),
    editor.prompt(session, "two", { _meta: { delivery: "steer" } }),
  ];
  await pending(3);
  release();
  assert.deepEqual(await Promise.all([first, ...prompts]), Array(4).fill(END_TURN));
  assert.deepEqual(records(session, "turn-ended").map((turn) => turn.reply), ["You said: two", "You said: later"]);
}

export async function s4_cancel_request_withdraws_a_prompt_and_cancel_leaves_it() {
  const { editor, session, first, pending } = await busySession();
  const [unwanted, running] = [new AbortController(), new AbortController()];
  const withdrawn = editor.prompt(session, "never mind", {}, unwanted.signal);
  const kept = editor.prompt(session, "keep this");
  await pending(2);
  unwanted.abort();
  assert.deepEqual(await withdrawn, CANCELLED);
  assert.equal(records(session, "turn-ended").length, 0);
  await editor.cancel(session);
  assert.deepEqual([await first, await kept], [CANCELLED, END_TURN]);
  assert.deepEqual(editor.messages(), ["Running it.", "You said: keep this"]);

  const stopped = editor.prompt(session, "take long", {}, running.signal);
  await editor.holding();
  running.abort();
  assert.deepEqual(await stopped, CANCELLED);
  const atOnce = editor.prompt(session, "take long");
  await editor.cancel(session);
  assert.deepEqual(await atOnce, CANCELLED);
  assert.deepEqual(flatrun("status", session)[0].open_work, []);
}

export async function s3_a_steer_at_the_end_of_a_turn_keeps_the_prompt_open() {
  agentProject([shellOn("take long", HELD)]);
  const holder = await Editor.open();
  const session = await holder.newSession();
  await holder.prompt(session, "hello");
  const editor = await Editor.open();
  await editor.load(session);
  const idle = { _meta: { steering: { idleBehavior: "promptRequired" } } };
  assert.deepEqual(await editor.steer(session, "no", idle), { outcome: "promptRequired", reason: "noRunningTurn" });

  // Frozen in mid-turn, the agent wakes to a steer, and to a turn that the holder has ended meanwhile.
  // Should it read the turn's end first, the steer is no late one, and the round is played again.
  for (let outcome; outcome !== "injected"; ) {
    rmSync("released", { force: true });
    const turns = records(session, "turn-ended").length;
    const prompt = editor.prompt(session, "take long").then((response) => [response, editor.messages().at(-1)]);
    await editor.holding();
    editor.child.kill("SIGSTOP");
    const steer = editor.steer(session, "one more thing");
    await until(() => [...editor.requests.values()].at(-1) === "_session/steering");
    release();
    await until(() => records(session, "turn-ended").length === turns + 1);
    editor.child.kill("SIGCONT");
    ({ outcome } = /** @type {{outcome: string}} */ (await steer));
    if (outcome === "injected") assert.deepEqual(await prompt, [END_TURN, "You said: one more thing"]);
    await until(() => records(session, "turn-ended").length === turns + 2);
  }

  assert.deepEqual(await editor.steer(session, "afresh"), { outcome: "startedNewTurn" });
  await until(() => editor.messages().at(-1) === "You said: afresh");
}

export async function s2_a_cancel_for_an_unknown_session_is_loud() {
  const { editor, first } = await busySession();
  await editor.cancel("nobody");
  await until(() => editor.stderr.includes("there is no session `nobody`"));
  const { status, outcome, actor } = flatrun("log").find((record) => record.target === "nobody");
  assert.deepEqual([status, outcome, actor.split(":")[0]], ["rejected", "unknown-session", "acp/Test-Editor"]);
  release();
  assert.deepEqual(await first, END_TURN);
}
