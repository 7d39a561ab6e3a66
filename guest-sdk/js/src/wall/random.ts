// The two sources of randomness: the run's seed, and the host's secret bytes.

import { natives } from "./natives.ts";
import { isTopLevel, refuseAtTopLevel } from "./top-level.ts";

/** In decimal. A plugin's call has no seed, and draws one. */
let seed: string | undefined;
/** The state of `random`. */
let state: bigint | undefined;

export function seedRandom(digits: string): void {
  seed = digits;
}

const fixedRandom = Math.random;

/** SplitMix64, so that the numbers follow from the seed. */
export function random(): number {
  if (isTopLevel()) {
    refuseAtTopLevel("Math.random()");
    return fixedRandom();
  }
  state ??= seed ? BigInt(seed) : new DataView(secretBytes(8).buffer).getBigUint64(0, true);
  state = BigInt.asUintN(64, state + 0x9e3779b97f4a7c15n);
  let mixed = BigInt.asUintN(64, (state ^ (state >> 30n)) * 0xbf58476d1ce4e5b9n);
  mixed = BigInt.asUintN(64, (mixed ^ (mixed >> 27n)) * 0x94d049bb133111ebn);
  return Number((mixed ^ (mixed >> 31n)) >> 11n) / 2 ** 53;
}

export function secretBytes(length: number): Uint8Array<ArrayBuffer> {
  if (isTopLevel()) {
    throw new Error("every run would share what the top level draws from `crypto`: call it in a function");
  }
  const bytes = natives.askBytes("random", String(length));
  if (bytes?.length !== length) throw new RangeError(`the host would not give ${length} random bytes`);
  return bytes;
}
