// Cuts a formatted text into the parts that `formatToParts` returns.

import type { Fields } from "./icu.ts";

export interface Part {
  type: string;
  value: string;
  source?: string;
  unit?: string;
}

interface Field {
  category: number;
  id: number;
  start: number;
  end: number;
}

/** Members of UFieldCategory. A span is all that one end of a range takes up. */
export const DATE = 1;
export const NUMBER = 2;
export const LIST = 3;
const FIRST_SPAN = 0x1000;

function fieldsOf([, ...numbers]: Fields): Field[] {
  const fields: Field[] = [];
  for (let at = 0; at < numbers.length; at += 4) {
    const [category, id, start, end] = numbers.slice(at, at + 4) as [number, number, number, number];
    fields.push({ category, id, start, end });
  }
  return fields;
}

/** Whether the two ends of a range were written apart. */
export function hasSpans(formatted: Fields): boolean {
  return fieldsOf(formatted).some((field) => field.category >= FIRST_SPAN);
}

type TypeOf = (id: number, value: string) => string | undefined;

/** Where one field lies in another, as a separator does in an integer, the inner one makes the part. */
export function toParts(formatted: Fields, category: number, typeOf: TypeOf): Part[] {
  const [text] = formatted;
  const fields = fieldsOf(formatted).filter((field) => field.category === category);
  const owners = new Array<Field | undefined>(text.length);
  fields.sort((a, b) => a.start - b.start || b.end - a.end || a.id - b.id);
  for (const field of fields) owners.fill(field, field.start, field.end);

  const parts: Part[] = [];
  for (let start = 0, end = 1; start < text.length; end++) {
    const owner = owners[start];
    if (end < text.length && owners[end] === owner) continue;
    const value = text.slice(start, end);
    parts.push({ type: (owner && typeOf(owner.id, value)) ?? "literal", value });
    start = end;
  }
  return parts;
}

/** Says of each part which end of the range it is from. */
export function withSources(formatted: Fields, parts: Part[]): Part[] {
  const spans = fieldsOf(formatted).filter((field) => field.category >= FIRST_SPAN);
  let end = 0;
  return parts.map((part) => {
    const start = end;
    end += part.value.length;
    const span = spans.find((each) => each.start <= start && end <= each.end);
    return { ...part, source: !span ? "shared" : span.id === 0 ? "startRange" : "endRange" };
  });
}
