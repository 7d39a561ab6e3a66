// An error's frames, with the lines of the author's own text.

export interface File {
  /** Where the host has its text. */
  path: string;
  /** `line:column:original` wherever the original line changes. A file that was not changed has none. */
  lines?: string;
}

const FRAMES = 16;
const FRAME = /^ +at (?:(.*?) \()?(.*):(\d+):(\d+)\)?$/gm;

const readStack = Object.getOwnPropertyDescriptor(Error.prototype, "stack")?.get as () => unknown;

/** The engine's frames for each object that was given to `Error.captureStackTrace`. */
export const captured = new WeakMap<object, unknown>();

let files: ReadonlyMap<string, File> = new Map();

export function useFiles(all: ReadonlyMap<string, File>): void {
  files = all;
  // The SDK's frames count towards this too.
  Reflect.set(Error, "stackTraceLimit", 2 * FRAMES);
}

/** Whether a file is the program's or a package's, and not the SDK's. */
export function isProgramFile(id: string): boolean {
  return files.has(id) && !id.startsWith("flatrun:");
}

/** The engine's own text of the frames, in which lines are those of the code that it was given. */
export function engineStack(error: object): unknown {
  return captured.has(error) ? captured.get(error) : readStack.call(error);
}

/** Each on a line of its own, innermost first. */
export function frames(error: Error): string {
  return programFrames(String(engineStack(error) ?? error.stack))
    .map(({ name, file, line }) => (name ? `\n  at ${name} (${file}:${line})` : `\n  at ${file}:${line}`))
    .join("");
}

/** A frame has no `column` in a file that was changed, as by stripping its types. */
export function programFrames(
  stack: string,
): { name?: string; file: string; line: number; column?: string }[] {
  return [...stack.matchAll(FRAME)]
    .filter(([, , file = ""]) => isProgramFile(file))
    .slice(0, FRAMES)
    .map(([, name, file = "", line, column]) => {
      const lines = files.get(file)?.lines;
      return {
        name,
        file,
        line: originalLine(lines, Number(line), Number(column)),
        column: lines ? undefined : column,
      };
    });
}

function originalLine(lines: string | undefined, line: number, column: number): number {
  if (!lines) return line;
  const changes = lines.split(" ");
  const change = (index: number) => (changes[index] ?? "").split(":").map(Number);
  let [low, high] = [0, changes.length];
  while (high - low > 1) {
    const middle = (low + high) >> 1;
    const [itsLine = 0, itsColumn = 0] = change(middle);
    if (itsLine < line || (itsLine === line && itsColumn <= column)) low = middle;
    else high = middle;
  }
  return change(low)[2] ?? line;
}
