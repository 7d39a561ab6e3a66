// A message `n` gives the sum of 0..n, with one task of the worker for each number.
import { type Context, onMessage, step } from "flatrun-guest";

type Chain = { n: number; total: number };

export const begin = onMessage((cx, n: number) => {
  goOn(cx, 0, { n, total: 0 });
});

function goOn(cx: Context, i: number, chain: Chain): void {
  if (i < chain.n) cx.spawn({ executor: "bench_echo", input: i }, { then: echoed(chain) });
  else cx.reply(chain.total);
}

export const echoed = step((cx, i: unknown, { n, total }: Chain) => {
  goOn(cx, Number(i) + 1, { n, total: total + Number(i) });
});
