import assert from "node:assert/strict";
import { puppetProject } from "../../acp/project.js";
import { sees, spawning, turnTo } from "../rig.js";

const many = (length, make) => Array.from({ length }, (_, index) => make(index));
/** Drawing costs in step with the elements, so a bound on them holds on any machine. */
const MOST_ELEMENTS = 3000;

/** Over 100,000 records: twenty turns, each with a wide batch, keys and cells. */
export async function longSession(rig) {
  puppetProject();
  await rig.serve();
  for (let turn = 1; turn <= 20; turn++) {
    await rig.tell(
      "long",
      ...many(1000, (index) => ({ "kv-set": { key: `key ${turn}.${index}`, value: index } })),
      ...many(400, (index) => ({ append: { user: { text: `cell ${turn}.${index}` } } })),
      spawning(many(1200, (index) => ({ executor: "echo", input: `echo ${turn}.${index}` }))),
    );
  }
}

export async function of_100_000_records_only_those_in_sight_are_drawn(rig) {
  await longSession(rig);
  const { seq } = await rig.api("sessions/long");
  assert.ok(seq > 100_000);
  const page = await rig.open("long");
  const shows = async (selector, text) => {
    await sees(page, selector, text);
    assert.ok((await page.locator("*").count()) < MOST_ELEMENTS);
  };

  await shows(".row.work", "echo 20.1199");
  await page.getByRole("tree").press("Home");
  await page.keyboard.press("Enter");
  await shows(".row.work", "echo 1.0");
  await turnTo(page, "KV");
  await shows(".toolbar", "20,000 keys");
  await page.getByLabel("Filter by program or key").fill("key 7.777");
  await shows(".toolbar", /^1 key$/);
  await turnTo(page, "Transcript");
  await shows("[aria-label='What the model sees'] .cell", "cell 20.399");
  await page.getByRole("button", { name: "keep 8,000" }).click();
  await shows(".zone", "cell 1.0");
  await turnTo(page, "Journal");
  await shows(".row .seq", String(seq));

  await rig.tell("long", { reply: "still live" });
  await shows(".row", "still live");
}
