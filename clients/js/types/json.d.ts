/**
 * @param {string} text
 * @returns {unknown}
 */
export function parse(text: string): unknown;
/**
 * Throws a TypeError for a value that `JSON.stringify` would drop or change.
 * @param {unknown} value
 */
export function stringify(value: unknown): string;
