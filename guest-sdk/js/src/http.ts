// The bodies of `http` requests and responses.

import type { Attachment } from "./cells.ts";
import type { Context } from "./context.ts";
import { copy } from "./json.ts";
import { utf8Bytes } from "./utf8.ts";

/** Bytes turned into text in one call, whose arguments must fit on the stack. */
const STRIDE = 8192;
const FORM = "application/x-www-form-urlencoded;charset=UTF-8";

export interface HttpResponse {
  status: number;
  headers: Record<string, string>;
  /** It is empty if the response is not text. */
  body: string;
  truncated?: true;
  /** The whole response, whenever `body` is not. `bytes` is its length. */
  attachment?: { media_type: string; digest: string; bytes: number };
}

/** A request has at most one of `body`, `attachment` and `bodyOf`. */
export interface HttpContent {
  headers?: Record<string, string>;
  /** Text and bytes go as they are, `URLSearchParams` as a form, and the rest as JSON. */
  body?: unknown;
  /** One of the session's own. Its bytes do not pass through the program. */
  attachment?: Attachment | { media_type: string; digest: string };
  /** The whole body of a response, text or not, with its type unless a header gives another. */
  bodyOf?: HttpResponse;
}

/** The whole body: the bytes of `attachment` if there is one, and otherwise `body` in UTF-8. */
export function bytesOf(cx: Pick<Context, "bytes">, response: HttpResponse): Uint8Array {
  return response.attachment ? cx.bytes(response.attachment) : utf8Bytes(response.body);
}

/** The members of the executor's input that follow the method and the URL. */
export function contentInput({ headers, body, attachment, bodyOf }: HttpContent): object {
  if ([body, attachment, bodyOf].filter((it) => it != null).length > 1) {
    throw new TypeError("a request takes at most one of `body`, `attachment` and `bodyOf`");
  }
  const stored = attachment ?? bodyOf?.attachment;
  if (stored) {
    const mediaType = "mediaType" in stored ? stored.mediaType : stored.media_type;
    return { headers, attachment: { media_type: mediaType, digest: stored.digest } };
  }
  if (bodyOf) return { headers: withTypeOf(bodyOf, headers), body: bodyOf.body };
  if (Object.prototype.toString.call(body) === "[object URLSearchParams]") {
    return { headers: withType(FORM, headers), body: String(body) };
  }
  if (body instanceof ArrayBuffer) return { headers, body_base64: base64(new Uint8Array(body)) };
  if (!ArrayBuffer.isView(body)) return { headers, body };
  return { headers, body_base64: base64(new Uint8Array(body.buffer, body.byteOffset, body.byteLength)) };
}

function withTypeOf(response: HttpResponse, headers: HttpContent["headers"]): HttpContent["headers"] {
  const mediaType = response.headers["content-type"]?.split(";")[0]?.trim();
  // Whatever its charset was, the text is now UTF-8.
  return mediaType === undefined ? headers : withType(`${mediaType}; charset=utf-8`, headers);
}

/** A type that the headers give already stays. */
function withType(type: string, headers: HttpContent["headers"]): HttpContent["headers"] {
  const written = copy(headers ?? {}) as Record<string, string>;
  const isTyped = Object.keys(written).some((name) => name.toLowerCase() === "content-type");
  return isTyped ? written : { ...written, "content-type": type };
}

function base64(bytes: Uint8Array): string {
  const parts = [];
  for (let at = 0; at < bytes.length; at += STRIDE) {
    parts.push(String.fromCharCode(...bytes.subarray(at, at + STRIDE)));
  }
  return btoa(parts.join(""));
}
