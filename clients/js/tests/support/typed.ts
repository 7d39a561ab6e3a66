// Only compiled. It holds the declarations to what the docs say of them.
import { type Answer, Client, RejectedError, type StandardSchema, Worker } from "flatrun-client";

const client = new Client("http://127.0.0.1:7070", async () => "token");
export const answer: Answer<number> = await client.session("ada").send<number>({ add: 2 });

for await (const event of client.session("ada").stream()) {
  if (event.type === "text") event.text.toUpperCase();
  // @ts-expect-error Only a `text` event has text.
  if (event.type === "answer") event.text.toUpperCase();
}

export const turnOf = (error: unknown) => error instanceof RejectedError && error.outcome.turn;

// @ts-expect-error There is no such permission.
await client.tokens.create({ identity: "ada", can: ["write"] });

const worker = new Worker("http://127.0.0.1:7070", "token", "billing");

worker.task("bare", (input: { cents: number }, { sender }) => sender.repeat(input.cents));
worker.task("repeatable", { repeatable: true }, (input: string) => input.length);

declare const standard: StandardSchema<{ at: Date }>;
worker.task("standard", { input: standard }, ({ at }) => at.getTime());

worker.task(
  "described",
  {
    input: {
      type: "object",
      properties: { cents: { type: "integer" }, tags: { type: "array", items: { enum: ["a", "b"] } } },
      required: ["cents"],
    },
  },
  ({ cents, tags }) => {
    // @ts-expect-error It is not required.
    tags.at(0);
    // @ts-expect-error It is a number.
    cents.toUpperCase();
    return tags satisfies ("a" | "b")[] | undefined;
  },
);
