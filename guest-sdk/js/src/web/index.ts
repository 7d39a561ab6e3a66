// The globals and `node:` modules that a program has beyond the language's own. ../ambient.d.ts declares them.
// The engine has `atob`, `btoa`, `DOMException` and `queueMicrotask` already.

import { random } from "../wall/random.ts";
import { Buffer } from "./buffer.ts";
import { structuredClone, uncloneable } from "./clone.ts";
import { console } from "./console.ts";
import { crypto } from "./crypto.ts";
import { TextDecoder, TextEncoder } from "./encoding.ts";
import { installIntl } from "./intl/index.ts";
import * as nodeCrypto from "./node-crypto.ts";
import { process } from "./process.ts";
import { URLSearchParams } from "./search-params.ts";
import { CryptoKey } from "./subtle.ts";
import { performance, waits } from "./time.ts";
import { URL } from "./url.ts";

export const nodeModules: Record<string, object> = {
  "node:buffer": { Buffer, atob, btoa },
  "node:crypto": { ...nodeCrypto },
  "node:process": process,
  "node:url": { URL, URLSearchParams },
};

export function installWeb(): void {
  Math.random = random;
  const classes = { CryptoKey, TextDecoder, TextEncoder, URL, URLSearchParams };
  for (const [name, { prototype }] of Object.entries(classes)) {
    Object.defineProperty(prototype, Symbol.toStringTag, { value: name, configurable: true });
    uncloneable.add(prototype);
  }
  Object.assign(globalThis, classes, waits, {
    Buffer,
    console,
    crypto,
    performance,
    process,
    structuredClone,
  });
  Object.assign(globalThis, { global: globalThis, self: globalThis });
  installIntl();
}
