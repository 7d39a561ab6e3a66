export interface Tool<Input = unknown> {
  description: string;
  /** A JSON Schema for the input: an object. A model is shown it, and `call` does the checking. */
  parameters: object;
  /** It changes nothing, so it may be run again after a crash. */
  regeneratable?: boolean;
  /** Returns any JSON value, or an `Output`. `idempotencyKey` is the same for each attempt. */
  call(
    input: Input,
    request: {
      session: string;
      idempotencyKey: string;
    },
  ): unknown;
}
/** Throw it where the same input would fail again, so that the work is not retried. */
export declare class InvalidInput extends Error {}
/** A result with attachments. */
export declare class Output {
  readonly value: unknown;
  readonly attachments: {
    mediaType: string;
    bytes: Uint8Array;
  }[];
  constructor(value: unknown, attachments: Output["attachments"]);
}
