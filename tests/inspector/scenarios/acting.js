import assert from "node:assert/strict";
import { appendFileSync } from "node:fs";
import { HELD, agentProject, flatrun, puppetProject, records, release, shellOn } from "../../acp/project.js";
import { inState, press, say, sees, spawning, turnTo } from "../rig.js";

export async function a_person_sends_approves_steers_withdraws_stops_and_denies(rig) {
  agentProject([shellOn("hold on", HELD), shellOn("forever", "echo sleeping; sleep 600")], "ask");
  await rig.serve();
  const page = await rig.open();
  await press(page, "New session");
  await page.getByLabel("Session id").fill("a/b c");
  await press(page, "Open");

  await say(page, "hold on");
  await sees(page, ".question", HELD);
  await press(page, "Approve");
  await sees(page, ".stream", "holding");
  await say(page, "never mind");
  await sees(page, ".pending", "never mind");
  await press(page, "Withdraw");
  await sees(page, ".row.message", "withdrawn");
  await say(page, "go left", "Steer");
  release();
  await sees(page, ".row.model", "You said: go left");
  await inState(page, "idle");

  await say(page, "forever");
  await page.getByLabel("Reason to deny").fill("too long");
  await press(page, "Deny");
  await sees(page, ".row.model", "too long");
  await say(page, "forever");
  await press(page, "Always");
  await sees(page, ".stream", "sleeping");
  await press(page, "Stop");
  await sees(page, ".row.turn", "stopped");
  await sees(page, ".figures", "always approves shell");

  const endings = records("a/b c", "turn-ended").map(({ status, actor }) => [status, actor]);
  assert.deepEqual(endings, [
    ["done", undefined],
    ["done", undefined],
    ["stopped", "http:token"],
  ]);
}

export async function a_person_settles_a_childs_question_and_resumes_a_pause(rig) {
  puppetProject();
  appendFileSync("flatrun.toml", "\nfuel = 5_000_000");
  await rig.serve();
  const asks = spawning([{ executor: "ask", input: { question: "Which colour?" } }], ["reply-event"]);
  await rig.tell("s", spawning([{ executor: "session", input: { body: { do: [asks] } } }]));
  const page = await rig.open("s");
  await sees(page, ".question", "Which colour?");
  await sees(page, '.row[aria-level="4"].held', "Which colour?");
  await page.getByLabel("Answer", { exact: true }).fill("teal");
  await press(page, "answer");
  await inState(page, "idle");
  assert.match(JSON.stringify(records("s", "work-sealed")), /"payload":"teal"/);
  await (await sees(page, ".row.session")).click();
  await page.locator(".pane").getByRole("link").click();
  await sees(page, ".figures", "child of s");
  await page.goBack();

  await page.locator(".composer").getByLabel("JSON").check();
  await page.getByLabel("Message", { exact: true }).fill("{do");
  await press(page, "Send");
  await sees(page, ".toast", "is not JSON");
  await say(page, JSON.stringify({ do: [{ burn: 10_000_000 }, { reply: "cooled" }] }));
  await inState(page, "paused");
  await sees(page, ".row.run", "out of fuel");
  await page.getByLabel("Fuel").fill("2,000,000,000");
  await press(page, "Resume");
  await inState(page, "idle");
  assert.equal(records("s", "turn-ended")[1].reply, "cooled");
}

export async function a_person_compacts_and_sees_the_zones_beside_the_context(rig) {
  agentProject([]);
  await rig.serve();
  for (let turn = 1; turn <= 7; turn++) await rig.send("s", `message ${turn} ${"word ".repeat(200)}`);
  const page = await rig.open("s");
  await turnTo(page, "Transcript");
  await sees(page, ".chip", "keep 14");
  await press(page, "Compact");
  await press(page.getByRole("dialog"), "Compact");
  await sees(page, ".toast", "Folded");

  const seen = page.getByRole("region", { name: "What the model sees" });
  await sees(seen, ".cell.card");
  assert.equal(await seen.locator(".cell").count(), flatrun("transcript", "s").length);
  const [{ cutoff }] = records("s", "compaction-committed");
  const zones = await page.locator(".zone").evaluateAll((cells) => cells.map((cell) => cell.dataset.zone));
  assert.deepEqual(
    [zones[0], zones.indexOf("squeeze"), zones.indexOf("keep")],
    ["fold", cutoff.squeeze, cutoff.keep],
  );

  await turnTo(page, "Timeline");
  await page.locator(".plot").getByRole("button", { name: "Fold" }).click();
  await sees(page, ".pane", "committed");
  await sees(page, ".row.fold[aria-selected=true]");
}

export async function a_person_forks_after_a_turn(rig) {
  puppetProject();
  await rig.serve();
  const child = spawning([{ executor: "session", input: { body: { do: [{ reply: "from below" }] } } }]);
  for (let turn = 1; turn <= 3; turn++) await rig.tell("s", { incr: "n" }, child);
  const page = await rig.open("s");
  await (await sees(page, ".row.turn", "Turn 2")).click();
  await press(page, "Fork after this turn");
  await page.getByLabel("New session id").fill("s");
  await press(page.getByRole("dialog"), "Fork");
  await sees(page, ".failure-note", "there is a session `s` already");
  await page.getByLabel("New session id").fill("branch");
  await press(page.getByRole("dialog"), "Fork");
  await sees(page, "h1", "branch");
  await sees(page, ".row.note", "forkof s");
  await sees(page, '.row.note[aria-level="4"]', "from below");

  await press(page, "Fork");
  await press(page.getByRole("dialog"), "Fork");
  await sees(page, "h1", "branch-fork");
  assert.deepEqual(flatrun("kv", "branch-fork"), [{ program: "p", key: "n", value: 2 }]);
}
