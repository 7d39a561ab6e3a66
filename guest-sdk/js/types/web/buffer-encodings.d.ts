interface Codec {
  toBytes(text: string): ReturnType<typeof Uint8Array.of>;
  toText(bytes: Uint8Array): string;
}
/** It takes both alphabets, passes over other characters, and stops at the padding. */
declare function fromBase64(text: string): ReturnType<typeof Uint8Array.of>;
/** It stops at the first pair that is not hex. */
declare function fromHex(text: string): ReturnType<typeof Uint8Array.of>;
declare const CODECS: {
  ascii: {
    toText: (bytes: Uint8Array) => string;
    toBytes(text: string): ReturnType<typeof Uint8Array.of>;
  };
  base64: {
    toBytes: typeof fromBase64;
    toText: (bytes: Uint8Array) => string;
  };
  base64url: {
    toBytes: typeof fromBase64;
    toText: (bytes: Uint8Array) => string;
  };
  binary: Codec;
  hex: {
    toBytes: typeof fromHex;
    toText: (bytes: Uint8Array) => string;
  };
  latin1: Codec;
  "ucs-2": Codec;
  ucs2: Codec;
  "utf-16le": Codec;
  utf16le: Codec;
  "utf-8": Codec;
  utf8: Codec;
};
export type Encoding = keyof typeof CODECS;
export declare function isEncoding(name: unknown): name is Encoding;
export declare function codecOf(name: Encoding | undefined): Codec;
/** How many of the bytes fit in `room` with no character cut. */
export declare function fitting(bytes: Uint8Array, room: number, codec: Codec): number;
/** Text in this encoding starts only at a multiple of this. */
export declare function unitSize(name: Encoding | undefined): number;
export {};
