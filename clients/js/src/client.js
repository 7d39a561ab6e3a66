/** @import { Adopted, Adoption, AdoptOptions } from "../shapes/adoptions.js" */
/** @import { Abortable, ClientOptions, FilterOptions, ListOptions, StreamOptions, Token } from "../shapes/options.js" */
/** @import { ScheduleSummary } from "../shapes/schedules.js" */
/** @import { Affected, Retried, Summary } from "../shapes/sessions.js" */
/** @import { TurnEnding } from "../shapes/streams.js" */
import { adopt } from "./adoptions.js";
import { actOnAll } from "./filters.js";
import { stringify } from "./json.js";
import { pages } from "./pages.js";
import { Session } from "./session.js";
import { turnEndings } from "./streams.js";
import { Tokens } from "./tokens.js";
import { Transport } from "./transport.js";

/** Calls one flatrun host, or several behind one address. It holds nothing that needs closing. */
export class Client {
  #transport;

  /**
   * @param {string | URL} url
   * @param {Token} token
   * @param {ClientOptions} [options]
   */
  constructor(url, token, options) {
    this.#transport = new Transport(url, token, options);
    /** @readonly */
    this.tokens = new Tokens(this.#transport);
  }

  /** @param {string} id */
  session(id) {
    return new Session(this.#transport, id);
  }

  /**
   * The sessions that the token reaches, in order of id. It gets each page as it is needed.
   * `where`, `lastTurn`, `sort` or `cursor` makes it a search.
   * @param {ListOptions} [options]
   * @returns {AsyncGenerator<Summary, void>}
   */
  sessions({ signal, state, lastTurn, pageSize, after, ...filters } = {}) {
    /** @param {ListOptions["after"]} last */
    const position = (last) => {
      if (typeof last !== "object") return { after: last };
      if (last.cursor) return { cursor: last.cursor };
      return { after: last.session, after_at: filters.failed ? last.failed?.at : undefined };
    };
    /** @param {string | string[] | undefined} names */
    const joined = (names) => [names].flat().join() || undefined;
    const query = {
      ...filters,
      ...position(after),
      state: joined(state),
      last_turn: joined(lastTurn),
      limit: pageSize,
    };
    return pages(this.#transport, { path: "/v1/sessions", query, signal }, (/** @type {Summary} */ last) =>
      position(last),
    );
  }

  /**
   * Stops each session that `sessions` lists for this filter, which must not be empty.
   * @param {FilterOptions} options
   * @returns {Promise<Affected[]>}
   */
  stopWhere(options) {
    return actOnAll(this.#transport, "/v1/stop-all", options);
  }

  /**
   * Retries every failure of each failed session that the filter means, and waits.
   * @param {Omit<FilterOptions, "failed">} [options]
   * @returns {Promise<Retried[]>}
   */
  retryWhere(options) {
    return actOnAll(this.#transport, "/v1/retry-all", { ...options, failed: true });
  }

  /**
   * Deletes each session that `sessions` lists for this filter, which must not be empty.
   * @param {FilterOptions} options
   * @returns {Promise<Affected[]>}
   */
  deleteWhere(options) {
    return actOnAll(this.#transport, "/v1/delete-all", options);
  }

  /**
   * The config's schedules, with their next firings.
   * @param {Abortable} [options]
   * @returns {Promise<ScheduleSummary[]>}
   */
  schedules({ signal } = {}) {
    return this.#transport.repeating({ path: "/v1/schedules", signal });
  }

  /**
   * Tries other code for a replaceable mapper on some sessions, and puts it in force for them. It throws a
   * `CodeRefusedError` if the code would fault.
   * @param {string} program The mapper's name.
   * @param {string} sessions An id, or a pattern in which `*` stands for any text.
   * @param {AdoptOptions} options
   * @returns {Promise<Adopted>}
   */
  adoptCode(program, sessions, options) {
    return adopt(this.#transport, program, sessions, options);
  }

  /**
   * The code that sessions run in place of replaceable mappers.
   * @param {Abortable} [options]
   * @returns {Promise<Adoption[]>}
   */
  adoptions({ signal } = {}) {
    return this.#transport.repeating({ path: "/v1/adoptions", signal });
  }

  /**
   * Each turn that ends in any session, once. It starts at the present, at `since` or `after` a cursor.
   * @template [Reply=unknown]
   * @param {StreamOptions & { after?: string | undefined, since?: string | number }} [options]
   * @returns {AsyncGenerator<TurnEnding<Reply>, void>}
   */
  turns(options = {}) {
    return turnEndings(this.#transport, options);
  }

  /**
   * Calls a JSON route that has no method here. Only a GET is sent again after a lost answer.
   * @template [Result=unknown]
   * @param {"GET" | "POST" | "PUT" | "DELETE"} method
   * @param {`/${string}`} path With any query.
   * @param {Abortable & { body?: unknown }} [options]
   * @returns {Promise<Result>}
   */
  async request(method, path, { body, signal } = {}) {
    if (!path.startsWith("/")) throw new TypeError("a path must start with `/`");
    const call = { method, path, signal, ...(body !== undefined && { body: stringify(body) }) };
    return method === "GET" ? this.#transport.repeating(call) : this.#transport.atMostOnce(call);
  }
}
