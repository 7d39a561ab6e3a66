// `RegExp.$1` and its kin, which the engine lacks. To keep each match slows every regular expression, so only
// a program whose text names one of them does. In any other they throw.

import { natives } from "../wall/natives.ts";

type Read = (match: RegExpExecArray) => string | undefined;

const input: Read = (match) => match.input;
const lastMatch: Read = (match) => match[0];
const lastParen: Read = (match) => match.slice(1).at(-1);
const leftContext: Read = (match) => match.input.slice(0, match.index);
const rightContext: Read = (match) => match.input.slice(match.index + match[0].length);

const MEMBERS: Record<string, Read> = {
  ...{ input, lastMatch, lastParen, leftContext, rightContext },
  ...{ $_: input, "$&": lastMatch, "$+": lastParen, "$`": leftContext, "$'": rightContext },
};
for (let group = 1; group <= 9; group++) MEMBERS[`$${group}`] = (match) => match[group];

const USE = /^RegExp(?:\.(?:\$|input|lastMatch|lastParen|leftContext|rightContext)|\[)/;
/** The most native functions between `exec` and its caller, as in `[…].map(text.match, text)`. */
const NATIVE_FRAMES = 4;

let isKept = false;
let last: RegExpExecArray | undefined;

export function installLastMatch(): void {
  for (const [name, read] of Object.entries(MEMBERS)) {
    const get = () => {
      if (isKept) return (last && read(last)) ?? "";
      throw new TypeError(`\`${name}\` can be read only where it is written out as a member of \`RegExp\``);
    };
    Object.defineProperty(RegExp, name, { get, set() {}, configurable: true });
  }
}

/** Call it before the program's top level runs. */
export function prepareLastMatch(sources: IteratorObject<string>): void {
  isKept = sources.some(readsLastMatch);
  if (!isKept) return;
  const native = RegExp.prototype.exec;
  RegExp.prototype.exec = function exec(text) {
    const match = native.call(this, text);
    if (!match) return match;
    let caller;
    for (let depth = 1; !caller && depth <= NATIVE_FRAMES; depth++) caller = natives.callerFile(depth);
    // The SDK's own matches do not count. The caller may change the array, so this keeps a copy.
    if (!caller?.startsWith("flatrun:")) {
      last = Object.assign(match.slice(), { index: match.index, input: match.input }) as RegExpExecArray;
    }
    return match;
  };
}

function readsLastMatch(source: string): boolean {
  for (let at = -1; (at = source.indexOf("RegExp", at + 1)) >= 0;) {
    if (USE.test(source.slice(at, at + "RegExp.rightContext".length))) return true;
  }
  return false;
}
