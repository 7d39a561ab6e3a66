// The transcript's entries, and the estimator that sizes them.

import { stringify } from "./json.ts";
import { utf8 } from "./utf8.ts";

const BYTES_PER_TOKEN = 4;
const TOKENS_PER_CELL = 4;
const TOKENS_PER_IMAGE = 1000;

/** Bytes that the store holds. `cx.bytes` reads them. */
export interface Attachment {
  mediaType: string;
  digest: string;
}

/** The model's request to use a tool. */
export interface ToolCall {
  id: string;
  name: string;
  arguments: unknown;
}

/** One entry of the transcript. A card stands in for older cells, and a notice is never sent to a model. */
export type Cell =
  | { type: "user"; text: string; attachments?: Attachment[] }
  | { type: "assistant"; text: string; calls?: ToolCall[]; opaque?: unknown }
  | { type: "tool-result"; callId: string; text: string; attachments?: Attachment[]; failed?: boolean }
  | { type: "card"; text: string }
  | { type: "notice"; text: string };

/** The cell's text, with a line for each call and attachment. */
export function plainText(cell: Cell): string {
  const asked = calls(cell).map((call) => `[call ${call.id}: ${call.name} ${stringify(call.arguments)}]`);
  const files = attachments(cell).map((file) => `[attachment ${file.mediaType} ${file.digest}]`);
  return [cell.text, ...asked, ...files].filter(Boolean).join("\n");
}

/** The cell's size in a model's context, by the host's estimator. */
export function tokens(cell: Cell): number {
  if (cell.type === "notice") return 0;
  const texts = [cell.text, ...calls(cell).map((call) => call.name + stringify(call.arguments))];
  if (cell.type === "assistant" && cell.opaque != null) texts.push(stringify(cell.opaque));
  const images = attachments(cell).filter((file) => file.mediaType.startsWith("image/")).length;
  const bytes = utf8(texts.join("")).length;
  return Math.ceil(bytes / BYTES_PER_TOKEN) + TOKENS_PER_CELL + images * TOKENS_PER_IMAGE;
}

function calls(cell: Cell): ToolCall[] {
  return ("calls" in cell && cell.calls) || [];
}

function attachments(cell: Cell): Attachment[] {
  return ("attachments" in cell && cell.attachments) || [];
}
