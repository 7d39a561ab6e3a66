import { type BufferSource } from "./bytes.ts";
type Algorithm =
  | string
  | {
      name: string;
    };
type Usage = "sign" | "verify";
/** `importKey` makes these. */
export declare class CryptoKey {
  readonly type = "secret";
  readonly algorithm: {
    name: "HMAC";
    hash: {
      name: string;
    };
    length: number;
  };
  readonly extractable: boolean;
  readonly usages: Usage[];
}
export declare const subtle: {
  digest(algorithm: Algorithm, data: BufferSource): Promise<ArrayBuffer>;
  importKey(
    format: "raw",
    data: BufferSource,
    algorithm: {
      name: string;
      hash: Algorithm;
      length?: number;
    },
    extractable: boolean,
    usages: Iterable<Usage>,
  ): Promise<CryptoKey>;
  exportKey(format: "raw", key: CryptoKey): Promise<ArrayBuffer>;
  sign(algorithm: Algorithm, key: CryptoKey, data: BufferSource): Promise<ArrayBuffer>;
  verify(algorithm: Algorithm, key: CryptoKey, signature: BufferSource, data: BufferSource): Promise<boolean>;
};
export {};
