// Where QuickJS by itself differs from Node.js. Every function gives a JSON value.

const DATES = [
  ...["2026-03-00", "2026-00-10", "0000-00-00", "2026-13-01", "2026-02-31", "2026-01-32", "2026", "2026-03"],
  ...["2026-03-01T10:00:00z", "2026-03-01t10:00Z", "2026-03-01T24:00:00Z", "2026-03-01T24:00:01Z"],
  ...["2026-03-01T10:00:60Z", "2026-03-01T10Z", "2026-03-01T10:00:00.123456+05:30", "2026-03-01T10:00+05"],
  ...["2026-03-01 10:00:00+00", "2026-03-01 10:00:00.5 -0800", "2026-3-1", "20260301", "0099-01-01"],
  ...["+275760-09-13T00:00:00Z", "+275760-09-13T00:00:00.001Z", "-271821-04-20", "-000000-01-01T00:00Z"],
  ...["Sun, 01 Mar 2026 10:00:00 GMT", "1 Mar 26 10:00 EST", "1 Mar 2026 10:00 CET", "01-Mar-2026"],
  ...["Sun Mar 01 2026 10:00:00 GMT+0100 (Central European Time)", "March 1st, 2026", "March 2026"],
  ...["2026-03-01 10:00:00-08:00", "Sun, 01 Mar 2026 10:00:00 -0030", "2026-03-01T10:00:00.0123456789Z"],
  ...["3/1/2026", "3/1/2026, 12:30:05 AM", "3/1/2026 13:00 pm", "13/1/2026", "3/0/2026", "1.3.2026"],
  ...["", " ", "null", "0", "1", "32", "1700000000000", "room 12", "10:30", "2026-03-01 junk"],
];

export function datesAreRead() {
  return DATES.map((text) => [text, Date.parse(text), new Date(text)]);
}

/** Each text with each of its numbers replaced in turn. */
export function datesWithAWrongNumberAreRead() {
  const wrong = (text, { 0: old, index }) =>
    ["00", "13", "32", "60"].map((it) => text.slice(0, index) + it + text.slice(index + old.length));
  const texts = DATES.flatMap((text) => [...text.matchAll(/\d+/g)].flatMap((it) => wrong(text, it)));
  return texts.map((text) => [text, Date.parse(text)]);
}

export function datesAreMadeAndShown() {
  class Day extends Date {}
  const text = "2026-03-00";
  const given = [new String(text), [text], { valueOf: () => 5 }, { [Symbol.toPrimitive]: (hint) => hint }];
  return [
    [...given, new Date(1001), null, undefined, true].map((value) => new Date(value)),
    [new Day(text), new Day(0) instanceof Day, new Date(0).constructor === Date, new Date(2026, 2)],
    [String(new Date(0)), new Date(0).toTimeString(), String(new Date(NaN)), Date().slice(24)],
  ];
}

export function theLastMatchIsKept() {
  const all = () => [
    [RegExp.$1, RegExp.$2, RegExp.$9, RegExp.input, RegExp.lastMatch, RegExp["$&"], RegExp.lastParen],
    [RegExp.leftContext, RegExp.rightContext],
  ];
  return [
    () => /(b)(x)?/.test("abc"),
    () => /z/.test("abc"),
    () => "a1b2c".replace(/(\d)/g, "-"),
    () => "a1b2c".replace(/(\d)/, () => RegExp.$1 + RegExp.$1),
    () => "a1b2c".match(/([a-z])(\d)/g),
    () => "a,b;c".split(/([,;])/),
    () => "abc".search(/(c)/),
    () => /(a)(b)/.exec("ab").shift(),
    () => /(\S+) (.*)/.test("2026-03-01 x") && new Date(RegExp.$1),
  ].map((match) => [match(), all()]);
}

export function stacksStartWithTheirError() {
  class Named extends Error {
    name = "Named";
  }
  const plain = { name: "Plain", message: "m" };
  Error.captureStackTrace(plain);
  const errors = [
    new Error("boom"),
    new TypeError(),
    new Named("n"),
    new DOMException("d", "AbortError"),
    plain,
  ];
  const replaced = Object.assign(new Error("a"), { stack: 5 });
  return [
    errors.map(({ stack }) => [stack.split("\n")[0], /\n {4}at .*engine\.js:\d+/.test(stack)]),
    [structuredClone(errors[0]).stack === errors[0].stack, replaced.stack, Object.keys(replaced)],
  ];
}

export function stacksAreCapturedAndPrepared() {
  function inner(target) {
    Error.captureStackTrace(target, inner);
    return target.stack;
  }
  const cut = inner(new Error("cut"));
  const before = Error.prepareStackTrace;
  Error.prepareStackTrace = (_, sites) => sites.map((site) => site.getFunctionName());
  const names = [inner({})[0], new Error().stack[0]];
  Error.prepareStackTrace = before;
  return [cut.includes("at inner"), cut.includes("stacksAreCapturedAndPrepared"), names];
}
