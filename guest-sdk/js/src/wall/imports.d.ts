// The interfaces that guest.wit imports.

declare module "flatrun:program/snapshot@0.1.0" {
  export function get(key: string): string | null;
  export function scan(prefix: string, after: string | null, limit: number): { key: string; value: string }[];
  export function cells(start: bigint, limit: number): import("./wit.ts").Cell[];
  export function blob(digest: string, offset: bigint, length: number): Uint8Array | null;
}

declare module "wasi:cli/stderr@0.2.12" {
  export function getStderr(): { blockingWriteAndFlush(bytes: Uint8Array): void };
}

declare module "wasi:random/random@0.2.12" {
  export function getRandomBytes(length: bigint): Uint8Array;
  export function getRandomU64(): bigint;
}
