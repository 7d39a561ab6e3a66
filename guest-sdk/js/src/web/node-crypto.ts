// The module `node:crypto`: hashes, HMAC and random values, with no promises.

import { natives } from "../wall/natives.ts";
import { secretBytes } from "../wall/random.ts";
import { Buffer } from "./buffer.ts";
import type { Encoding } from "./buffer-encodings.ts";
import { areEqual, type BufferSource, bytesOf, concat } from "./bytes.ts";
import { crypto } from "./crypto.ts";

const HASHES = ["md5", "sha1", "sha224", "sha256", "sha384", "sha512"];
/** `randomInt` draws this many values, from six bytes. */
const RANGE = 2 ** 48;

type Data = string | BufferSource;

export const webcrypto = crypto;
export const { getRandomValues, randomUUID, subtle } = crypto;

/** A hash or an HMAC. */
class Hash {
  readonly #name: string;
  readonly #key: Uint8Array | undefined;
  #parts: Uint8Array[] | undefined = [];

  constructor(algorithm: string, key?: Uint8Array) {
    this.#name = algorithm.toLowerCase().replace(/^sha-/, "sha");
    this.#key = key;
    if (!HASHES.includes(this.#name)) {
      throw new Error(`the hash "${algorithm}" is not supported: there are ${HASHES.join(", ")}`);
    }
  }

  update(data: Data, encoding?: Encoding): this {
    this.#open().push(copyOf(data, "data", encoding));
    return this;
  }

  copy(): Hash {
    return new Hash(this.#name, this.#key).update(concat(this.#open()));
  }

  digest(): Buffer;
  digest(encoding: Encoding): string;
  digest(encoding?: Encoding | "buffer"): Buffer | string {
    const digest = Buffer.from(natives.hash(this.#name, concat(this.#open()), this.#key) as Uint8Array);
    this.#parts = undefined;
    return encoding === undefined || encoding === "buffer" ? digest : digest.toString(encoding);
  }

  #open(): Uint8Array[] {
    if (!this.#parts) throw new Error("`digest` was already called");
    return this.#parts;
  }
}

function copyOf(data: Data, name: string, encoding?: Encoding): Uint8Array {
  return typeof data === "string" ? Buffer.from(data, encoding) : bytesOf(data, name).slice();
}

/** Without this, a callback would never be called. */
function refuseCallback(name: string, values: unknown[]): void {
  if (values.some((value) => typeof value === "function")) {
    throw new TypeError(`\`${name}\` takes no callback here: use what it returns`);
  }
}

export function getHashes(): string[] {
  return [...HASHES];
}

export function createHash(algorithm: string): Hash {
  return new Hash(algorithm);
}

export function createHmac(algorithm: string, key: Data, options?: { encoding?: Encoding }): Hash {
  return new Hash(algorithm, copyOf(key, "key", options?.encoding));
}

export function hash(algorithm: string, data: Data, encoding?: Encoding): string;
export function hash(algorithm: string, data: Data, encoding: "buffer"): Buffer;
export function hash(algorithm: string, data: Data, encoding = "hex"): Buffer | string {
  return new Hash(algorithm).update(data).digest(encoding as Encoding);
}

export function randomBytes(length: number, ...rest: never[]): Buffer {
  refuseCallback("randomBytes", rest);
  return getRandomValues(Buffer.alloc(length));
}

export function randomFillSync<T extends BufferSource>(target: T, offset = 0, length?: number): T {
  const bytes = bytesOf(target, "target");
  const width = Number(Reflect.get(target, "BYTES_PER_ELEMENT") ?? 1);
  const size = length === undefined ? bytes.length - offset * width : length * width;
  bytes.set(randomBytes(size), offset * width);
  return target;
}

/** From `min`, or 0, up to but not including `max`. */
export function randomInt(...limits: [max: number] | [min: number, max: number]): number {
  refuseCallback("randomInt", limits);
  const [min, max] = limits[1] === undefined ? [0, limits[0]] : [limits[0], limits[1]];
  const count = max - min;
  if (!Number.isSafeInteger(min) || !Number.isSafeInteger(max) || count <= 0 || count >= RANGE) {
    throw new RangeError("`randomInt` takes integers, with `max` above `min` by less than 2**48");
  }
  // A draw from the last, partial round would favour the low numbers.
  for (;;) {
    const drawn = secretBytes(6).reduce((sum, byte) => sum * 256 + byte, 0);
    if (drawn < RANGE - (RANGE % count)) return min + (drawn % count);
  }
}

export function timingSafeEqual(a: BufferSource, b: BufferSource): boolean {
  const [left, right] = [bytesOf(a, "a"), bytesOf(b, "b")];
  if (left.length !== right.length) throw new RangeError("`timingSafeEqual` takes two of the same length");
  return areEqual(left, right);
}
