const MOST_KEPT = 100;

/** Keeps what `make` returns for each key, since `toLocaleString` in a loop asks for the same each time. */
export function cache<T>(): (key: string, make: (key: string) => T) => T {
  const kept = new Map<string, T>();
  return (key, make) => {
    let value = kept.get(key);
    if (value === undefined) {
      value = make(key);
      if (kept.size === MOST_KEPT) kept.clear();
      kept.set(key, value);
    }
    return value;
  };
}
