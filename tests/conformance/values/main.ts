// Values on their way into JSON, and options that are misspelt, in TypeScript.

import { type Context, Control, onMessage, step } from "flatrun-guest";
import { ask, child, echo, http, inbox, model, shell, timer } from "flatrun-guest/executor";

class Plain {
  x = 1;
}

class Money {
  readonly currency = "EUR";
  readonly #cents = 5;

  get cents(): number {
    return this.#cents;
  }
}

const VALUES: Record<string, () => unknown> = {
  nan: () => NaN,
  infinity: () => -Infinity,
  undefined: () => undefined,
  function: () => () => 1,
  symbol: () => Symbol("s"),
  error: () => Object.assign(new RangeError("lost"), { code: 1 }),
  regexp: () => /a/,
  bytes: () => new Uint8Array(1),
  buffer: () => new ArrayBuffer(1),
  "invalid-date": () => new Date(NaN),
  "object-key": () => new Map([[{}, 1]]),
  collision: () => new Map<unknown, number>().set(1, 1).set("1", 2),
  private: () => new Money(),
  weak: () => new WeakMap(),
  iterator: () => [1].values(),
  promise: () => Promise.resolve(1),
  "in-map": () => new Map([["inner", new Set([NaN])]]),
  date: () => new Date(0),
  map: () => new Map([[1, 2n ** 64n - 1n]]),
  set: () => new Set("ab"),
  instance: () => new Plain(),
  "to-json": () => Object.assign(new Money(), { toJSON: () => "EUR 0.05" }),
  absent: () => ({ gone: undefined }),
  large: () => 2 ** 60,
};

export const write = onMessage("write", (cx, what: string) => cx.reply({ outer: [0, VALUES[what]?.()] }));

export const capture = onMessage("capture", (cx, what: string) => {
  cx.spawn(echo(null), { then: returned({ value: VALUES[what]?.() }) });
});

export const returned = step((cx, _: null, { value }: { value: unknown }) => cx.reply(value));

const typo = { typo: 1 } as never;
const MISSPELT: Record<string, (cx: Context) => unknown> = {
  spawn: (cx) => cx.spawn([], typo),
  join: (cx) => cx.spawn([], { join: typo }),
  Work: (cx) => cx.spawn([{ executor: "echo", input: 1, ...(typo as object) }]),
  retry: (cx) => cx.spawn(echo(1, { retry: typo })),
  needContext: (cx) => cx.needContext(typo),
  notice: (cx) => cx.append({ type: "notice", text: "", ...(typo as object) }),
  delete: (cx) => cx.onBehalfOf("p", [{ type: "delete", key: "", ...(typo as object) }]),
  Control: () => new Control("need-elicit", {}, typo),
  echo: () => echo(1, typo),
  timer: () => timer({ ms: 1 }, typo),
  inbox: () => inbox("t", typo),
  child: () => child(1, typo),
  program: () => child(1, { program: typo }),
  ask: () => ask("Why?", typo),
  shell: () => shell("true", typo),
  http: () => http("GET", "http://flatrun.invalid/", typo),
  model: () => model(typo),
  Tool: () => model({ tools: [typo] }),
};

export const misspell = onMessage("misspell", (cx, owner: string) => MISSPELT[owner]?.(cx));

export const cost = onMessage("cost", (cx) => {
  cx.spawn(model(), { then: priced({ wasFree: cx.cost === undefined }) });
});

export const priced = step((cx, _: unknown, { wasFree }: { wasFree: boolean }) => {
  cx.reply([wasFree, cx.cost && [cx.cost.usd, cx.cost.unpricedTokens]]);
});
