/** @import { Abortable } from "../shapes/options.js" */
/** @import { NewToken, TokenInfo, TokenRequest } from "../shapes/tokens.js" */
/** @import { Transport } from "./transport.js" */
import { NotFoundError } from "./errors.js";
import { stringify } from "./json.js";
import { pages } from "./pages.js";
import { segment } from "./transport.js";

/** Scoped tokens. These calls need the host's own token. */
export class Tokens {
  #transport;

  /** @param {Transport} transport */
  constructor(transport) {
    this.#transport = transport;
  }

  /**
   * @param {TokenRequest & Abortable} request
   * @returns {Promise<NewToken>}
   */
  async create({ signal, ...request }) {
    return this.#transport.atMostOnce({ path: "/v1/tokens", body: stringify(request), signal });
  }

  /**
   * Those that have not expired.
   * @param {Abortable & { after?: string }} [options]
   * @returns {AsyncGenerator<TokenInfo, void>}
   */
  list({ signal, ...query } = {}) {
    return pages(this.#transport, { path: "/v1/tokens", query, signal }, ({ id }) => ({ after: id }));
  }

  /**
   * Ends a token on every host.
   * @param {string} id
   * @param {Abortable} [options]
   */
  async revoke(id, { signal } = {}) {
    const path = `/v1/tokens/${segment(id)}`;
    let wasLost = false;
    try {
      await this.#transport.repeating({ method: "DELETE", path, signal }, () => (wasLost = true));
    } catch (error) {
      if (!(wasLost && error instanceof NotFoundError)) throw error;
    }
  }
}
