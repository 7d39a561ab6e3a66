// Accepts what the mappers propose, until a session would pass its share of work.

import { Abort, type Reducer } from "flatrun-guest";

export const reducer: Reducer = (cx, _event, proposals) => {
  const { max_work } = cx.settings();
  if (typeof max_work !== "number") throw new TypeError("the settings need a number `max_work`");
  let work = cx.get<number>("work") ?? 0;
  for (const effect of proposals.flatMap((proposal) => proposal.effects)) {
    if (effect.type === "spawn") work += effect.work.length;
  }
  if (work > max_work) throw new Abort(`${work} pieces of work would pass max_work = ${max_work}`);
  cx.set("work", work);
  for (const index of proposals.keys()) cx.accept(index);
};
