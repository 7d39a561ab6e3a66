/** @import { Token } from "../shapes/options.js" */

/** Holds the token, and gets a new one when the host refuses it. */
export class Credentials {
  #source;
  /** @type {Promise<string> | undefined} */
  #current;
  /** The newest token that there has been. */
  latest = "";

  /** @param {Token} source */
  constructor(source) {
    this.#source = typeof source === "function" ? source : checked(source);
  }

  /** Calls that overlap share one call of the function. */
  get() {
    const source = this.#source;
    this.#current ??= Promise.resolve()
      .then(() => (typeof source === "function" ? source() : source))
      .then((token) => (this.latest = checked(token)))
      .catch((error) => {
        this.#current = undefined;
        throw error;
      });
    return this.#current;
  }

  /**
   * Forgets a token that was refused, and says whether another can be had.
   * @param {Promise<string>} refused What `get` gave.
   */
  forget(refused) {
    if (this.#current === refused) this.#current = undefined;
    return typeof this.#source === "function";
  }
}

/** @param {unknown} token */
function checked(token) {
  if (typeof token === "string" && /^[ -~]+$/.test(token.trim())) return token.trim();
  throw new TypeError("a token must be text in printable ASCII, or a function that gives that");
}
