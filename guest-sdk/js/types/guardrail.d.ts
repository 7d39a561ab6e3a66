import type { Checks } from "./guardrail/checks.ts";
import type { Reducer } from "./index.ts";
export { Refuse } from "./guardrail/checks.ts";
export type { Checks, GuardedCall } from "./guardrail/checks.ts";
export { hostSignal, view } from "./guardrail/view.ts";
export type { HostSignal, ModelCall, NamedResult, UserMessage, View } from "./guardrail/view.ts";
/** A function to export as `reducer`. */
export declare function guardrail(checks: Checks): Reducer;
