// What the bundler's output imports for TypeScript's `experimentalDecorators`.

type Decorator = (
  target: object,
  key?: PropertyKey,
  more?: PropertyDescriptor | number,
) => object | undefined;

/** A class has no `key`. A field's `descriptor` is undefined, and a method's is null. */
function decorate(
  all: Decorator[],
  target: object,
  key?: PropertyKey,
  descriptor?: null,
): object | undefined {
  const inOrder = all.toReversed();
  if (key === undefined) return inOrder.reduce((made, decorator) => decorator(made) ?? made, target);
  let made = descriptor === null ? Object.getOwnPropertyDescriptor(target, key) : undefined;
  for (const decorator of inOrder) made = decorator(target, key, made) ?? made;
  if (made) Object.defineProperty(target, key, made);
  return made;
}

function decorateParam(index: number, decorator: Decorator): Decorator {
  return (target, key) => void decorator(target, key, index);
}

export const decoratorModules = {
  "flatrun-guest/helpers/decorate": decorate,
  "flatrun-guest/helpers/decorateParam": decorateParam,
};
