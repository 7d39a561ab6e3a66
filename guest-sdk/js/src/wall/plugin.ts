// A plugin's tools, and one call of one.

import { refusePromise } from "../checks.ts";
import { parse, stringify } from "../json.ts";
import { checkTool } from "../options.ts";
import { InvalidInput, Output, type Tool } from "../plugin.ts";
import { describe } from "./errors.ts";
import { finishJobs } from "./jobs.ts";
import { list, object, quoted } from "./lower.ts";

export type Tools = Record<string, Tool>;

interface Request {
  tool: string;
  input: unknown;
  session: string;
  idempotency_key: string;
}

export function describeTools(tools: Tools): string {
  return list(Object.entries(tools), ([name, tool]) => {
    checkTool(name, tool);
    return object({
      name: quoted(name, "name"),
      description: quoted(tool.description, "description"),
      parameters: stringify(tool.parameters),
      regeneratable: !!tool.regeneratable,
    });
  });
}

export function callTool(tools: Tools, request: string): string {
  try {
    return object({ ok: call(tools, parse(request) as Request) });
  } catch (thrown) {
    if (thrown instanceof InvalidInput) return object({ "invalid-input": quoted(thrown.message, "message") });
    return JSON.stringify({ error: describe(thrown) });
  }
}

function call(
  tools: Tools,
  { tool: name, input, session, idempotency_key: idempotencyKey }: Request,
): string {
  const tool = Object.hasOwn(tools, name) ? tools[name] : undefined;
  if (!tool) throw new InvalidInput(`there is no tool \`${name}\``);
  const result = tool.call(input, { session, idempotencyKey });
  refusePromise(result, name);
  finishJobs();
  const { value, attachments } = result instanceof Output ? result : new Output(result, []);
  return object({
    value: stringify(value),
    attachments: list(attachments, ({ mediaType, bytes }) =>
      object({ media_type: quoted(mediaType, "mediaType"), base64: `"${new Uint8Array(bytes).toBase64()}"` }),
    ),
  });
}
