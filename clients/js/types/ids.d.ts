/** 128 random bits in hex. `crypto.randomUUID` is missing on pages that are served over plain HTTP. */
export function randomId(): string;
