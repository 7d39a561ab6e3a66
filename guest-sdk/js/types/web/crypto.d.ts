declare function getRandomValues<T extends ArrayBufferView>(array: T): T;
declare function randomUUID(): `${string}-${string}-${string}-${string}-${string}`;
export declare const crypto: {
  getRandomValues: typeof getRandomValues;
  randomUUID: typeof randomUUID;
  subtle: {
    digest(
      algorithm:
        | string
        | {
            name: string;
          },
      data: import("./bytes.ts").BufferSource,
    ): Promise<ArrayBuffer>;
    importKey(
      format: "raw",
      data: import("./bytes.ts").BufferSource,
      algorithm: {
        name: string;
        hash:
          | string
          | {
              name: string;
            };
        length?: number;
      },
      extractable: boolean,
      usages: Iterable<"sign" | "verify">,
    ): Promise<import("./subtle.ts").CryptoKey>;
    exportKey(format: "raw", key: import("./subtle.ts").CryptoKey): Promise<ArrayBuffer>;
    sign(
      algorithm:
        | string
        | {
            name: string;
          },
      key: import("./subtle.ts").CryptoKey,
      data: import("./bytes.ts").BufferSource,
    ): Promise<ArrayBuffer>;
    verify(
      algorithm:
        | string
        | {
            name: string;
          },
      key: import("./subtle.ts").CryptoKey,
      signature: import("./bytes.ts").BufferSource,
      data: import("./bytes.ts").BufferSource,
    ): Promise<boolean>;
  };
};
export {};
