// Reads options as ECMA-402 does. A value that is not allowed is a RangeError.

export type Options = Record<string, unknown>;

const NONE: Options = Object.freeze(Object.create(null));

/** For the older classes, which turn a primitive into an object. */
export function coerceOptions(options: unknown): Options {
  if (options === null) throw new TypeError("the options must not be null");
  return options === undefined ? NONE : Object(options);
}

export function objectOptions(options: unknown): Options {
  if (options !== undefined && Object(options) !== options)
    throw new TypeError("the options must be an object");
  return coerceOptions(options);
}

export function text(options: Options, name: string): string | undefined {
  const value = options[name];
  return value === undefined ? undefined : `${value}`;
}

export function flag(options: Options, name: string): boolean | undefined {
  const value = options[name];
  return value === undefined ? undefined : Boolean(value);
}

export function oneOf<const T extends string>(name: string, value: string, allowed: readonly T[]): T {
  if (allowed.includes(value as T)) return value as T;
  throw new RangeError(`\`${name}\` must be one of ${allowed.join(", ")}, not ${JSON.stringify(value)}`);
}

export function choice<const T extends string>(
  options: Options,
  name: string,
  allowed: readonly T[],
): T | undefined {
  const value = text(options, name);
  return value === undefined ? undefined : oneOf(name, value, allowed);
}

export function keysOf<T extends string>(table: Record<T, unknown>): T[] {
  return Object.keys(table) as T[];
}

export function matching(options: Options, name: string, form: RegExp): string | undefined {
  const value = text(options, name);
  if (value === undefined || form.test(value)) return value;
  throw new RangeError(`${JSON.stringify(value)} is not a valid \`${name}\``);
}

/** The name of a calendar, a collation or a numbering system. */
export function keyword(options: Options, name: string): string | undefined {
  return matching(options, name, /^[a-z\d]{3,8}(-[a-z\d]{3,8})*$/i)?.toLowerCase();
}

export function integer(name: string, value: unknown, least: number, most: number): number | undefined {
  if (value === undefined) return undefined;
  const number = +(value as number);
  if (number >= least && number <= most) return Math.floor(number);
  throw new RangeError(`\`${name}\` must be from ${least} to ${most}, not ${number}`);
}

/** A copy without the members that are undefined, as `resolvedOptions` returns. */
export function defined(options: Options): Options {
  return Object.fromEntries(Object.entries(options).filter(([, value]) => value !== undefined));
}
