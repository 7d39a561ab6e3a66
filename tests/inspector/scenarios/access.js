import assert from "node:assert/strict";
import { once } from "node:events";
import { rmSync } from "node:fs";
import { createServer } from "node:http";
import { agentProject, flatrun, puppetProject, records, shellOn } from "../../acp/project.js";
import { inState, press, say, sees } from "../rig.js";

export async function the_printed_link_signs_in_and_leaves_no_token_behind(rig) {
  puppetProject();
  const { url, token } = await rig.serve();
  const page = await rig.open();
  await sees(page, ".sidebar", "No sessions yet.");
  assert.equal(page.url(), `${url}/`);
  const kept = JSON.stringify(await page.context().storageState());
  assert.ok(!kept.includes(token), kept);
  await page.reload();
  await sees(page, ".card-box", "in force");

  // The next host makes another token.
  await rig.stopHost();
  await sees(page, ".offline", "does not answer");
  const next = await rig.serve({ listen: new URL(url).host });
  await page.getByLabel("Token").waitFor();
  await page.goto(next.inspector);
  await sees(page, ".sidebar", "No sessions yet.");
}

export async function a_chosen_token_is_asked_for_and_the_page_outlives_its_host(rig) {
  agentProject([]);
  const token = "chosen-by-the-operator";
  const ready = await rig.serve({ token });
  assert.ok(!JSON.stringify(ready).includes(token));
  await rig.send("s", "before");
  const page = await rig.open();
  await page.getByLabel("Token").fill("another");
  await press(page, "Open");
  await sees(page, "[role=alert]", "does not take this token");
  await page.getByLabel("Token").fill(` ${token} `);
  await press(page, "Open");
  await page.locator(".sessions").getByRole("link").click();
  await sees(page, ".row.model", "You said: before");

  await rig.stopHost();
  await page.getByLabel("Message", { exact: true }).fill("after");
  await press(page, "Send");
  await sees(page, ".toast", "does not answer");
  flatrun("send", "s", "meanwhile");
  await rig.serve({ token, listen: new URL(ready.url).host });
  await page.locator(".offline").waitFor({ state: "hidden" });
  await press(page, "Send");
  await sees(page, ".row.model", "You said: after");
  const turns = await page.locator(".row.turn .about").allTextContents();
  assert.deepEqual(turns, ["before", "meanwhile", "after"]);

  // In another store, a session of the same name has nothing to do with what the page has read.
  await rig.stopHost();
  rmSync(".flatrun", { recursive: true });
  for (const text of ["one", "two", "three", "four"]) flatrun("send", "s", text);
  await rig.serve({ token, listen: new URL(ready.url).host });
  await sees(page, ".row.turn", "Turn 1one");
}

export async function another_site_cannot_drive_read_or_frame_it(rig) {
  agentProject([shellOn("go", "true")], "ask");
  const { url } = await rig.serve();
  const page = await rig.open("s");
  await say(page, "go");
  await inState(page, "blocked");

  // Another port is another origin but the same site, so it would be sent any cookie.
  const approve = `${url}/v1/sessions/s/approve`;
  const markup = `<iframe src="${url}/"></iframe><form method="post" action="${approve}"><button>Go</button></form>`;
  const site = createServer((_, response) => response.setHeader("content-type", "text/html").end(markup));
  await once(site.listen(0, "127.0.0.1"), "listening");
  const other = await rig.tab();
  const refusedFrame = other.waitForEvent("console", (message) => message.text().includes("frame-ancestors"));
  await other.goto(`http://127.0.0.1:${Object(site.address()).port}/`);
  await refusedFrame;

  const attempt = (address, init) =>
    other.evaluate(
      ([address, init]) => fetch(address, init).then(({ type }) => type, String),
      [address, init],
    );
  const headers = { authorization: `Bearer ${rig.token}` };
  assert.equal(await attempt(approve, { method: "POST", mode: "no-cors", credentials: "include" }), "opaque");
  assert.match(await attempt(approve, { method: "POST", headers }), /Failed to fetch/);
  assert.match(await attempt(`${url}/v1/sessions`, { credentials: "include" }), /Failed to fetch/);
  await press(other, "Go");
  await sees(other, "body", "unauthorized");
  assert.deepEqual(records("s", "control-outcome"), []);
  site.close();
}
