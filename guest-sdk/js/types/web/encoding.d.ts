import { type BufferSource } from "./bytes.ts";
export declare class TextEncoder {
  get encoding(): string;
  encode(text?: string): ReturnType<typeof Uint8Array.of>;
  /** Writes as many whole characters as fit. */
  encodeInto(
    text: string,
    into: Uint8Array,
  ): {
    read: number;
    written: number;
  };
}
export declare class TextDecoder {
  #private;
  constructor(
    label?: string,
    options?: {
      fatal?: boolean;
      ignoreBOM?: boolean;
    },
  );
  get encoding(): string;
  get fatal(): boolean;
  get ignoreBOM(): boolean;
  decode(
    input?: BufferSource,
    options?: {
      stream?: boolean;
    },
  ): string;
}
