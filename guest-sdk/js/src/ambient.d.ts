// The globals and modules that a run has beyond the language's own.

declare const console: typeof import("../types/web/console.ts").console;
declare const crypto: typeof import("../types/web/crypto.ts").crypto;
declare const performance: typeof import("../types/web/time.ts").performance;
declare const process: typeof import("../types/web/process.ts").process;
declare const structuredClone: typeof import("../types/web/clone.ts").structuredClone;

declare const Buffer: typeof import("../types/web/buffer.ts").Buffer;
type Buffer = import("../types/web/buffer.ts").Buffer;
declare const CryptoKey: typeof import("../types/web/subtle.ts").CryptoKey;
type CryptoKey = import("../types/web/subtle.ts").CryptoKey;
declare const TextDecoder: typeof import("../types/web/encoding.ts").TextDecoder;
type TextDecoder = import("../types/web/encoding.ts").TextDecoder;
declare const TextEncoder: typeof import("../types/web/encoding.ts").TextEncoder;
type TextEncoder = import("../types/web/encoding.ts").TextEncoder;
declare const URL: typeof import("../types/web/url.ts").URL;
type URL = import("../types/web/url.ts").URL;
declare const URLSearchParams: typeof import("../types/web/search-params.ts").URLSearchParams;
type URLSearchParams = import("../types/web/search-params.ts").URLSearchParams;

declare class DOMException extends Error {
  constructor(message?: string, name?: string);
  readonly code: number;
}

declare function atob(base64: string): string;
declare function btoa(bytes: string): string;
declare function queueMicrotask(job: () => void): void;

declare module "node:buffer" {
  export const Buffer: typeof import("../types/web/buffer.ts").Buffer;
  export type Buffer = import("../types/web/buffer.ts").Buffer;
}

declare module "node:crypto" {
  const crypto: typeof import("../types/web/node-crypto.ts");
  export = crypto;
}

declare module "node:process" {
  export = process;
}

declare module "node:url" {
  export const URL: typeof import("../types/web/url.ts").URL;
  export type URL = import("../types/web/url.ts").URL;
  export const URLSearchParams: typeof import("../types/web/search-params.ts").URLSearchParams;
  export type URLSearchParams = import("../types/web/search-params.ts").URLSearchParams;
}
