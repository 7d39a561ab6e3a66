// `node node.js SET` prints the result of each check in the set, by its full name.

import { run, sets } from "./run.js";

const set = process.argv[2];
const names = Object.keys(sets[set]).map((check) => `${set}.${check}`);
console.log(
  JSON.stringify(Object.fromEntries(await Promise.all(names.map(async (it) => [it, await run(it)])))),
);
