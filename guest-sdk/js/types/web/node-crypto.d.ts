import { Buffer } from "./buffer.ts";
import type { Encoding } from "./buffer-encodings.ts";
import { type BufferSource } from "./bytes.ts";
type Data = string | BufferSource;
export declare const webcrypto: {
  getRandomValues: <T extends ArrayBufferView>(array: T) => T;
  randomUUID: () => `${string}-${string}-${string}-${string}-${string}`;
  subtle: {
    digest(
      algorithm:
        | string
        | {
            name: string;
          },
      data: BufferSource,
    ): Promise<ArrayBuffer>;
    importKey(
      format: "raw",
      data: BufferSource,
      algorithm: {
        name: string;
        hash:
          | string
          | {
              name: string;
            };
        length?: number;
      },
      extractable: boolean,
      usages: Iterable<"sign" | "verify">,
    ): Promise<import("./subtle.ts").CryptoKey>;
    exportKey(format: "raw", key: import("./subtle.ts").CryptoKey): Promise<ArrayBuffer>;
    sign(
      algorithm:
        | string
        | {
            name: string;
          },
      key: import("./subtle.ts").CryptoKey,
      data: BufferSource,
    ): Promise<ArrayBuffer>;
    verify(
      algorithm:
        | string
        | {
            name: string;
          },
      key: import("./subtle.ts").CryptoKey,
      signature: BufferSource,
      data: BufferSource,
    ): Promise<boolean>;
  };
};
export declare const getRandomValues: <T extends ArrayBufferView>(array: T) => T,
  randomUUID: () => `${string}-${string}-${string}-${string}-${string}`,
  subtle: {
    digest(
      algorithm:
        | string
        | {
            name: string;
          },
      data: BufferSource,
    ): Promise<ArrayBuffer>;
    importKey(
      format: "raw",
      data: BufferSource,
      algorithm: {
        name: string;
        hash:
          | string
          | {
              name: string;
            };
        length?: number;
      },
      extractable: boolean,
      usages: Iterable<"sign" | "verify">,
    ): Promise<import("./subtle.ts").CryptoKey>;
    exportKey(format: "raw", key: import("./subtle.ts").CryptoKey): Promise<ArrayBuffer>;
    sign(
      algorithm:
        | string
        | {
            name: string;
          },
      key: import("./subtle.ts").CryptoKey,
      data: BufferSource,
    ): Promise<ArrayBuffer>;
    verify(
      algorithm:
        | string
        | {
            name: string;
          },
      key: import("./subtle.ts").CryptoKey,
      signature: BufferSource,
      data: BufferSource,
    ): Promise<boolean>;
  };
/** A hash or an HMAC. */
declare class Hash {
  #private;
  constructor(algorithm: string, key?: Uint8Array);
  update(data: Data, encoding?: Encoding): this;
  copy(): Hash;
  digest(): Buffer;
  digest(encoding: Encoding): string;
}
export declare function getHashes(): string[];
export declare function createHash(algorithm: string): Hash;
export declare function createHmac(
  algorithm: string,
  key: Data,
  options?: {
    encoding?: Encoding;
  },
): Hash;
export declare function hash(algorithm: string, data: Data, encoding?: Encoding): string;
export declare function hash(algorithm: string, data: Data, encoding: "buffer"): Buffer;
export declare function randomBytes(length: number, ...rest: never[]): Buffer;
export declare function randomFillSync<T extends BufferSource>(
  target: T,
  offset?: number,
  length?: number,
): T;
/** From `min`, or 0, up to but not including `max`. */
export declare function randomInt(...limits: [max: number] | [min: number, max: number]): number;
export declare function timingSafeEqual(a: BufferSource, b: BufferSource): boolean;
export {};
