// A Buffer's methods that read and write numbers, such as `readUInt32BE`.

type Order = "LE" | "BE";
type Small = `${"U" | ""}Int8` | `${`${"U" | ""}Int${16 | 32}` | "Float" | "Double"}${Order}`;
type Big = `Big${"U" | ""}Int64${Order}`;
type AnyWidth = `${"U" | ""}Int${Order}`;

export type NumberMethods = Record<`read${Small}`, (offset?: number) => number> &
  Record<`write${Small}`, (value: number, offset?: number) => number> &
  Record<`read${Big}`, (offset?: number) => bigint> &
  Record<`write${Big}`, (value: bigint, offset?: number) => number> &
  Record<`read${AnyWidth}`, (offset: number, width: number) => number> &
  Record<`write${AnyWidth}`, (value: number, offset: number, width: number) => number>;

/** DataView's name for each, and its width. */
const TYPES = {
  Int8: ["Int8", 1],
  UInt8: ["Uint8", 1],
  Int16: ["Int16", 2],
  UInt16: ["Uint16", 2],
  Int32: ["Int32", 4],
  UInt32: ["Uint32", 4],
  BigInt64: ["BigInt64", 8],
  BigUInt64: ["BigUint64", 8],
  Float: ["Float32", 4],
  Double: ["Float64", 8],
} as const;

export function checkIndex(name: string, value: number, most: number): number {
  if (Number.isInteger(value) && value >= 0 && value <= most) return value;
  throw new RangeError(`\`${name}\` must be an integer from 0 to ${most}, not ${value}`);
}

function viewOf(bytes: Uint8Array, offset: number, width: number): DataView {
  return new DataView(
    bytes.buffer,
    bytes.byteOffset + checkIndex("offset", offset, bytes.length - width),
    width,
  );
}

function checkFits(value: number | bigint, name: string, width: number): void {
  const count = 1n << BigInt(8 * width);
  const least = name.includes("UInt") ? 0n : -count / 2n;
  if (name.includes("Int") && (value < least || value > least + count - 1n)) {
    throw new RangeError(`\`value\` must be from ${least} to ${least + count - 1n}, not ${value}`);
  }
}

/** Each byte's place, from the lowest byte up. */
function placesOf(width: number, isLittle: boolean): number[] {
  if (![1, 2, 3, 4, 5, 6].includes(width))
    throw new RangeError(`\`width\` must be from 1 to 6, not ${width}`);
  return Array.from({ length: width }, (_, at) => (isLittle ? at : width - 1 - at));
}

export function addNumberMethods(prototype: object): void {
  const add = (name: string, method: (this: Uint8Array, ...values: never[]) => unknown) => {
    for (const spelling of [name, name.replace("UInt", "Uint")]) Reflect.set(prototype, spelling, method);
  };
  for (const order of ["LE", "BE"]) {
    const isLittle = order === "LE";
    for (const [type, [viewed, width]] of Object.entries(TYPES)) {
      const name = width === 1 ? type : type + order;
      add(`read${name}`, function (offset = 0) {
        return viewOf(this, offset, width)[`get${viewed}`](0, isLittle);
      });
      add(`write${name}`, function (value: never, offset = 0) {
        checkFits(value, name, width);
        viewOf(this, offset, width)[`set${viewed}`](0, value, isLittle);
        return offset + width;
      });
    }
    for (const name of [`Int${order}`, `UInt${order}`]) {
      add(`read${name}`, function (offset: number, width: number) {
        const [places, view] = [placesOf(width, isLittle), viewOf(this, offset, width)];
        const value = places.reduceRight((sum, place) => sum * 256 + view.getUint8(place), 0);
        return name.startsWith("U") ? value : Number(BigInt.asIntN(8 * width, BigInt(value)));
      });
      add(`write${name}`, function (value: number, offset: number, width: number) {
        const [places, view] = [placesOf(width, isLittle), viewOf(this, offset, width)];
        checkFits(value, name, width);
        places.forEach((place, power) => view.setUint8(place, Math.floor(Math.trunc(value) / 256 ** power)));
        return offset + width;
      });
    }
  }
}
