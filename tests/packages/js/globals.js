// The web's globals and the `node:` modules. Every function gives a JSON value, or a promise of one.

import { Buffer as Imported } from "node:buffer";
import nodeCrypto, { createHash, createHmac } from "node:crypto";

const TEXT = "żółć 世界 🦀";
const PARTS = "href origin protocol username password host hostname port pathname search hash".split(" ");
const ENCODINGS = ["utf8", "utf16le", "latin1", "ascii", "base64", "base64url", "hex"];

/**
 * The result, or the name of the error. Messages differ.
 * @param {() => unknown} act
 */
function tried(act) {
  try {
    return act();
  } catch (error) {
    return `threw ${error.name}`;
  }
}

/** @param {ArrayBuffer | Uint8Array} bytes */
const hex = (bytes) => Buffer.from(bytes).toString("hex");
/** @param {URL} url */
const partsOf = (url) => PARTS.map((part) => url[part]);

export function urlsParse() {
  const urls = [
    ["HTTPS://us er:p@ss@Bücher.Example:443/a/../b c/./ż?q=ż '#f g"],
    ["http://0x7f.1:8080\\a"],
    ["http://[2001:db8:0:0:0:0:0:1]/"],
    ["../x?y", "https://example.com/a/b/c#d"],
    ["//other.example", new URL("wss://example.com")],
    ["mailto:a@example.com?subject=b"],
    ["file:///C|/a/../b"],
    ["blob:https://example.com/id"],
    ["http://example.com/\ud800\0"],
    ["/alone"],
    ["http://a b/"],
    ["http://example.com:65536"],
    ["https://example.com", "no base"],
    [""],
  ];
  return urls.map((given) => [URL.canParse(...given), tried(() => partsOf(new URL(...given)))]);
}

export function urlsChange() {
  const values = ["", "ftp", "x y", "8443", "?a#b", "//a/../ż"];
  const changed = (part, value) =>
    partsOf(Object.assign(new URL("http://u:p@example.com:81/a?b=c#d"), { [part]: value }));
  return [
    PARTS.map((part) => values.map((value) => tried(() => changed(part, value)))),
    [changed("host", "ż.example:99"), changed("href", "https://other.example/?z=1")],
  ];
}

export function searchParams() {
  const url = new URL("https://example.com/??b=2&a=1&&b=%zz%C5%BC%ff+x&c&=d=e");
  const params = url.searchParams;
  const seen = [
    [...params],
    params.size,
    params.get("b"),
    params.getAll("b"),
    params.get("z"),
    params.has("a", "2"),
  ];
  params.append("é ~!*'()", "&=+\ud800");
  params.set("b", 3);
  params.delete("c");
  params.sort();
  seen.push(url.href, JSON.stringify({ url }));
  url.search = "x=1&y=2&x=3";
  params.forEach((value, name) => params.delete(name, value));
  seen.push([...params.keys()], [...params.values()], url.search);
  params.delete("y");
  const inits = [
    { a: 1, b: [2, 3] },
    new Map([["k", "v"]]),
    new URLSearchParams("?q"),
    [["a"]],
    ["ab"],
    undefined,
  ];
  return [
    seen,
    url.href,
    inits.map((init) => tried(() => `${new URLSearchParams(init)}`)),
    `${{}.toString.call(params)}`,
  ];
}

export function textEncoder() {
  const encoder = new TextEncoder();
  const into = Array.from({ length: 22 }, (_, room) => {
    const bytes = new Uint8Array(room);
    const { read, written } = encoder.encodeInto(TEXT, bytes);
    return [read, written, hex(bytes)];
  });
  return [hex(encoder.encode(`${TEXT}\ud800`)), encoder.encode().length, encoder.encoding, into];
}

export function textDecoder() {
  const decoded = (label, options, bytes) =>
    tried(() => new TextDecoder(label, options).decode(Buffer.from(bytes, "hex")));
  const stream = new TextDecoder();
  const pieces = [...Buffer.from(`\ufeff${TEXT}`), 0xf0].map((byte) =>
    stream.decode(Uint8Array.of(byte), { stream: true }),
  );
  return [
    [pieces, stream.decode(), stream.decode(new DataView(Uint8Array.of(1, 65, 2).buffer, 1, 1))],
    [{}, { ignoreBOM: true }, { fatal: true }].map((options) =>
      decoded("utf8", options, "efbbbf41eda080c0e282"),
    ),
    [
      decoded("utf-16le", {}, "fffe3ed880dd"),
      decoded("utf-16be", {}, "0041"),
      decoded("shift_jis", {}, "82a0"),
    ],
    [decoded("iso-8859-2", {}, "bf"), decoded("no-such", {}, ""), decoded("utf-8", {}, "")],
    [new TextDecoder(" Latin1 ").encoding, tried(() => stream.decode("text"))],
  ];
}

export function clones() {
  const bytes = Uint8Array.of(1, 2, 3, 4);
  const error = new RangeError("far", { cause: { n: 1 } });
  const value = {
    at: new Date(5),
    pattern: /a/gi,
    big: 2n ** 70n,
    error,
    bytes,
    view: new DataView(bytes.buffer, 1, 2),
  };
  Object.assign(value, {
    map: new Map([[value, new Set([bytes])]]),
    sparse: Object.assign([], { 2: -0, more: 1 }),
  });
  const copy = structuredClone(value);
  bytes[1] = 9;
  const moved = new ArrayBuffer(2);
  class Point {
    x = 1;
  }
  return [
    [
      copy.at,
      `${copy.pattern}`,
      `${copy.big}`,
      copy.error instanceof RangeError,
      copy.error.message,
      copy.error.cause,
    ],
    [
      hex(copy.bytes),
      copy.view.getUint8(0),
      copy.view.buffer === copy.bytes.buffer,
      copy.map.get(copy).has(copy.bytes),
    ],
    [Object.keys(copy.sparse), Object.is(copy.sparse[2], -0), structuredClone(new Point()) instanceof Point],
    [structuredClone(JSON.parse('{"__proto__": 1}')), structuredClone(Object("a")) instanceof String],
    [
      structuredClone(moved, { transfer: [moved] }).byteLength,
      moved.byteLength,
      Buffer.isBuffer(structuredClone(Buffer.alloc(1))),
    ],
    [() => 1, Symbol(), new WeakMap(), Promise.resolve(), new Proxy({}, {})].map((it) =>
      tried(() => structuredClone({ it })),
    ),
  ];
}

export async function smallGlobals() {
  const order = [];
  queueMicrotask(() => order.push("job"));
  order.push("first");
  await null;
  const { name, code, message } = new DOMException("gone", "NotFoundError");
  const base64 = [btoa("\xff\0a"), atob(" /w Bh "), tried(() => btoa("ż")), tried(() => atob("*"))];
  return [order, name, code, message, base64, performance.now() >= 0, typeof process.env];
}

export function hashes() {
  const long = Buffer.alloc(1000, TEXT);
  const started = createHash("SHA256").update("61", "hex");
  return [
    ["md5", "sha1", "sha224", "sha256", "sha384", "sha512"].map((name) => [
      createHash(name).digest("hex"),
      createHash(name).update(TEXT).update(long).digest("base64url"),
      createHmac(name, "").update(TEXT).digest("base64"),
      hex(
        createHmac(name, long)
          .update(new Uint16Array([1, 2]))
          .digest(),
      ),
      nodeCrypto.hash(name, TEXT),
    ]),
    [started.copy().update("b").digest("hex"), started.digest("hex"), tried(() => started.update("c"))],
    [tried(() => createHash("no-such")), tried(() => createHash("md5").update(7))],
    ["ab", "ac", "a"].map((it) =>
      tried(() => nodeCrypto.timingSafeEqual(Buffer.from("ab"), Buffer.from(it))),
    ),
  ];
}

export function randomValues() {
  const drawn = new Set(Array.from({ length: 200 }, () => nodeCrypto.randomInt(-1, 2)));
  const filled = nodeCrypto.randomFillSync(new Uint32Array(6), 1, 4);
  return [
    [[...drawn].sort(), tried(() => nodeCrypto.randomInt(0)), filled[0], filled[5], filled.some(Boolean)],
    [nodeCrypto.randomBytes(9).toString("base64").length, nodeCrypto.webcrypto.randomUUID().length],
    tried(() => crypto.getRandomValues(new Float64Array(1))),
  ];
}

export async function subtle() {
  const { subtle } = crypto;
  const data = new TextEncoder().encode(TEXT);
  const key = await subtle.importKey("raw", data, { name: "HMAC", hash: "SHA-384" }, false, [
    "sign",
    "verify",
  ]);
  const verifier = await subtle.importKey("raw", data, { name: "hmac", hash: { name: "sha-1" } }, true, [
    "verify",
  ]);
  const signature = await subtle.sign("HMAC", key, data);
  const refused = [
    subtle.digest("MD5", data),
    subtle.digest("SHA-1", TEXT),
    subtle.sign("HMAC", verifier, data),
  ];
  const names = Promise.all(refused.map((it) => it.catch((error) => error.name)));
  return [
    await Promise.all(
      ["SHA-1", "sha-256", { name: "SHA-512" }].map((name) => subtle.digest(name, data).then(hex)),
    ),
    [
      hex(signature),
      await subtle.verify("HMAC", key, signature, data),
      await subtle.verify("HMAC", verifier, signature, data),
    ],
    [key.algorithm, key.type, key.usages, hex(await subtle.exportKey("raw", verifier)), await names],
  ];
}

export function bufferText() {
  const texts = [TEXT, "YQ", "YW Jj\nZA==", "-_+/Y", "61626g63", "616", ""];
  const bytes = Buffer.from([0xef, 0xbb, 0xbf, 0x41, 0xff, 0xc5, 0xbc]);
  const written = (...values) => {
    const buffer = Buffer.alloc(5);
    return [tried(() => buffer.write(...values)), hex(buffer)];
  };
  return [
    ENCODINGS.map((name) =>
      texts.slice(/^base|hex/.test(name) ? 1 : 0).map((text) => hex(Buffer.from(text, name))),
    ),
    ENCODINGS.map((name) => [bytes.toString(name), bytes.toString(name, 3, 5), bytes.toString(name, -1, 2)]),
    [
      written(TEXT),
      written(TEXT, 2),
      written("abcd", 1, 2),
      written("6162", "hex"),
      written("abc", 0, "ucs2"),
      written("a", 6),
    ],
    [
      Buffer.byteLength(TEXT),
      `${bytes}`,
      bytes,
      Buffer.from(bytes.toJSON()).equals(bytes),
      Imported === Buffer,
    ],
    [tried(() => Buffer.from(1)), tried(() => Buffer.from("a", "no-such")), tried(() => Buffer.alloc(-1))],
  ];
}

export function bufferBytes() {
  const buffer = Buffer.from("abcabc");
  buffer.slice(5)[0] = 100;
  const target = Buffer.alloc(4, "xy");
  const places = [undefined, 1, -3, -9, 9];
  return [
    ["ab", "", 99, Buffer.from("bd"), "z"].map((it) =>
      places.map((at) => [buffer.indexOf(it, at), buffer.lastIndexOf(it, at)]),
    ),
    [
      buffer.copy(target, 1, 2),
      `${target}`,
      buffer.includes("6364", "hex"),
      `${buffer.map((byte) => byte + 1)}`,
    ],
    [undefined, 3, 12].map((length) => hex(Buffer.concat([buffer, target], length))),
    ["abc", "abcabd", "abcabdd", "b", ""].map((other) => buffer.compare(Buffer.from(other))),
    [
      hex(Buffer.alloc(5).fill("ż", 1, 4)),
      hex(Buffer.alloc(2, 257)),
      hex(Buffer.from(new Uint16Array([258, 3]))),
    ],
  ];
}

export function bufferNumbers() {
  const names = [
    "Int8",
    "UInt8",
    "Int16LE",
    "Uint16BE",
    "Int32BE",
    "UInt32LE",
    "FloatLE",
    "DoubleBE",
    "IntBE",
    "UIntLE",
  ];
  const roundTrip = (name, value, offset) => {
    const buffer = Buffer.alloc(10).subarray(1);
    return tried(() => [
      buffer[`write${name}`](value, offset, 5),
      hex(buffer),
      `${buffer[`read${name}`](offset, 5)}`,
    ]);
  };
  return [
    names.map((name) => [1.5, -2, 200, 2 ** 31, 2 ** 38 + 1].map((value) => roundTrip(name, value, 1))),
    ["BigInt64LE", "BigUInt64BE"].map((name) => [-2n, 2n ** 63n].map((value) => roundTrip(name, value, 0))),
    names.map((name) => roundTrip(name, 1, 8)),
  ];
}
