// Whether the program's top level has run to its end.

let isLoaded = false;

export function endLoading(): void {
  isLoaded = true;
}

/** A function that a run defines would be gone in the next, with whatever it closed over. */
export function refuseLate(what: string): void {
  if (isLoaded) throw new TypeError(`${what} must be defined as the program loads, and not in a run`);
}
