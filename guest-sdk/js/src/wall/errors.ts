// What was thrown, as text.

import { preview } from "../json.ts";
import { frames } from "./frames.ts";

const CAUSES = 8;
const OVERFLOW = "RangeError: Maximum call stack size exceeded";

/** An error with its causes, and then the author's frames, innermost first. */
export function describe(thrown: unknown): string {
  const causes = [thrown];
  for (let last = thrown; last instanceof Error && last.cause !== undefined && causes.length < CAUSES;) {
    causes.push((last = last.cause));
  }
  try {
    const place = causes.reduce((found, it) => found || (it instanceof Error ? frames(it) : ""), "");
    return `${causes.map(show).join(": ")}${place}`.toWellFormed();
  } catch {
    return "the program threw a value that cannot be shown";
  }
}

function show(value: unknown): string {
  const text = typeof value !== "object" || value instanceof Error ? String(value) : preview(value);
  return text === OVERFLOW ? `the program overflowed its stack: ${text}` : text;
}
