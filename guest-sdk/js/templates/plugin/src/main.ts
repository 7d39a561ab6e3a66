// A plugin with one tool.

import { InvalidInput, type Tool } from "flatrun-guest/plugin";

const count: Tool<{ text: string }> = {
  description: "Counts the words of a text.",
  parameters: { type: "object", properties: { text: { type: "string" } }, required: ["text"] },
  regeneratable: true,
  call(input) {
    if (typeof input?.text !== "string") throw new InvalidInput("the input needs a string `text`");
    return { words: input.text.match(/\S+/g)?.length ?? 0 };
  },
};

export const tools = { count };
