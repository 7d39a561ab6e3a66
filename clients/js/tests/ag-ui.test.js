// The host's AG-UI route, driven by the protocol's official client.
import assert from "node:assert/strict";
import { test } from "node:test";
import { HttpAgent } from "@ag-ui/client";
import { Host, PROGRAM, until } from "./support/host.js";
import { startModel } from "./support/model.js";

const model = await startModel({ topic: "chat" });
const [withAgent, withProgram] = await Promise.all([Host.start(model.config), Host.start(PROGRAM)]);

/** A thread with one message from the user. */
async function open(host, thread, content) {
  const can = ["send", "read", "answer", "approve"];
  const { token } = await host.client.tokens.create({ identity: "ada", sessions: ["ada/*"], can });
  const threadId = `ada/${thread}`;
  const headers = { Authorization: `Bearer ${token}` };
  const agent = new HttpAgent({ url: `${host.url}/v1/ag-ui`, threadId, headers });
  /** @type {any[]} */
  const events = [];
  agent.subscribe({ onEvent: ({ event }) => void events.push(event) });
  agent.addMessage({ id: "first", role: "user", content });
  const texts = () => agent.messages.map(({ role, content }) => `${role}: ${content}`);
  const sees = (text) => until(() => texts().includes(`assistant: ${text}`));
  return { agent, events, texts, sees, session: host.client.session(threadId) };
}

test("text streams, and a second run goes on with the conversation", async () => {
  const { agent, texts, sees } = await open(withAgent, "text", "Hello");
  const first = agent.runAgent();
  const call = await model.call();
  call.say("Good ");
  await sees("Good ");
  call.end("day.");
  assert.equal((await first).result, "Good day.");
  agent.addMessage({ id: "second", role: "user", content: "Bye" });
  const second = agent.runAgent();
  const next = await model.call();
  next.end("See you.");
  await second;
  assert.deepEqual(texts(), ["user: Hello", "assistant: Good day.", "user: Bye", "assistant: See you."]);
  const sent = next.body.messages.filter(({ role }) => role !== "system").map(({ content }) => content);
  assert.deepEqual(sent, ["Hello", "Good day.", "Bye"]);
});

test("a discarded draft is taken back", async () => {
  const { agent, texts, sees } = await open(withAgent, "discard", "Hello");
  const run = agent.runAgent();
  const call = await model.call();
  call.say("A false start");
  await sees("A false start");
  call.breakOff();
  (await model.call()).end("The answer.");
  await run;
  assert.deepEqual(texts(), ["user: Hello", "assistant: The answer."]);
});

test("a run that is closed leaves its turn going, and the same run again joins it", async () => {
  const first = await open(withAgent, "repeat", "Hello");
  const closed = first.agent.runAgent();
  const call = await model.call();
  call.say("One ");
  await first.sees("One ");
  first.agent.abortRun();
  await closed;
  const second = await open(withAgent, "repeat", "Hello");
  const [run, again] = [second.agent.runAgent(), first.agent.runAgent()];
  await second.sees("One ");
  call.end("two.");
  await again;
  assert.equal((await run).result, "One two.");
  const third = await open(withAgent, "repeat", "Hello");
  await third.agent.runAgent();
  for (const { texts } of [first, second, third]) {
    assert.deepEqual(texts(), ["user: Hello", "assistant: One two."]);
  }
  assert.equal((await third.session.status()).turn, 1);
});

test("a stop in mid-answer ends the run as cancelled", async () => {
  const { agent, events, sees, session } = await open(withAgent, "stop", "Hello");
  const run = agent.runAgent();
  (await model.call()).say("Well");
  await sees("Well");
  await session.stop();
  await run;
  assert.deepEqual([events.at(-1).type, events.at(-1).outcome.type], ["RUN_FINISHED", "cancelled"]);
});

test("the reply of a mapper with no model is the result, and a message", async () => {
  const { agent, texts } = await open(withProgram, "reply", "hi");
  assert.equal((await agent.runAgent()).result, "You said: hi");
  assert.deepEqual(texts(), ["user: hi", "assistant: You said: hi"]);
});

test("a turn that aborts is an error of the run", async () => {
  const { agent, events } = await open(withProgram, "abort", "abort");
  await agent.runAgent();
  assert.equal(events.at(-1).type, "RUN_ERROR");
  assert.equal(events.at(-1).message, "the turn did not complete");
});

/** Runs to an interrupt, and resumes it. */
async function interrupted(thread, content, entry) {
  const { agent, events, session } = await open(withProgram, thread, content);
  await agent.runAgent();
  const [interrupt, ...others] = agent.pendingInterrupts;
  assert.deepEqual(others, []);
  const { result } = await agent.runAgent({ resume: [{ interruptId: interrupt.id, ...entry }] });
  return { interrupt, result, session, last: events.at(-1) };
}

test("a question is an interrupt, which `resume` answers, confirms or rejects", async () => {
  const { interrupt, result } = await interrupted("answer", "ask", { status: "resolved", payload: "blue" });
  assert.deepEqual([interrupt.reason, interrupt.message], ["question", "Which colour?"]);
  assert.deepEqual(result, { restart: "answer", payload: "blue" });
  assert.equal((await interrupted("confirm", "ask", { status: "resolved" })).result.restart, "confirm");
  assert.equal((await interrupted("reject", "ask", { status: "cancelled" })).result.restart, "reject");
});

test("an approval is an interrupt, which only `approved: true` lets through", async () => {
  const approved = await interrupted("yes", "approve", { status: "resolved", payload: { approved: true } });
  assert.deepEqual([approved.interrupt.reason, approved.result], ["approval", "from the child"]);
  const refusals = [{ status: "cancelled" }, { status: "resolved", payload: { approved: false } }];
  for (const [index, entry] of refusals.entries()) {
    const { last, session } = await interrupted(`no-${index}`, "approve", entry);
    assert.equal(last.type, "RUN_ERROR");
    assert.match((await session.answer({ turn: 1 })).reason, /denied/);
  }
});
