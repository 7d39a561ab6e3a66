// The exports of the world `plugin`.

import { refusePromise } from "../checks.ts";
import { parse, stringify } from "../json.ts";
import { checkTool } from "../options.ts";
import { InvalidInput, Output, type Tool } from "../plugin.ts";
import { describe } from "./errors.ts";
import { enterRun } from "./globals.ts";
import { text } from "./lower.ts";

interface Request {
  tool: string;
  input: string;
  session: string;
  idempotencyKey: string;
}

export function exported({ tools = {} }: { tools?: Record<string, Tool> }) {
  for (const [name, tool] of Object.entries(tools)) checkTool(name, tool);
  const described = Object.entries(tools).map(([name, tool]) => ({
    name,
    description: text(tool.description, "description"),
    parameters: stringify(tool.parameters),
    regeneratable: !!tool.regeneratable,
    extra: "{}",
  }));
  if (described.length === 0) throw new TypeError("src/main exports no `tools`");
  return {
    tools: () => described,
    call(request: Request) {
      enterRun();
      try {
        return call(tools, request);
      } catch (thrown) {
        // The componentizer takes what is thrown as the failure.
        if (thrown instanceof InvalidInput)
          throw { tag: "invalid-input", val: thrown.message.toWellFormed() };
        throw { tag: "error", val: describe(thrown) };
      }
    },
  };
}

function call(tools: Record<string, Tool>, { tool, input, session, idempotencyKey }: Request) {
  const result = tools[tool]?.call(parse(input), { session, idempotencyKey });
  refusePromise(result, tool);
  const { value, attachments } = result instanceof Output ? result : new Output(result, []);
  return {
    value: stringify(value),
    attachments: attachments.map((it) => ({
      mediaType: text(it.mediaType, "mediaType"),
      bytes: Uint8Array.from(it.bytes),
    })),
  };
}
