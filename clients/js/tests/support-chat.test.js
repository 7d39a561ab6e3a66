// examples/support-chat, in Chromium. The tests share its two customers, and run in order.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync, renameSync } from "node:fs";
import { open } from "node:fs/promises";
import { join } from "node:path";
import { test } from "node:test";
import { startChat } from "./support/chat.js";
import { until } from "./support/host.js";

const chat = await startChat();
const [ada, bob] = [await chat.signIn("ada"), await chat.signIn("bob")];

const script = readFileSync(join(chat.folder, "script.jsonl"), "utf8").trim().split("\n");
const RETURNS = script.map((line) => JSON.parse(line)).find(({ when }) => when === "return").text;

test("each customer sees only their own chat and orders", async () => {
  const [hers, his] = await Promise.all([
    ada.ask("Where is order 1001?"),
    bob.ask("And where is order 1001?"),
  ]);
  assert.match(hers, /Order 1001 is a cast-iron teapot/);
  assert.match(his, /cannot find that order/);
  assert.match(await bob.ask("List my orders"), /bamboo whisk/);
  assert.doesNotMatch((await bob.everShown()).join(), /teapot|Sencha|Where is/);
  assert.doesNotMatch((await ada.everShown()).join(), /whisk|And where/);

  const { authorization } = await bob.requests.find((it) => it.url().endsWith("/stream")).allHeaders();
  const statuses = await bob.page.evaluate(
    ({ urls, authorization }) =>
      Promise.all(urls.map(async (url) => (await fetch(url, { headers: { authorization } })).status)),
    {
      urls: ["bob%2Fchat", "ada%2Fchat/stream", "bob%2Fchat/log"].map(
        (it) => `${chat.hostUrl}/v1/sessions/${it}`,
      ),
      authorization,
    },
  );
  assert.deepEqual(statuses, [200, 403, 403]);
  assert.equal((await fetch(`${chat.url}/sign-in?name=*`, { method: "POST" })).status, 400);
});

test("the guardrail hides a card in a tool's result before the model gets it", async () => {
  assert.match((await ada.bubbles()).at(-1), /paid with the card ending in 4242\./);
  const transcript = chat.flatrun("--json", "transcript", "ada/chat");
  assert.match(transcript, /"tool-result".*the card ending in 4242/);
  assert.doesNotMatch(transcript, /4242 4242/);
});

test("the guardrail withholds a code from text as it streams", async () => {
  assert.match(await ada.ask("Is there a discount?"), /the code \[withheld\] at the checkout.*yourself\.$/);
  const shown = await ada.everShown();
  assert.ok(
    shown.some((text) => text.includes("[withheld]") && !text.includes("yourself")),
    "it was not streamed",
  );
  assert.doesNotMatch(shown.join(), /STAFF|4471/);
});

test("a reconnect in mid-answer loses and doubles no word", async () => {
  const { page } = ada;
  const before = (await ada.bubbles()).join("") + "How do returns work?";
  await ada.say("How do returns work?");
  const bubble = page.locator(".agent", { hasText: "You can return" });
  await bubble.waitFor();
  // Going offline refuses new connections, and `stop` breaks the one that is open.
  await page.context().setOffline(true);
  await page.evaluate(() => window.stop());
  await page.getByText("Reconnecting").waitFor();
  assert.notEqual(await bubble.textContent(), RETURNS);
  await page.context().setOffline(false);
  assert.equal(await ada.answer(), RETURNS);
  const shown = (await ada.everShown()).filter((text) => text.startsWith(before));
  assert.deepEqual(
    shown.filter((text) => !(before + RETURNS).startsWith(text)),
    [],
  );
});

test("a reload brings the conversation back, also in mid-answer", async () => {
  const before = await bob.bubbles();
  await bob.say("Can I return it?");
  await bob.page.getByText("You can return").waitFor();
  await bob.page.reload();
  await bob.page.getByText("You can return").waitFor();
  await bob.answer();
  assert.deepEqual(await bob.bubbles(), [...before, "Can I return it?", RETURNS]);
});

test("a kill of both host and worker during a tool call costs only time", async () => {
  // With a pipe in its place, the tool's read of the orders blocks until the kill.
  const orders = join(chat.folder, "orders.json");
  renameSync(orders, `${orders}.kept`);
  execFileSync("mkfifo", [orders]);
  const [before, killed] = [await ada.bubbles(), { ...chat.pids }];
  await ada.say("And order 1002?");
  const pipe = await open(orders, "w");
  for (const pid of [killed.host, killed.worker]) process.kill(pid, "SIGKILL");
  renameSync(`${orders}.kept`, orders);
  await pipe.close();
  await ada.page.getByText("Reconnecting").waitFor();
  const answer = await ada.answer();
  assert.match(answer, /Order 1002 is 200 g of Sencha, paid with the card ending in 4242/);
  assert.deepEqual(await ada.bubbles(), [...before, "And order 1002?", answer]);
  assert.ok(chat.pids.host !== killed.host && chat.pids.worker !== killed.worker);
});

test("a stop ends the answer, and keeps what was said", async () => {
  await ada.say("Tell me about returns again");
  await until(async () => (await ada.bubbles()).at(-1).startsWith("You can return"));
  await ada.page.getByRole("button", { name: "Stop" }).click();
  assert.equal(await ada.answer(), "Stopped.");
  const kept = (await ada.bubbles()).at(-2);
  assert.ok(RETURNS.startsWith(kept) && kept.length < RETURNS.length, kept);
});

test("text is shown as text, the page fits a phone, and only the sign-in calls the backend", async () => {
  await bob.ask(`<img src=x onerror="document.title='run'"> ${"w".repeat(200)}`);
  assert.equal(await bob.page.locator("#log img").count(), 0);
  const overflows = (element) => element.scrollWidth > element.clientWidth;
  for (const selector of ["html", "#log"])
    assert.equal(await bob.page.locator(selector).evaluate(overflows), false);
  const calls = ada.requests.filter((it) => it.resourceType() === "fetch").map((it) => it.url());
  assert.deepEqual(
    calls.filter((url) => !url.startsWith(chat.hostUrl)),
    [`${chat.url}/sign-in?name=ada`],
  );
  assert.deepEqual([...ada.errors, ...bob.errors], []);
  if (process.env.SCREENSHOT) await ada.page.screenshot({ path: process.env.SCREENSHOT });
});
