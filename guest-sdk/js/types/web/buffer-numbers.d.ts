type Order = "LE" | "BE";
type Small = `${"U" | ""}Int8` | `${`${"U" | ""}Int${16 | 32}` | "Float" | "Double"}${Order}`;
type Big = `Big${"U" | ""}Int64${Order}`;
type AnyWidth = `${"U" | ""}Int${Order}`;
export type NumberMethods = Record<`read${Small}`, (offset?: number) => number> &
  Record<`write${Small}`, (value: number, offset?: number) => number> &
  Record<`read${Big}`, (offset?: number) => bigint> &
  Record<`write${Big}`, (value: bigint, offset?: number) => number> &
  Record<`read${AnyWidth}`, (offset: number, width: number) => number> &
  Record<`write${AnyWidth}`, (value: number, offset: number, width: number) => number>;
export declare function checkIndex(name: string, value: number, most: number): number;
export declare function addNumberMethods(prototype: object): void;
export {};
