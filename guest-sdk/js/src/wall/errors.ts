// What was thrown, as text.

import { preview } from "../json.ts";

const FRAMES = 16;
const CAUSES = 8;

/** An error with its causes, and then the author's frames, innermost first. */
export function describe(thrown: unknown): string {
  const causes = [thrown];
  for (let last = thrown; last instanceof Error && last.cause !== undefined && causes.length < CAUSES;) {
    causes.push((last = last.cause));
  }
  return (causes.map(show).join(": ") + (thrown instanceof Error ? frames(thrown) : "")).toWellFormed();
}

/** Any value, for people. */
export function show(value: unknown): string {
  if (typeof value !== "object" || value instanceof Error) return String(value);
  return preview(value);
}

function frames(error: Error): string {
  // The build lists where each line of the bundle came from, with no place for the SDK's own.
  const places = Reflect.get(globalThis, Symbol.for("flatrun.places")) as string[];
  return [...String(error.stack).matchAll(/at (.*?) \(.*?:(\d+):\d+\)/g)]
    .flatMap(([, name, line]) => {
      const place = places[Number(line) - 1];
      return place ? [`\n  at ${name} (${place})`] : [];
    })
    .slice(0, FRAMES)
    .join("");
}
