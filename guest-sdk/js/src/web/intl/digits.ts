// The options for digits and rounding, which Intl.NumberFormat and Intl.PluralRules share.

import { type Options, choice, integer, keysOf } from "./options.ts";

const MODES = {
  ceil: "ceiling",
  floor: "floor",
  expand: "up",
  trunc: "down",
  halfCeil: "half-ceiling",
  halfFloor: "half-floor",
  halfExpand: "half-up",
  halfTrunc: "half-down",
  halfEven: "half-even",
};
const INCREMENTS = [1, 2, 5, 10, 20, 25, 50, 100, 200, 250, 500, 1000, 2000, 2500, 5000];

export const NOTATIONS = ["standard", "scientific", "engineering", "compact"] as const;

type Range = [least: number, most: number];

export interface Digits {
  /** The words for these options in an ICU number skeleton. */
  skeleton: string;
  counts: Options;
  rounding: Options;
}

function fractionRange(given: [unknown, unknown], [usualLeast, usualMost]: Range): Range {
  const least = integer("minimumFractionDigits", given[0], 0, 100);
  const most = integer("maximumFractionDigits", given[1], 0, 100) ?? Math.max(usualMost, least ?? 0);
  if (least === undefined) return [Math.min(usualLeast, most), most];
  if (least > most)
    throw new RangeError("`maximumFractionDigits` must not be less than `minimumFractionDigits`");
  return [least, most];
}

function significantRange(given: [unknown, unknown]): Range {
  const least = integer("minimumSignificantDigits", given[0], 1, 21) ?? 1;
  return [least, integer("maximumSignificantDigits", given[1], least, 21) ?? 21];
}

function incrementWord(
  increment: number,
  fraction: Range | undefined,
  significant: Range | undefined,
): string {
  if (!fraction || significant)
    throw new TypeError("`roundingIncrement` cannot be used with significant digits");
  const [least, most] = fraction;
  if (least !== most) throw new RangeError("`roundingIncrement` needs a fixed number of fraction digits");
  const digits = `${increment}`.padStart(most + 1, "0");
  return `precision-increment/${most ? `${digits.slice(0, -most)}.${digits.slice(-most)}` : digits}`;
}

function precisionWord(
  fraction: Range | undefined,
  significant: Range | undefined,
  priority: string,
): string {
  const places = fraction && `.${"0".repeat(fraction[0]).padEnd(fraction[1], "#")}`;
  const figures = significant && "@".repeat(significant[0]).padEnd(significant[1], "#");
  if (places && figures) return `${places}/${figures}${priority === "morePrecision" ? "r" : "s"}`;
  return (places ?? figures) as string;
}

/** `usual` is how many fraction digits there are if the options do not say. */
export function readDigits(options: Options, usual: Range, isCompact: boolean): Digits {
  const minimumIntegerDigits = integer("minimumIntegerDigits", options.minimumIntegerDigits, 1, 21) ?? 1;
  const places: [unknown, unknown] = [options.minimumFractionDigits, options.maximumFractionDigits];
  const figures: [unknown, unknown] = [options.minimumSignificantDigits, options.maximumSignificantDigits];
  const roundingIncrement = integer("roundingIncrement", options.roundingIncrement, 1, 5000) ?? 1;
  if (!INCREMENTS.includes(roundingIncrement)) {
    throw new RangeError(`\`roundingIncrement\` must be one of ${INCREMENTS.join(", ")}`);
  }
  const roundingMode = choice(options, "roundingMode", keysOf(MODES)) ?? "halfExpand";
  let roundingPriority =
    choice(options, "roundingPriority", ["auto", "morePrecision", "lessPrecision"]) ?? "auto";
  const trailingZeroDisplay = choice(options, "trailingZeroDisplay", ["auto", "stripIfInteger"]) ?? "auto";

  const hasPlaces = places[0] !== undefined || places[1] !== undefined;
  const hasFigures = figures[0] !== undefined || figures[1] !== undefined;
  const usesBoth = roundingPriority !== "auto";
  let significant = usesBoth || hasFigures ? significantRange(figures) : undefined;
  let fraction: Range | undefined;
  if (usesBoth || (!hasFigures && (hasPlaces || !isCompact))) {
    fraction = fractionRange(places, roundingIncrement === 1 ? usual : [usual[0], usual[0]]);
  } else if (!hasFigures) {
    [fraction, significant, roundingPriority] = [[0, 0], [1, 2], "morePrecision"];
  }

  let skeleton =
    roundingIncrement === 1
      ? precisionWord(fraction, significant, roundingPriority)
      : incrementWord(roundingIncrement, fraction, significant);
  if (trailingZeroDisplay === "stripIfInteger") skeleton += "/w";
  skeleton += ` rounding-mode-${MODES[roundingMode]}`;
  if (minimumIntegerDigits > 1) skeleton += ` integer-width/*${"0".repeat(minimumIntegerDigits)}`;
  return {
    skeleton,
    counts: {
      minimumIntegerDigits,
      minimumFractionDigits: fraction?.[0],
      maximumFractionDigits: fraction?.[1],
      minimumSignificantDigits: significant?.[0],
      maximumSignificantDigits: significant?.[1],
    },
    rounding: { roundingIncrement, roundingMode, roundingPriority, trailingZeroDisplay },
  };
}
