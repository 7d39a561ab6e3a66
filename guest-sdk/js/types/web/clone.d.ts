/** The prototypes of the web's own classes, whose instances the engine takes for plain objects. */
export declare const uncloneable: Set<object>;
export declare function structuredClone<T>(
  value: T,
  options?: {
    transfer?: Iterable<ArrayBuffer>;
  },
): T;
