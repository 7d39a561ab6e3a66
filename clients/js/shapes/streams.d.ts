// The events of the three streams.
import type { JournalRecord, Question, TurnStatus } from "./sessions.js";

export interface Resumable {
  /** Give it as `after` to go on from this event, also in another process. */
  cursor: string | undefined;
}

/** An event for end users. The draft is the text since the last `text-end` or `text-discard`. */
export type ConversationEvent<Reply = unknown> = Resumable &
  (
    | { type: "message"; id: string; sender: string; topic: string; body: unknown }
    | { type: "text"; text: string }
    | { type: "text-end" }
    | { type: "text-discard" }
    | { type: "questions"; questions: Question[]; awaits_operator: boolean }
    | {
        type: "answer";
        session: string;
        turn: number | null;
        status: TurnStatus | "rejected";
        reply?: Reply;
        reason?: string;
        /** Set if only this message ended, and no turn. */
        message?: string;
      }
  );

/** Progress and reasoning are not stored, so a lost connection loses some. It loses no record. */
export type JournalEvent =
  { type: "record"; record: JournalRecord } | { type: "progress" | "reasoning"; work: number; text: string };

export interface TurnEnding<Reply = unknown> extends Resumable {
  session: string;
  turn: number;
  status: TurnStatus;
  at: number;
  reply?: Reply;
  reason?: string;
}
