import assert from "node:assert/strict";
import { puppetProject } from "../../acp/project.js";
import { sees, spawning, turnTo } from "../rig.js";

const MARKUP = `<i id="made">"'&amp;</i><img src=x>`;
const TEXT = `${MARKUP}\u001b[2J\u202e`;
const SHOWN = `${MARKUP}\\u{1b}[2J\\u{202e}`;

export async function text_from_programs_and_tools_is_only_ever_text(rig) {
  puppetProject();
  await rig.serve();
  const question = { executor: "ask", input: { question: TEXT } };
  await rig.tell(MARKUP, { abort: TEXT });
  await rig.tell(
    MARKUP,
    { print: TEXT },
    { "kv-set": { key: MARKUP, value: { [TEXT]: TEXT, ["__proto__"]: TEXT } } },
    { append: { user: { text: TEXT } } },
    { append: { notice: TEXT } },
    spawning([question, { executor: "shell", input: { command: TEXT } }, { executor: "echo", input: TEXT }]),
  );
  const page = await rig.open(MARKUP);
  const isAllText = async () => {
    assert.equal(await page.locator("#made, main img").count(), 0);
    const text = await page.locator("body").textContent();
    assert.ok(!text.includes("\u001b") && !text.includes("\u202e"));
  };

  assert.equal(await (await sees(page, "h1")).textContent(), MARKUP);
  await sees(page, ".question:has-text('Allow shell')", SHOWN);
  await sees(page, ".question:has-text('need-elicit')", SHOWN);
  await (await sees(page, ".row.turn", "Turn 1")).dblclick();
  await sees(page, ".row.run", SHOWN);
  for (const tab of ["Timeline", "KV", "Journal"]) {
    await turnTo(page, tab);
    await sees(page, ".row", "<i id=");
    const list = page.locator(".rows").filter({ visible: true });
    await list.press("Home");
    for (let row = 0; row < 25; row++) {
      await sees(page, ".pane");
      await isAllText();
      await list.press("ArrowDown");
    }
  }
  await turnTo(page, "Transcript");
  await sees(page, ".cell.user", SHOWN);
  await sees(page, ".cell.notice", SHOWN);
  await isAllText();

  // Were the page ever to try, its policy would refuse.
  await assert.rejects(
    page.evaluate(() => void (document.body.innerHTML = "<i></i>")),
    /TrustedHTML/,
  );
  rig.faults = rig.faults.filter((fault) => !fault.includes("TrustedHTML"));
}
