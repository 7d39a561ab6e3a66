// Date, which reads and writes text as in Node.js, and which the top level cannot ask for the time.

import { natives } from "../wall/natives.ts";
import { refuseAtTopLevel } from "../wall/top-level.ts";
import { parseDate } from "./date-text.ts";

const ZONE_NAME = " (Coordinated Universal Time)";

export function installDate(): void {
  const { toString, toTimeString } = Date.prototype;
  const named = (text: string) => (text === "Invalid Date" ? text : text + ZONE_NAME);
  Object.assign(Date.prototype, {
    toString(this: Date) {
      return named(toString.call(this));
    },
    toTimeString(this: Date) {
      return named(toTimeString.call(this));
    },
  });
  Object.assign(Date, { parse: (text: unknown) => parseDate(`${text}`) });
  const guarded: DateConstructor = new Proxy(Date, {
    apply(date) {
      refuseAtTopLevel("Date()");
      return named(date());
    },
    construct(date, values: unknown[], target) {
      if (values.length === 0) refuseAtTopLevel("new Date()");
      else if (values.length === 1 && typeof values[0] !== "number") values[0] = timeOf(values[0]);
      return Reflect.construct(date, values, target === guarded ? date : target) as Date;
    },
  });
  globalThis.Date = Date.prototype.constructor = guarded;
}

function timeOf(value: unknown): unknown {
  if (typeof value === "string") return parseDate(value);
  if (Object(value) !== value || natives.classOf(value as object) === "Date") return value;
  const own: unknown = Reflect.get(value as object, Symbol.toPrimitive);
  // Date's method is the language's own conversion, and works on any object.
  const primitive: unknown = own
    ? Reflect.apply(own as () => unknown, value, ["default"])
    : Date.prototype[Symbol.toPrimitive].call(value, "number");
  return typeof primitive === "string" ? parseDate(primitive) : +(primitive as number);
}
