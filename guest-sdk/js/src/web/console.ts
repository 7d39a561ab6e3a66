// console, which writes to the run's log.

import { preview } from "../json.ts";
import { describe } from "../wall/errors.ts";
import { frames } from "../wall/frames.ts";
import { natives } from "../wall/natives.ts";
import { isTopLevel } from "../wall/top-level.ts";
import { performance } from "./time.ts";

const PLACEHOLDERS: Record<string, (value: unknown) => string> = {
  "%s": show,
  "%d": (value) => String(typeof value === "bigint" ? value : Number(value)),
  "%i": (value) => String(typeof value === "bigint" ? value : parseInt(String(value))),
  "%f": (value) => String(parseFloat(String(value))),
  "%j": preview,
  "%o": show,
  "%O": show,
  "%c": () => "",
};

const counts = new Map<string, number>();
const timers = new Map<string, number>();
let indent = "";

function show(value: unknown): string {
  if (value instanceof Error) return describe(value);
  return typeof value === "object" ? preview(value) : String(value);
}

function format([first, ...rest]: unknown[]): string {
  const fill = (mark: string) =>
    mark === "%%" ? "%" : rest.length > 0 ? (PLACEHOLDERS[mark] ?? show)(rest.shift()) : mark;
  const head =
    typeof first === "string" && rest.length > 0 ? first.replace(/%[%sdifjoOc]/g, fill) : show(first);
  return [head, ...rest.map(show)].join(" ");
}

function log(...values: unknown[]): void {
  if (isTopLevel()) return;
  const text = values.length > 0 ? format(values) : "";
  natives.askText("log", `${indent}${text.replaceAll("\n", `\n${indent}`)}\n`.toWellFormed());
}

function group(...values: unknown[]): void {
  if (values.length > 0) log(...values);
  indent += "  ";
}

function timeLog(label = "default", ...values: unknown[]): void {
  const start = timers.get(label);
  log("%s: %s", label, start === undefined ? "no such timer" : `${performance.now() - start}ms`, ...values);
}

export const console = {
  debug: log,
  error: log,
  info: log,
  log,
  warn: log,
  dir: (value: unknown): void => log(value),
  trace: (...values: unknown[]): void =>
    log(`Trace: ${values.length ? format(values) : ""}${frames(new Error())}`),
  assert(holds?: unknown, ...values: unknown[]): void {
    if (!holds) log(values.length > 0 ? `Assertion failed: ${format(values)}` : "Assertion failed");
  },
  /** One line for each row. */
  table(rows: unknown): void {
    if (typeof rows !== "object" || rows === null) return log(rows);
    const isCollection = rows instanceof Map || rows instanceof Set;
    for (const [key, row] of isCollection ? rows.entries() : Object.entries(rows)) log("%s: %s", key, row);
  },
  count(label = "default"): void {
    counts.set(label, (counts.get(label) ?? 0) + 1);
    log("%s: %d", label, counts.get(label));
  },
  countReset: (label = "default"): void => void counts.delete(label),
  group,
  groupCollapsed: group,
  groupEnd: (): void => void (indent = indent.slice(2)),
  time: (label = "default"): void => void timers.set(label, performance.now()),
  timeLog,
  timeEnd(label = "default"): void {
    timeLog(label);
    timers.delete(label);
  },
};
