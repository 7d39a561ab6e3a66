export type BufferSource = ArrayBufferLike | ArrayBufferView;
export declare function isArrayBuffer(value: unknown): value is ArrayBufferLike;
/** A view of the same memory. */
export declare function bytesOf(source: BufferSource, name: string): Uint8Array;
export declare function toUtf8(text: string): ReturnType<typeof Uint8Array.of>;
/** What is not UTF-8 becomes U+FFFD, and a byte order mark stays. */
export declare function fromUtf8(bytes: Uint8Array): string;
export declare function concat(parts: readonly Uint8Array[]): ReturnType<typeof Uint8Array.of>;
/** It looks at every byte, so that its time says nothing of where they differ. */
export declare function areEqual(a: Uint8Array, b: Uint8Array): boolean;
