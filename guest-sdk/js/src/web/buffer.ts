// Buffer, as Node.js has it.

import { codecOf, type Encoding, fitting, isEncoding, unitSize } from "./buffer-encodings.ts";
import { addNumberMethods, checkIndex, type NumberMethods } from "./buffer-numbers.ts";
import { areEqual, type BufferSource, bytesOf, concat, isArrayBuffer } from "./bytes.ts";

const MOST_BYTES = 2 ** 31 - 1;

type Value = string | number | Uint8Array;

/** Uint8Array's type, without the members whose types Buffer changes. */
const Base = Uint8Array as unknown as new (
  source: unknown,
  offset?: number,
  length?: number,
) => Uint8Array<ArrayBuffer> & NumberMethods;

export class Buffer extends Base {
  /** The methods that it inherits call this too, with Uint8Array's arguments. */
  constructor(source: unknown, offsetOrEncoding?: number | Encoding, length?: number) {
    const isText = typeof source === "string";
    super(
      isText ? codecOf(offsetOrEncoding as Encoding).toBytes(source) : source,
      offsetOrEncoding as number,
      length,
    );
  }

  static from(text: string, encoding?: Encoding): Buffer;
  static from(memory: ArrayBufferLike, offset?: number, length?: number): Buffer;
  static from(bytes: ArrayLike<number> | { type: "Buffer"; data: number[] }): Buffer;
  static from(source: unknown, offsetOrEncoding?: number | Encoding, length?: number): Buffer {
    const plain = source instanceof String ? String(source) : source;
    if (typeof plain === "string" || isArrayBuffer(plain)) return new Buffer(plain, offsetOrEncoding, length);
    const { type, data, length: count } = Object(plain) as Record<string, unknown>;
    if (typeof plain === "object" && count !== undefined) return new Buffer(plain);
    if (type === "Buffer" && Array.isArray(data)) return new Buffer(data);
    throw new TypeError("`Buffer.from` takes a string, an ArrayBuffer or a list of bytes");
  }

  static alloc(length: number, fill?: Value, encoding?: Encoding): Buffer {
    const buffer = new Buffer(checkIndex("length", length, MOST_BYTES));
    return fill === undefined ? buffer : buffer.fill(fill, 0, length, encoding);
  }

  static allocUnsafe = (length: number): Buffer => Buffer.alloc(length);
  static allocUnsafeSlow = Buffer.allocUnsafe;
  static isEncoding = isEncoding;

  static isBuffer(value: unknown): value is Buffer {
    return value instanceof Buffer;
  }

  static byteLength(value: string | BufferSource, encoding?: Encoding): number {
    return (typeof value === "string" ? codecOf(encoding).toBytes(value) : bytesOf(value, "value")).length;
  }

  static concat(parts: readonly Uint8Array[], length?: number): Buffer {
    const whole = concat(parts.map(checked));
    return new Buffer(length === undefined ? whole.buffer : whole.buffer.transferToFixedLength(length));
  }

  static compare(a: Uint8Array, b: Uint8Array): number {
    checked(b);
    const at = checked(a).findIndex((byte, index) => byte !== b[index]);
    return Math.sign(at < 0 ? a.length - b.length : (a[at] ?? 0) - (b[at] ?? -1));
  }

  override toString(encoding?: Encoding, start = 0, end = this.length): string {
    return codecOf(encoding).toText(bytesOf(this, "this").subarray(Math.max(start, 0), Math.max(end, 0)));
  }

  override toLocaleString(): string {
    return this.toString();
  }

  toJSON(): { type: "Buffer"; data: number[] } {
    return { type: "Buffer", data: [...this] };
  }

  override subarray(start?: number, end?: number): Buffer {
    return super.subarray(start, end) as Buffer;
  }

  /** Unlike a Uint8Array's, it shares the memory. */
  override slice(start?: number, end?: number): Buffer {
    return this.subarray(start, end);
  }

  equals(other: Uint8Array): boolean {
    return areEqual(this, checked(other));
  }

  compare(other: Uint8Array, otherStart?: number, otherEnd?: number, start?: number, end?: number): number {
    return Buffer.compare(this.subarray(start, end), checked(other).subarray(otherStart, otherEnd));
  }

  copy(target: Uint8Array, at = 0, start = 0, end = this.length): number {
    const room = Math.max(checked(target).length - checkIndex("at", at, MOST_BYTES), 0);
    const range = [checkIndex("start", start, this.length), checkIndex("end", end, MOST_BYTES)] as const;
    const copied = this.subarray(...range).subarray(0, room);
    if (room > 0) target.set(copied, at);
    return copied.length;
  }

  /** After the text come an offset, a length and an encoding. The encoding may come early. */
  write(text: string, ...rest: (number | Encoding | undefined)[]): number {
    const [[offset = 0, length = this.length], encoding] = splitEncoding(rest);
    const room = Math.min(
      this.length - checkIndex("offset", offset, this.length),
      checkIndex("length", length, this.length),
    );
    const bytes = codecOf(encoding).toBytes(text);
    const count = fitting(bytes, room, codecOf(encoding));
    this.set(bytes.subarray(0, count), offset);
    return count;
  }

  /** After the value come a start, an end and an encoding. The encoding may come early. */
  override fill(value: Value, ...rest: (number | Encoding | undefined)[]): this {
    const [[start = 0, end = this.length], encoding] = splitEncoding(rest);
    const pattern = patternOf(value === "" ? 0 : value, encoding);
    if (pattern.length === 0) throw new TypeError("`value` has no bytes to fill with");
    checkIndex("start", start, MOST_BYTES);
    checkIndex("end", end, this.length);
    if (pattern.length === 1) return super.fill(pattern[0] ?? 0, start, end);
    for (let at = start; at < end; at += pattern.length) this.set(pattern.subarray(0, end - at), at);
    return this;
  }

  override indexOf(value: Value, from?: number | Encoding, encoding?: Encoding): number {
    return search(this, value, [from, encoding], 1);
  }

  override lastIndexOf(value: Value, from?: number | Encoding, encoding?: Encoding): number {
    return search(this, value, [from, encoding], -1);
  }

  override includes(value: Value, from?: number | Encoding, encoding?: Encoding): boolean {
    return this.indexOf(value, from, encoding) >= 0;
  }
}

addNumberMethods(Buffer.prototype);
// Packages such as safer-buffer copy these with `for (key in Buffer)`.
for (const name of ["alloc", "byteLength", "compare", "concat", "from", "isBuffer"]) {
  Object.defineProperty(Buffer, name, { enumerable: true });
}

function checked(bytes: Uint8Array): Uint8Array {
  if (bytes instanceof Uint8Array) return bytes;
  throw new TypeError("a Buffer or a Uint8Array is needed");
}

function splitEncoding(
  values: (number | Encoding | undefined)[],
): [(number | undefined)[], Encoding | undefined] {
  const at = values.findIndex((value) => typeof value === "string");
  return [(at < 0 ? values : values.slice(0, at)) as number[], values[at] as Encoding | undefined];
}

function patternOf(value: Value, encoding: Encoding | undefined): Uint8Array {
  if (typeof value === "string") return codecOf(encoding).toBytes(value);
  return typeof value === "number" ? Uint8Array.of(value) : checked(value);
}

function search(bytes: Buffer, value: Value, rest: (number | Encoding | undefined)[], step: 1 | -1): number {
  const [[given], encoding] = splitEncoding(rest);
  const [pattern, unit] = [patternOf(value, encoding), unitSize(encoding)];
  const last = bytes.length - pattern.length;
  let at = Math.trunc(Number(given));
  if (Number.isNaN(at)) at = step > 0 ? 0 : last;
  else if (at < 0) at += bytes.length;
  if (pattern.length === 0) return Math.min(Math.max(at, 0), last);
  const isHere = (byte: number, index: number) => bytes[at + index] === byte;
  for (at = step > 0 ? Math.max(at, 0) : Math.min(at, last); at >= 0 && at <= last; at += step) {
    if (bytes[at] === pattern[0] && at % unit === 0 && pattern.every(isHere)) return at;
  }
  return -1;
}
