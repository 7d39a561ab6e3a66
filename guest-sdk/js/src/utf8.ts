/** QuickJS has no `TextEncoder`. This gives UTF-8 as a string with one character for each byte. */
export function utf8(text: string): string {
  return unescape(encodeURIComponent(text.toWellFormed()));
}

export function utf8Bytes(text: string): Uint8Array {
  return Uint8Array.from(utf8(text), (byte) => byte.charCodeAt(0));
}
