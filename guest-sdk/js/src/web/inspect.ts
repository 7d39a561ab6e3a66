import { preview } from "../json.ts";

export function inspect(value: unknown): string {
  return typeof value !== "object" || value instanceof Error ? String(value) : preview(value);
}
