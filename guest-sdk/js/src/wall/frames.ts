// An error's frames, with the lines of the author's own text.

export interface File {
  /** Where the host has its text. */
  path: string;
  /** `line:column:original` wherever the original line changes. A file that was not changed has none. */
  lines?: string;
}

const FRAMES = 16;
const FRAME = /^ +at (?:(.*?) \()?(.*):(\d+):(\d+)\)?$/gm;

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

/** Each on a line of its own, innermost first. */
export function frames(error: Error): string {
  return [...String(error.stack).matchAll(FRAME)]
    .filter(([, , id = ""]) => isProgramFile(id))
    .slice(0, FRAMES)
    .map(([, name, id = "", line, column]) => {
      const place = `${id}:${originalLine(files.get(id)?.lines, Number(line), Number(column))}`;
      return name ? `\n  at ${name} (${place})` : `\n  at ${place}`;
    })
    .join("");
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
