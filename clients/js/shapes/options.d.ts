// What callers give the client.
import type { Delivery, SessionState, TurnStatus } from "./sessions.js";

/** A token, or a function that gets one at first and whenever the host refuses the last. */
export type Token = string | (() => string | Promise<string>);

export interface ClientOptions {
  /** How long a request is tried again after its first failure. The default is 60,000, and 0 is never. */
  retryMs?: number;
  /** How long one try may get no answer. The default is 30,000. A wait for a turn is not ended by it. */
  timeoutMs?: number;
  /** Takes the place of the global `fetch`. */
  fetch?: typeof fetch;
}

export interface Abortable {
  /** Ends the call, which then throws the signal's reason. It stops nothing on the host. */
  signal?: AbortSignal | undefined;
}

export interface Attachment {
  mediaType: string;
  data: Uint8Array | ArrayBuffer;
}

export interface MessageOptions extends Abortable {
  /** The host takes each id once. The default is a random one. */
  id?: string;
  topic?: string;
  delivery?: Delivery;
  attachments?: Attachment[];
  /** The session's folder, if this message opens it. A scoped token cannot give one. */
  cwd?: string;
}

export interface QuestionOptions extends Abortable {
  /** The question. It may be left out when only one fits, but the control is then not sent again. */
  id?: string;
}

/** Which sessions are meant. A session must meet every part that is given. */
export interface Filter {
  /** Conditions on indexed keys, such as `status=overdue`. All must hold. */
  where?: string | string[];
  state?: SessionState | SessionState[];
  /** How its last turn ended. */
  lastTurn?: TurnStatus | TurnStatus[];
  /** Only those whose id has this text. */
  contains?: string;
  /** Only those that have failed. Outside a search, a list then has the newest first. */
  failed?: boolean;
  /** With `failed`: an age, such as `1h`, or a time in Unix milliseconds. */
  since?: string | number;
}

export interface FilterOptions extends Filter, Abortable {
  /** Only says which sessions the filter means. */
  dryRun?: boolean;
}

export interface ListOptions extends Filter, Abortable {
  /** The indexed key to sort by. */
  sort?: string;
  /** With `sort`: the largest value first. */
  descending?: boolean;
  /** Starts after this id. With `failed` or in a search, give the last summary that you saw. */
  after?: string | { session: string; failed?: { at: number } | null; cursor?: string };
  /** Starts a search after the summary that has this `cursor`. */
  cursor?: string | undefined;
  /** How many each request gets. */
  pageSize?: number;
}

export interface StreamOptions extends Abortable {
  /** How long a stream that has once been open tries to connect again. The default is for ever. */
  retryMs?: number;
  /** How long the host may be silent before the connection counts as dead. The default is 45,000. */
  silenceMs?: number;
  /** Called with `true` when the stream connects, and with `false` when it loses the connection. */
  onConnection?: (connected: boolean) => void;
}
