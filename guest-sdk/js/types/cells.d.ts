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
  | {
      type: "user";
      text: string;
      attachments?: Attachment[];
    }
  | {
      type: "assistant";
      text: string;
      calls?: ToolCall[];
      opaque?: unknown;
    }
  | {
      type: "tool-result";
      callId: string;
      text: string;
      attachments?: Attachment[];
      failed?: boolean;
    }
  | {
      type: "card";
      text: string;
    }
  | {
      type: "notice";
      text: string;
    };
/** The cell's text, with a line for each call and attachment. */
export declare function plainText(cell: Cell): string;
/** The cell's size in a model's context, by the host's estimator. */
export declare function tokens(cell: Cell): number;
