import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import {
  Client,
  CodeRefusedError,
  InvalidError,
  NotFoundError,
  OutcomeUnknownError,
  RejectedError,
  TooLargeError,
} from "flatrun-client";
import { Host, TOKEN } from "./support/host.js";
import { Relay } from "./support/relay.js";

const host = await Host.start(`
[[mapper]]
name = "main"
component = ${JSON.stringify(fileURLToPath(new URL("support/program.ts", import.meta.url)))}
allow = ["ask", "program"]
replaceable = true

[executor.program]
approval = "allow"
`);
const relay = await Relay.to(host.url);
const [client, relayed] = [host.client, new Client(relay.url, TOKEN)];

/** @param {string} statement */
const handling = (statement) => `
import { onMessage } from "flatrun-guest";
import { timer } from "flatrun-guest/executor";
export const take = onMessage((cx) => { ${statement}; });
`;
/** @param {string} id */
const add = async (id) => (await client.session(id).send({ add: 1 })).reply;

test("code is tried, adopted and taken back", async () => {
  const [first, second] = [handling('cx.reply("first")'), handling('cx.reply("second")')];
  assert.equal(await add("ada/1"), 1);
  const tried = await client.adoptCode("main", "ada/*", { source: first, dryRun: true });
  assert.deepEqual([tried.status, tried.report.changed, await add("ada/1")], ["tried", 1, 2]);

  const { status, adoption } = await client.adoptCode("main", "ada/*", { source: first });
  assert.equal(adoption.digest, createHash("sha256").update(first).digest("hex"));
  assert.deepEqual([status, await add("ada/1"), await client.adoptions()], ["adopted", "first", [adoption]]);

  await client.adoptCode("main", "ada/*", { component: new TextEncoder().encode(second) });
  assert.equal(await add("ada/1"), "second");
  await client.adoptCode("main", "ada/*", { previous: true });
  assert.equal(await add("ada/1"), "first");
  await client.adoptCode("main", "ada/*", { remove: true });
  assert.deepEqual([await add("ada/1"), await client.adoptions()], [3, []]);
});

test("code that would fault is refused, unless it is forced", async () => {
  const source = handling('throw new Error("a bug")');
  await add("bob");
  for (const dryRun of [true, false]) {
    const error = await client.adoptCode("main", "bob", { source, dryRun }).catch((it) => it);
    assert.ok(error instanceof CodeRefusedError);
    assert.match(error.message, /a bug/);
    const [{ kind, sessions }] = error.report.findings;
    assert.deepEqual([error.status, error.adoption.sessions, kind, sessions], [422, "bob", "fault", ["bob"]]);
  }
  assert.equal(await add("bob"), 2);
  const { status, report } = await client.adoptCode("main", "bob", { source, force: true });
  assert.deepEqual([status, report], ["adopted", undefined]);
});

test("an adoption takes known options, and one kind of code within the limit", async () => {
  const adopting = (/** @type {object} */ options) => client.adoptCode("main", "cy", options);
  await assert.rejects(adopting({ source: "", remove: true }), InvalidError);
  await assert.rejects(adopting({ source: "", dry_run: true }), /`dry_run` is an unknown option/);
  await assert.rejects(adopting({ component: "text" }), /`component` must be bytes/);
  await assert.rejects(adopting({ component: new Uint8Array(18 * 2 ** 20) }), TooLargeError);
});

test("only a dry run is sent again", async () => {
  const source = handling("cx.reply(0)");
  relay.loseAnswer("/adoptions");
  assert.equal((await relayed.adoptCode("main", "dee", { source, dryRun: true })).status, "tried");
  relay.loseAnswer("/adoptions");
  await assert.rejects(relayed.adoptCode("main", "dee", { source }), OutcomeUnknownError);
  assert.equal(relay.count("/adoptions"), 3);
});

test("programs are listed, read and ended", async () => {
  const [session, source] = [client.session("eve"), handling("cx.spawn(timer({ ms: 1e9 }))")];
  for (const name of ["watch", "other"]) {
    const input = { action: "start", name, source, allow: ["ask"], standing: true };
    assert.deepEqual((await session.send({ task: "program", input })).reply, {
      output: { state: "running" },
    });
  }
  const [listed] = await session.programs();
  assert.deepEqual(
    [listed.name, listed.standing, listed.allow, listed.source],
    ["watch", true, ["ask"], undefined],
  );
  assert.equal((await session.program("watch")).source, source);

  assert.equal((await session.endProgram("watch")).outcome, "ended");
  await assert.rejects(session.program("watch"), NotFoundError);
  await assert.rejects(session.endProgram("watch"), { constructor: RejectedError, error: "unknown-program" });

  relay.loseAnswer("/end-program");
  await assert.rejects(relayed.session("eve").endProgram("other"), OutcomeUnknownError);
  assert.deepEqual([relay.count("/end-program"), await session.programs()], [1, []]);
});
