/** QuickJS has no `TextEncoder`. This gives UTF-8 as a string with one character for each byte. */
export function utf8(text: string): string {
  return unescape(encodeURIComponent(text.toWellFormed()));
}
