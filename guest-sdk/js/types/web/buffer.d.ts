import { type Encoding, isEncoding } from "./buffer-encodings.ts";
import { type NumberMethods } from "./buffer-numbers.ts";
import { type BufferSource } from "./bytes.ts";
type Value = string | number | Uint8Array;
/** Uint8Array's type, without the members whose types Buffer changes. */
declare const Base: new (
  source: unknown,
  offset?: number,
  length?: number,
) => ReturnType<typeof Uint8Array.of> & NumberMethods;
export declare class Buffer extends Base {
  /** The methods that it inherits call this too, with Uint8Array's arguments. */
  constructor(source: unknown, offsetOrEncoding?: number | Encoding, length?: number);
  static from(text: string, encoding?: Encoding): Buffer;
  static from(memory: ArrayBufferLike, offset?: number, length?: number): Buffer;
  static from(
    bytes:
      | ArrayLike<number>
      | {
          type: "Buffer";
          data: number[];
        },
  ): Buffer;
  static alloc(length: number, fill?: Value, encoding?: Encoding): Buffer;
  static allocUnsafe: (length: number) => Buffer;
  static allocUnsafeSlow: (length: number) => Buffer;
  static isEncoding: typeof isEncoding;
  static isBuffer(value: unknown): value is Buffer;
  static byteLength(value: string | BufferSource, encoding?: Encoding): number;
  static concat(parts: readonly Uint8Array[], length?: number): Buffer;
  static compare(a: Uint8Array, b: Uint8Array): number;
  toString(encoding?: Encoding, start?: number, end?: number): string;
  toLocaleString(): string;
  toJSON(): {
    type: "Buffer";
    data: number[];
  };
  subarray(start?: number, end?: number): Buffer;
  /** Unlike a Uint8Array's, it shares the memory. */
  slice(start?: number, end?: number): Buffer;
  equals(other: Uint8Array): boolean;
  compare(other: Uint8Array, otherStart?: number, otherEnd?: number, start?: number, end?: number): number;
  copy(target: Uint8Array, at?: number, start?: number, end?: number): number;
  /** After the text come an offset, a length and an encoding. The encoding may come early. */
  write(text: string, ...rest: (number | Encoding | undefined)[]): number;
  /** After the value come a start, an end and an encoding. The encoding may come early. */
  fill(value: Value, ...rest: (number | Encoding | undefined)[]): this;
  indexOf(value: Value, from?: number | Encoding, encoding?: Encoding): number;
  lastIndexOf(value: Value, from?: number | Encoding, encoding?: Encoding): number;
  includes(value: Value, from?: number | Encoding, encoding?: Encoding): boolean;
}
export {};
