// The encodings that a Buffer converts between text and bytes. As in Node.js, none refuses bad input.

import { fromUtf8, toUtf8 } from "./bytes.ts";

/** The most arguments that one call is given. */
const UNITS_PER_CALL = 4096;

interface Codec {
  toBytes(text: string): Uint8Array<ArrayBuffer>;
  toText(bytes: Uint8Array): string;
}

function unitsOf(text: string): number[] {
  return Array.from({ length: text.length }, (_, at) => text.charCodeAt(at));
}

function textOf(units: Uint8Array | Uint16Array): string {
  let text = "";
  for (let at = 0; at < units.length; at += UNITS_PER_CALL) {
    text += Reflect.apply(String.fromCharCode, undefined, units.subarray(at, at + UNITS_PER_CALL)) as string;
  }
  return text;
}

/** It takes both alphabets, passes over other characters, and stops at the padding. */
function fromBase64(text: string): Uint8Array<ArrayBuffer> {
  const [head = ""] = text.split("=", 1);
  const digits = head
    .replaceAll("-", "+")
    .replaceAll("_", "/")
    .replace(/[^A-Za-z\d+/]/g, "");
  return Uint8Array.fromBase64(digits.length % 4 === 1 ? digits.slice(0, -1) : digits);
}

/** It stops at the first pair that is not hex. */
function fromHex(text: string): Uint8Array<ArrayBuffer> {
  const end = text.search(/[^\da-f]|$/i);
  return Uint8Array.fromHex(text.slice(0, end - (end % 2)));
}

const utf8: Codec = { toBytes: toUtf8, toText: fromUtf8 };
const latin1: Codec = { toBytes: (text) => new Uint8Array(unitsOf(text)), toText: textOf };
const utf16: Codec = {
  toBytes: (text) => new Uint8Array(new Uint16Array(unitsOf(text)).buffer),
  toText: (bytes) => textOf(new Uint16Array(bytes.slice().buffer, 0, bytes.length >> 1)),
};

const CODECS = {
  ascii: { ...latin1, toText: (bytes) => textOf(bytes.map((byte) => byte & 0x7f)) },
  base64: { toBytes: fromBase64, toText: (bytes) => bytes.toBase64() },
  base64url: {
    toBytes: fromBase64,
    toText: (bytes) => bytes.toBase64({ alphabet: "base64url", omitPadding: true }),
  },
  binary: latin1,
  hex: { toBytes: fromHex, toText: (bytes) => bytes.toHex() },
  latin1,
  "ucs-2": utf16,
  ucs2: utf16,
  "utf-16le": utf16,
  utf16le: utf16,
  "utf-8": utf8,
  utf8,
} satisfies Record<string, Codec>;

export type Encoding = keyof typeof CODECS;

export function isEncoding(name: unknown): name is Encoding {
  return typeof name === "string" && Object.hasOwn(CODECS, name.toLowerCase());
}

export function codecOf(name: Encoding | undefined): Codec {
  if (!name) return utf8;
  if (!isEncoding(name)) throw new TypeError(`the encoding "${name}" is not supported`);
  return CODECS[name.toLowerCase() as Encoding];
}

/** How many of the bytes fit in `room` with no character cut. */
export function fitting(bytes: Uint8Array, room: number, codec: Codec): number {
  let count = Math.min(bytes.length, room);
  if (codec === utf16) count -= count % 2;
  while (codec === utf8 && ((bytes[count] ?? 0) & 0xc0) === 0x80) count--;
  return count;
}

/** Text in this encoding starts only at a multiple of this. */
export function unitSize(name: Encoding | undefined): number {
  return codecOf(name) === utf16 ? 2 : 1;
}
