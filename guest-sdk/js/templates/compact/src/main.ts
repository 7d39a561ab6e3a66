// Keeps what the person said, and drops the oldest of it once there is no room.

import { type Strategy, tokens } from "flatrun-guest";

export const strategy: Strategy = (cx, fold) => {
  let room = fold.targetTokens;
  const kept: string[] = [];
  for (const cell of fold.cells.toReversed()) {
    if (cell.type !== "user" && cell.type !== "card") continue;
    room -= tokens(cell);
    if (room < 0 && kept.length > 0) break;
    kept.unshift(cell.text);
  }
  cx.card(kept.join("\n"));
};
