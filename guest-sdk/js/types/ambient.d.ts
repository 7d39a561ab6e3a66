// The globals and modules that a run has beyond the language's own.

declare const console: typeof import("./web/console.ts").console;
declare const crypto: typeof import("./web/crypto.ts").crypto;
declare const performance: typeof import("./web/time.ts").performance;
declare const process: typeof import("./web/process.ts").process;
declare const structuredClone: typeof import("./web/clone.ts").structuredClone;

declare const Buffer: typeof import("./web/buffer.ts").Buffer;
type Buffer = import("./web/buffer.ts").Buffer;
declare const CryptoKey: typeof import("./web/subtle.ts").CryptoKey;
type CryptoKey = import("./web/subtle.ts").CryptoKey;
declare const TextDecoder: typeof import("./web/encoding.ts").TextDecoder;
type TextDecoder = import("./web/encoding.ts").TextDecoder;
declare const TextEncoder: typeof import("./web/encoding.ts").TextEncoder;
type TextEncoder = import("./web/encoding.ts").TextEncoder;
declare const URL: typeof import("./web/url.ts").URL;
type URL = import("./web/url.ts").URL;
declare const URLSearchParams: typeof import("./web/search-params.ts").URLSearchParams;
type URLSearchParams = import("./web/search-params.ts").URLSearchParams;

declare class DOMException extends Error {
  constructor(message?: string, name?: string);
  readonly code: number;
}

declare function atob(base64: string): string;
declare function btoa(bytes: string): string;
declare function queueMicrotask(job: () => void): void;

declare module "node:buffer" {
  export const Buffer: typeof import("./web/buffer.ts").Buffer;
  export type Buffer = import("./web/buffer.ts").Buffer;
}

declare module "node:crypto" {
  const crypto: typeof import("./web/node-crypto.ts");
  export = crypto;
}

declare module "node:process" {
  export = process;
}

declare module "node:url" {
  export const URL: typeof import("./web/url.ts").URL;
  export type URL = import("./web/url.ts").URL;
  export const URLSearchParams: typeof import("./web/search-params.ts").URLSearchParams;
  export type URLSearchParams = import("./web/search-params.ts").URLSearchParams;
}
