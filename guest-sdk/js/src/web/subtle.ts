// crypto.subtle, for hashes and HMAC. Its promises are settled at once.

import { natives } from "../wall/natives.ts";
import { areEqual, type BufferSource, bytesOf } from "./bytes.ts";

const HASHES = ["SHA-1", "SHA-256", "SHA-384", "SHA-512"];
const UNSUPPORTED = ["decrypt", "deriveBits", "deriveKey", "encrypt", "generateKey", "unwrapKey", "wrapKey"];

type Algorithm = string | { name: string };
type Usage = "sign" | "verify";

const secrets = new WeakMap<CryptoKey, { bytes: Uint8Array<ArrayBuffer>; hash: string }>();

/** `importKey` makes these. */
export class CryptoKey {
  readonly type = "secret";
  declare readonly algorithm: { name: "HMAC"; hash: { name: string }; length: number };
  declare readonly extractable: boolean;
  declare readonly usages: Usage[];
}

function unsupported(what: string): DOMException {
  const has = `it has digests and HMAC, with ${HASHES.join(", ")} and raw keys`;
  return new DOMException(`crypto.subtle does not support ${what}: ${has}`, "NotSupportedError");
}

function nameOf(algorithm: Algorithm, known: string[]): string {
  const name = String(typeof algorithm === "object" ? algorithm.name : algorithm);
  if (!known.includes(name.toUpperCase())) throw unsupported(name);
  return name.toUpperCase();
}

function hash(name: string, data: BufferSource, key?: Uint8Array): Uint8Array<ArrayBuffer> {
  return natives.hash(name.replace("SHA-", "sha"), bytesOf(data, "data"), key) as Uint8Array<ArrayBuffer>;
}

function secretOf(key: CryptoKey) {
  const secret = secrets.get(key);
  if (!secret) throw new TypeError("`key` must be a CryptoKey from `importKey`");
  return secret;
}

function mac(
  algorithm: Algorithm,
  key: CryptoKey,
  usage: Usage,
  data: BufferSource,
): Uint8Array<ArrayBuffer> {
  nameOf(algorithm, ["HMAC"]);
  const secret = secretOf(key);
  if (!key.usages.includes(usage)) throw new DOMException(`this key may not ${usage}`, "InvalidAccessError");
  return hash(secret.hash, data, secret.bytes);
}

export const subtle = {
  async digest(algorithm: Algorithm, data: BufferSource): Promise<ArrayBuffer> {
    return hash(nameOf(algorithm, HASHES), data).buffer;
  },

  async importKey(
    format: "raw",
    data: BufferSource,
    algorithm: { name: string; hash: Algorithm; length?: number },
    extractable: boolean,
    usages: Iterable<Usage>,
  ): Promise<CryptoKey> {
    if (format !== "raw") throw unsupported(`the format ${format}`);
    const [name, hash] = [nameOf(algorithm, ["HMAC"]), nameOf(algorithm.hash, HASHES)];
    const [bytes, allowed] = [bytesOf(data, "data").slice(), [...new Set(usages)]];
    const length = bytes.length * 8;
    if (length === 0 || (algorithm.length ?? length) !== length) {
      throw new DOMException("the key is empty, or does not have the given length", "DataError");
    }
    if (allowed.length === 0 || allowed.some((usage) => usage !== "sign" && usage !== "verify")) {
      throw new DOMException("an HMAC key's usages are sign, verify or both", "SyntaxError");
    }
    const facts = {
      algorithm: { name, hash: { name: hash }, length },
      extractable: !!extractable,
      usages: allowed,
    };
    const key = Object.freeze(Object.assign(new CryptoKey(), facts));
    secrets.set(key, { bytes, hash });
    return key;
  },

  async exportKey(format: "raw", key: CryptoKey): Promise<ArrayBuffer> {
    if (format !== "raw") throw unsupported(`the format ${format}`);
    const { bytes } = secretOf(key);
    if (!key.extractable) throw new DOMException("this key is not extractable", "InvalidAccessError");
    return bytes.slice().buffer;
  },

  async sign(algorithm: Algorithm, key: CryptoKey, data: BufferSource): Promise<ArrayBuffer> {
    return mac(algorithm, key, "sign", data).buffer;
  },

  async verify(
    algorithm: Algorithm,
    key: CryptoKey,
    signature: BufferSource,
    data: BufferSource,
  ): Promise<boolean> {
    return areEqual(mac(algorithm, key, "verify", data), bytesOf(signature, "signature"));
  },
};

for (const name of UNSUPPORTED) Reflect.set(subtle, name, () => Promise.reject(unsupported(`\`${name}\``)));
