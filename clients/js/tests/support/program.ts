// A mapper that does what each message says.
import { Abort, type Context, onMessage, onSignal, step } from "flatrun-guest";
import { ask, child, timer } from "flatrun-guest/executor";

interface Order {
  add?: number;
  echo?: unknown;
  /** Work to spawn `times` times in a row, each with the result of the one before as its input. */
  task?: string;
  input?: unknown;
  retries?: number;
  times?: number;
}

export const take = onMessage((cx, order: Order | string) => {
  if (order === "ask") cx.spawn(ask("Which colour?"), { then: replied() });
  else if (order === "approve") cx.spawn(child({ echo: "from the child" }), { then: replied() });
  else if (order === "hang") cx.spawn(timer({ ms: 1e9 }), { then: replied() });
  else if (order === "abort") throw new Abort("as told");
  else if (order === "abort later") cx.spawn(timer({ ms: 1200 }), { then: givenUp() });
  else if (order === "spin") for (let count = 0; count < 2e6; count++) continue;
  else if (typeof order === "string") cx.reply(`You said: ${order}`);
  else if (order.task) spawnTask(cx, order);
  else if (order.add === undefined) cx.reply(order.echo);
  else {
    cx.set("sum", (cx.get<number>("sum") ?? 0) + order.add);
    cx.reply(cx.get("sum"));
  }
});

// The host signals the end of a standing program.
export const ended = onSignal("program-ended", () => undefined);

function spawnTask(cx: Context, { task = "", input = null, retries = 0, times = 1 }: Order): void {
  cx.spawn({ executor: task, input, retries }, { then: worked({ task, times: times - 1 }) });
}

export const replied = step((cx, result: unknown) => cx.reply(result));

export const givenUp = step(() => {
  throw new Abort("as told");
});

export const worked = step((cx, output: unknown, { task, times }: { task: string; times: number }) => {
  if (times > 0) spawnTask(cx, { task, input: output, times });
  else cx.reply({ output });
}).failed((cx, { kind, message }) => cx.reply({ kind, message }));
