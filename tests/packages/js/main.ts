// Replies with the result of the check that a message's topic names. node.js prints the same under Node.js.

import type { Mapper } from "flatrun-guest";

import { run } from "./run.js";

export const mapper: Mapper = (cx, event) => {
  if (event.type === "message") void run(event.topic).then((result) => cx.reply(result));
};
