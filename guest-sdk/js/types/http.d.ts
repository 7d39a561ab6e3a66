import type { Attachment } from "./cells.ts";
import type { Context } from "./context.ts";
export interface HttpResponse {
  status: number;
  headers: Record<string, string>;
  /** It is empty if the response is not text. */
  body: string;
  truncated?: true;
  /** The whole response, whenever `body` is not. `bytes` is its length. */
  attachment?: {
    media_type: string;
    digest: string;
    bytes: number;
  };
}
/** A request has at most one of `body`, `attachment` and `bodyOf`. */
export interface HttpContent {
  headers?: Record<string, string>;
  /** Text and bytes go as they are, `URLSearchParams` as a form, and the rest as JSON. */
  body?: unknown;
  /** One of the session's own. Its bytes do not pass through the program. */
  attachment?:
    | Attachment
    | {
        media_type: string;
        digest: string;
      };
  /** The whole body of a response, text or not, with its type unless a header gives another. */
  bodyOf?: HttpResponse;
}
/** The whole body: the bytes of `attachment` if there is one, and otherwise `body` in UTF-8. */
export declare function bytesOf(cx: Pick<Context, "bytes">, response: HttpResponse): Uint8Array;
/** The members of the executor's input that follow the method and the URL. */
export declare function contentInput({ headers, body, attachment, bodyOf }: HttpContent): object;
