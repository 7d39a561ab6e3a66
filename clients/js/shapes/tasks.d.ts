// A worker's tasks.

export interface WorkerOptions {
  /** How many tasks run at once. The default is 16. */
  concurrency?: number;
  /** Told of a task that throws by mistake, and once of each outage. The default is `console.error`. */
  onError?: (error: unknown) => void;
}

export interface TaskContext {
  session: string;
  /** Who sent the message that led to this work. Trust it, and not a name in the input. */
  sender: string;
  /** The work's id in the session's journal. */
  work: number;
  /** From 1. */
  attempt: number;
  /** The same for every attempt at this work. */
  idempotencyKey: string;
  /** Aborts when the result is no longer wanted, as after a stop. */
  signal: AbortSignal;
  /** Adds text to what followers of the session's events see. It is not stored. */
  progress(text: string): void;
}

export type TaskFunction<Input> = (input: Input, context: TaskContext) => unknown;

export interface TaskOptions<Schema> {
  /** What a model is told of the task. */
  description?: string;
  /** The schema of an object. It makes the task a tool, and each input is checked against it. */
  input?: Schema;
  /** Whether the task may run again when its worker vanishes. */
  repeatable?: boolean;
}

export interface AddTask {
  <Input = unknown>(name: string, run: TaskFunction<Input>): void;
  <const Schema extends JsonSchema | StandardSchema>(
    name: string,
    options: TaskOptions<Schema> & { input: Schema },
    run: TaskFunction<InputOf<Schema>>,
  ): void;
  <Input = unknown>(name: string, options: TaskOptions<never>, run: TaskFunction<Input>): void;
}

export type JsonSchema = { readonly type: "object"; readonly [keyword: string]: unknown };

export interface SchemaIssue {
  readonly message: string;
  readonly path?: readonly (PropertyKey | { readonly key: PropertyKey })[] | undefined;
}

type Checked<Output> =
  { readonly value: Output; readonly issues?: undefined } | { readonly issues: readonly SchemaIssue[] };

/** The part of Standard Schema and Standard JSON Schema that a worker uses. */
export interface StandardSchema<Output = unknown> {
  readonly "~standard": {
    readonly validate: (value: unknown) => Checked<Output> | Promise<Checked<Output>>;
    readonly jsonSchema: {
      readonly input: (options: { target: "draft-2020-12" }) => Record<string, unknown>;
    };
  };
}

/** The type of the input that a schema lets through. */
export type InputOf<Schema> = Schema extends StandardSchema<infer Output> ? Output : Described<Schema>;

type Scalars = { string: string; number: number; integer: number; boolean: boolean; null: null };
type RequiredKeys<Schema> = Schema extends { required: readonly (infer Key)[] } ? Key : never;

type Described<Schema> = Schema extends { const: infer Value }
  ? Value
  : Schema extends { enum: readonly (infer Value)[] }
    ? Value
    : Schema extends { type: infer Name extends keyof Scalars }
      ? Scalars[Name]
      : Schema extends { type: "array"; items: infer Item; prefixItems?: never }
        ? Described<Item>[]
        : Schema extends { type: "object"; properties: infer Fields }
          ? { [Key in keyof Fields & RequiredKeys<Schema>]: Described<Fields[Key]> } & {
              [Key in Exclude<keyof Fields, RequiredKeys<Schema>>]?: Described<Fields[Key]>;
            }
          : unknown;
