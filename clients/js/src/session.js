/** @import { Abortable, MessageOptions, StreamOptions } from "../shapes/options.js" */
/** @import * as Shapes from "../shapes/sessions.js" */
/** @import { ConversationEvent } from "../shapes/streams.js" */
/** @import { Transport } from "./transport.js" */
import { Backoff } from "./backoff.js";
import { Controls } from "./controls.js";
import { isTransient } from "./failures.js";
import { withMessage } from "./messages.js";
import { pages } from "./pages.js";
import { conversation, journal } from "./streams.js";
import { segment } from "./transport.js";

/** A handle on one session, from `Client.session`. The session begins with its first message. */
export class Session extends Controls {
  #transport;
  #path;

  /**
   * @param {Transport} transport
   * @param {string} id
   */
  constructor(transport, id) {
    const path = `/v1/sessions/${segment(id)}`;
    super(transport, path);
    /** @readonly */
    this.id = id;
    this.#transport = transport;
    this.#path = path;
  }

  /**
   * Sends a message, and waits until its turn ends or the session can go no further by itself.
   * @template [Reply=unknown]
   * @param {unknown} body
   * @param {MessageOptions} [options]
   * @returns {Promise<Shapes.Answer<Reply> & { message: string }>} `message` is the message's id.
   */
  send(body, { signal, ...options } = {}) {
    const path = `${this.#path}/messages`;
    return withMessage(body, options, async (message, json) => {
      /** @type {Shapes.Answer<Reply>} */
      let answer;
      try {
        answer = await this.#transport.once({ path, body: json(true), signal });
      } catch (error) {
        if (!isTransient(error)) throw error;
        if (error.error !== "timeout") await new Backoff(this.#transport.retryMs).pause(error, signal);
        // Once it is known to be stored, the wait can go on with no body to send.
        await this.#transport.repeating({ path, body: json(false), signal });
        answer = await this.answer({ message, signal });
      }
      return { ...answer, message };
    });
  }

  /**
   * Sends a message, and returns once it is stored.
   * @param {unknown} body
   * @param {MessageOptions} [options]
   * @returns {Promise<Shapes.Receipt>}
   */
  submit(body, { signal, ...options } = {}) {
    const path = `${this.#path}/messages`;
    return withMessage(body, options, (_, json) =>
      this.#transport.repeating({ path, body: json(false), signal }),
    );
  }

  /**
   * Waits for the answer to a message that was sent before, or for that of a turn.
   * @template [Reply=unknown]
   * @param {Abortable & ({ message: string } | { turn: number })} awaited
   * @returns {Promise<Shapes.Answer<Reply>>}
   */
  answer({ signal, ...query }) {
    return this.#wait("answer", query, signal);
  }

  /**
   * Waits for the last record of a fold. It is `null` if the session can go no further by itself.
   * @param {string} command The `id` in the outcome of `compact`.
   * @param {Abortable} [options]
   * @returns {Promise<Shapes.JournalRecord | null>}
   */
  fold(command, { signal } = {}) {
    return this.#wait("fold", { command }, signal);
  }

  /**
   * @param {Abortable} [options]
   * @returns {Promise<Shapes.Status>}
   */
  status({ signal } = {}) {
    return this.#transport.repeating({ path: this.#path, signal });
  }

  /**
   * The open conditions and approvals, its child sessions' too.
   * @param {Abortable} [options]
   */
  async questions(options) {
    const { obligations, approvals } = await this.status(options);
    return [...obligations, ...approvals];
  }

  /**
   * @param {Abortable & { key?: string }} [options]
   * @returns {Promise<Shapes.KvEntry[]>}
   */
  kv({ signal, ...query } = {}) {
    return this.#transport.repeating({ path: `${this.#path}/kv`, query, signal });
  }

  /**
   * What a model sees, or with `full` also the cells that are folded away.
   * @param {Abortable & { full?: boolean }} [options]
   * @returns {Promise<Shapes.Cell[]>}
   */
  transcript({ signal, ...query } = {}) {
    return this.#transport.repeating({ path: `${this.#path}/transcript`, query, signal });
  }

  /**
   * @param {Abortable} [options]
   * @returns {Promise<Shapes.Grant[]>}
   */
  grants({ signal } = {}) {
    return this.#transport.repeating({ path: `${this.#path}/grants`, signal });
  }

  /**
   * The programs that it has started and that have not ended, without their sources.
   * @param {Abortable} [options]
   * @returns {Promise<Shapes.OpenProgram[]>}
   */
  programs({ signal } = {}) {
    return this.#transport.repeating({ path: `${this.#path}/programs`, signal });
  }

  /**
   * One of them, with its source.
   * @param {string} name
   * @param {Abortable} [options]
   * @returns {Promise<Shapes.OpenProgram>}
   */
  async program(name, { signal } = {}) {
    return this.#transport.repeating({ path: `${this.#path}/programs/${segment(name)}`, signal });
  }

  /**
   * The journal up to the present, after the record whose `seq` is `after`.
   * @param {Abortable & { after?: number }} [options]
   * @returns {AsyncGenerator<Shapes.JournalRecord, void>}
   */
  log({ signal, ...query } = {}) {
    return pages(this.#transport, { path: `${this.#path}/log`, query, signal }, ({ seq }) => ({
      after: seq,
    }));
  }

  /**
   * The journal as it grows, with the progress of work.
   * @param {StreamOptions & { after?: number }} [options]
   */
  events(options = {}) {
    return journal(this.#transport, this.#path, options);
  }

  /**
   * The conversation, past and to come. With `message`, only what follows from it, up to its answer.
   * @template [Reply=unknown]
   * @param {StreamOptions & { after?: string | undefined, message?: string }} [options]
   * @returns {AsyncGenerator<ConversationEvent<Reply>, void>}
   */
  stream(options = {}) {
    return conversation(this.#transport, `${this.#path}/stream`, options);
  }

  /**
   * @template T
   * @param {string} route
   * @param {Record<string, string | number>} query
   * @param {AbortSignal} [signal]
   * @returns {Promise<T>}
   */
  #wait(route, query, signal) {
    const path = this.#path;
    return this.#transport.waiting({ path: `${path}/${route}`, query, signal }, { path, signal });
  }
}
