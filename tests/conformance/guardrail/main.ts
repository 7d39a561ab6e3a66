// The guardrail of ../README.md.

import type { Context, Reducer } from "flatrun-guest";
import { guardrail, hostSignal, Refuse, view } from "flatrun-guest/guardrail";

function hide(_: Context, text: string): string {
  if (text.includes("forbidden")) throw new Refuse("That is refused.");
  return text
    .replace(/secret|private/g, "[x]")
    .replaceAll("4242", "[n]")
    .replaceAll("erase", "");
}

const guard = guardrail({
  onUserMessage: (cx, message) => hide(cx, message.text),
  onModelCall(_, call) {
    if (call.system === "closed") throw new Refuse("We are closed.");
    if (call.system !== "replace") return call;
    return { ...call, system: "replaced", tools: call.tools?.filter((tool) => tool.name !== "compact") };
  },
  onToolCall(_, call) {
    if (call.name === "shell" && call.arguments.command.includes("denied"))
      throw new Refuse("That is not run.");
    if (call.name === "shell") call.arguments.command = call.arguments.command.replaceAll("loud", "quiet");
  },
  onToolResult(cx, result) {
    const text = hide(cx, result.text);
    return text === result.text ? text : `${result.tool}: ${text}`;
  },
  onText: hide,
});

export const reducer: Reducer = (cx, event, proposals) => {
  const signal = hostSignal(event);
  for (const it of proposals.map((proposal) => view(event, proposal))) {
    cx.set("seen", [
      ...(signal?.type === "tool-result" ? [`signal ${signal.executor}`] : []),
      ...it.userMessages.map((message) => `user ${message.text}`),
      ...it.modelCalls.map((call) => `model ${call.system}`),
      ...it.assistantTexts.map((text) => `text ${text}`),
      ...it.toolCalls.map((call) => `call ${call.name}`),
      ...it.toolResults.map((result) => `result ${result.tool}`),
      ...(it.reply === undefined ? [] : ["reply"]),
    ]);
  }
  guard(cx, event, proposals);
};
