import assert from "node:assert/strict";
import { agentProject, records, shellOn } from "../../acp/project.js";
import { inState, sees } from "../rig.js";

export async function it_works_from_the_keyboard_in_light_and_dark(rig) {
  agentProject([shellOn("go on", "echo went")], "ask");
  await rig.serve();
  for (const session of ["first", "second"]) await rig.send(session, "hello");
  const page = await rig.open(undefined, { colorScheme: "dark" });
  const keys = async (...keys) => {
    for (const key of keys) await page.keyboard.press(key);
  };

  await sees(page, ".sessions a", "first");
  // Enter comes before the host has answered the search.
  await keys("/", ..."first", "Enter");
  await sees(page, "h1", "first");
  await keys("Escape", "m", ..."go on", "Enter");
  await sees(page, ".question", "echo went");
  await keys("Escape", "a", "Tab", "Enter");
  await sees(page, ".row.model", "went");
  await inState(page, "idle");
  assert.equal(records("first", "approval-decided")[0].approved, true);

  await keys("l", "Home");
  await sees(page, ".pane", "Turn 1");
  await keys("ArrowLeft");
  await sees(page, ".row[aria-expanded=false]", "Turn 1");
  await keys("j", "ArrowDown");
  await sees(page, ".row.message[aria-selected=true]", "go on");
  await keys("Escape", "5");
  await sees(page, ".toolbar", "records");
  await keys("f", ..."turn-ended");
  await sees(page, ".toolbar", /^2 records$/);
  await keys("Escape", "?");
  await sees(page, "dialog", "Find a session");
  await keys("Escape");
  await page.locator("dialog").waitFor({ state: "detached" });

  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  assert.equal(await background(), "rgb(17, 18, 23)");
  await keys("t");
  await page.reload();
  await sees(page, "h1", "first");
  assert.equal(await background(), "rgb(255, 255, 255)");
}
