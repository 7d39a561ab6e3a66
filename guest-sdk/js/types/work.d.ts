import type { Work } from "./outcomes.ts";
export type Terms = Pick<Work, "callId" | "timeoutMs" | "retries" | "retry" | "queue" | "key" | "priority">;
export declare function work<R>(executor: string, input: unknown, terms: Terms): Work<R>;
export declare function inputJson(it: Work): string;
