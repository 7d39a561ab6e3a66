// Code that sessions run in place of a replaceable mapper's own. Results have the names that they have over HTTP.
import type { Abortable } from "./options.js";

/** It takes one of `source`, `component`, `previous` and `remove`. */
export interface AdoptOptions extends Abortable {
  /** TypeScript or JavaScript. */
  source?: string;
  /** WebAssembly. */
  component?: Uint8Array | ArrayBuffer;
  /** Goes back to the code that this adoption had before. */
  previous?: boolean;
  /** Goes back to the code of a wider pattern, or else to the config's. */
  remove?: boolean;
  /** Adopts it with no trial. */
  force?: boolean;
  /** Only tries it. */
  dryRun?: boolean;
}

export interface Adoption {
  program: string;
  sessions: string;
  digest: string;
  /** The digest of the code before it. */
  previous?: string;
  /** The identity of the token that brought it. */
  owner?: string;
  posts_to?: string[];
  at: number;
}

export interface Adopted {
  /** `tried` is for a dry run. */
  status: "adopted" | "tried";
  /** There is none if code was removed. */
  adoption?: Adoption;
  /** There is none if a trial was skipped with `force`. */
  report?: Replayed;
  /** How many narrower adoptions keep other code for some of the sessions. */
  narrower: number;
}

/** What came of trying code on the past and the open work of sessions. */
export interface Replayed {
  /** The worst first. */
  findings?: Finding[];
  open?: { found: number; failing: number; untried: number };
  sessions: number;
  runs: number;
  skipped_runs?: number;
  changed: number;
  differences: Difference[];
}

/** Recorded runs, or open continuations, that have the same thing to report. */
export interface Finding {
  kind: "fault" | "out-of-fuel" | "abort" | "unmended" | "mended" | "changed" | "untried" | "in-force";
  open: boolean;
  program: string;
  on: string;
  label: string;
  what: string;
  count: number;
  session_count: number;
  sessions: string[];
  example?: {
    session: string;
    seq: number;
    turn: number;
    way?: string;
    event: unknown;
    before: unknown;
    after: unknown;
  };
}

/** A run that did not end as recorded. */
export interface Difference {
  session: string;
  seq: number;
  turn: number;
  program: string;
  event: unknown;
  recorded: unknown;
  replayed: unknown;
}
