declare global {
  interface JSON {
    rawJSON(text: string): unknown;
  }
}
/** What a value is once it has been written as JSON and read back. A `Date`, for one, is then a string. */
export type Stored<T> = unknown extends T
  ? T
  : T extends string | number | boolean | null | undefined
    ? T
    : T extends bigint
      ? number | bigint
      : T extends {
            toJSON(): infer Json;
          }
        ? Stored<Json>
        : T extends ReadonlyMap<unknown, infer Value>
          ? Record<string, Stored<Value>>
          : T extends ReadonlySet<infer Item>
            ? Stored<Item>[]
            : T extends symbol | ((...values: never) => unknown)
              ? undefined
              : {
                  [Key in keyof T]: Stored<T[Key]>;
                };
/** A value that has been written already, and that `stringify` passes on as it is. */
export declare class Written {
  readonly text: string;
  constructor(text: string);
}
/** An integer that a number cannot hold is a bigint. */
export declare function parse(text: string): unknown;
/** `undefined` is written as null, or as a member of an object is left out. */
export declare function stringify(value: unknown): string;
/** The value as it will be read back. */
export declare function copy(value: unknown): unknown;
/** As `stringify`, for a value that must be read back with the types that it has now. */
export declare function stringifyExactly(value: unknown, name: string): string;
/** Any value, for people. It never throws. */
export declare function preview(value: unknown): string;
