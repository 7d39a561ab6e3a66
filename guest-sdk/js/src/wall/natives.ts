// The functions that the interpreter has in C. Their source is in interpreters/js.

type Namespace = Record<string, unknown>;
/** `Uint8Array<ArrayBuffer>`, in a form that TypeScript before 5.7 reads too. */
type Bytes = ReturnType<typeof Uint8Array.of>;

export interface Natives {
  /** Asks the host. `undefined` means that it has no answer. */
  askBytes(name: string, argument: string): Bytes | undefined;
  askText(name: string, argument: string): string | undefined;

  /** `undefined` means that it has an integer of 16 digits or more, is nested deep, or is not JSON. */
  readJson(json: string): unknown;
  /** `undefined` means that it is not plain data which would be read back as it is. It runs no other code. */
  writeJson(value: unknown): string | undefined;
  /** Whether JSON has 16 digits in a row outside its strings. */
  hasLongNumber(json: string): boolean;

  setModuleHooks(
    resolve: (importer: string, specifier: string) => string,
    source: (id: string) => string,
  ): void;
  runScript(id: string, source: string): unknown;
  runModule(id: string, source: string): [ended: Promise<void>, Namespace];

  /** The id of the file whose function is `depth` calls above the one that asks. */
  callerFile(depth: number): string | undefined;
  /** The engine's name for an object's class, which no program can change. */
  classOf(object: object): string;
  /** Collects cycles now, and not again until the heap has grown by `bytes`. */
  collectAfter(bytes: number): void;
  /** Uses up the heap's gaps, so that what is allocated next lies on few pages. */
  fillGaps(): void;
  /** Throws the reason if the promise was rejected. */
  isFulfilled(promise: Promise<unknown>): boolean;
  /** Keeps for good the shapes that this object had as it was given its keys. */
  keepShapes(object: object): void;
  limitStack(bytes: number): void;
  /** The hook hears of a rejection with no handler, and again if it gets one later. */
  onRejection(hook: (promise: Promise<unknown>, reason: unknown, isHandled: boolean) => void): void;
  /** Runs promise jobs until none is left. */
  runJobs(): void;

  /** The first of `Object.keys(object)` that is not in `known`. */
  unknownKey(object: object, known: readonly string[]): string | undefined;

  /** An HMAC if there is a key. `undefined` means that the name is unknown. */
  hash(name: string, data: Uint8Array, key?: Uint8Array): Bytes | undefined;
  /** The UTF-8 of well-formed text. */
  encode(text: string): Bytes;
  /** `undefined` means that the label is unknown. */
  newDecoder(label: string, keepsBom: boolean): [state: Uint8Array, encoding: string] | undefined;
  /** `undefined` means that the input is bad. A state is spent after that, and after its last input. */
  decode(state: Uint8Array, input: Uint8Array, isLast: boolean, isFatal: boolean): string | undefined;
  /** A URL's parts, if it is valid. */
  parseUrl(text: string, base?: string): string[] | undefined;
  /** The parts after one is set, if the value is taken. */
  changeUrl(href: string, part: number, value: string): string[] | undefined;
}

/** boot.js lends this global while the SDK loads. */
export const natives = Reflect.get(globalThis, "flatrunNatives") as Natives;
