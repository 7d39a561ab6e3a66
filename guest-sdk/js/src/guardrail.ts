// Reducers that check what models and people are given.
//
// `guardrail` makes one from a few plain functions. `view` and `hostSignal` are for writing one by hand.

import { refuseSuspending } from "./checks.ts";
import type { Checks } from "./guardrail/checks.ts";
import { screen } from "./guardrail/screening.ts";
import type { Reducer } from "./index.ts";
import { checkOptions } from "./options.ts";

export { Refuse } from "./guardrail/checks.ts";
export type { Checks, GuardedCall } from "./guardrail/checks.ts";
export { hostSignal, view } from "./guardrail/view.ts";
export type { HostSignal, ModelCall, NamedResult, UserMessage, View } from "./guardrail/view.ts";

/** A function to export as `reducer`. */
export function guardrail(checks: Checks): Reducer {
  checkOptions("guardrail", checks, ["onUserMessage", "onModelCall", "onToolCall", "onToolResult", "onText"]);
  for (const [name, check] of Object.entries(checks)) {
    if (check !== undefined) refuseSuspending(check, `\`${name}\``);
  }
  return (cx, event, proposals) => screen(checks, cx, event, proposals);
}
