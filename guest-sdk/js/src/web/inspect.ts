import { stringify } from "../json.ts";

export function inspect(value: unknown): string {
  if (typeof value !== "object" || value instanceof Error) return String(value);
  try {
    return stringify(value);
  } catch {
    return "[an object with no JSON form]";
  }
}
