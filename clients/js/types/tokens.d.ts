/** Scoped tokens. These calls need the host's own token. */
export class Tokens {
    /** @param {Transport} transport */
    constructor(transport: Transport);
    /**
     * @param {TokenRequest & Abortable} request
     * @returns {Promise<NewToken>}
     */
    create({ signal, ...request }: TokenRequest & Abortable): Promise<NewToken>;
    /**
     * Those that have not expired.
     * @param {Abortable & { after?: string }} [options]
     * @returns {AsyncGenerator<TokenInfo, void>}
     */
    list({ signal, ...query }?: Abortable & {
        after?: string;
    }): AsyncGenerator<TokenInfo, void>;
    /**
     * Ends a token on every host.
     * @param {string} id
     * @param {Abortable} [options]
     */
    revoke(id: string, { signal }?: Abortable): Promise<void>;
    #private;
}
import type { TokenRequest } from "../shapes/tokens.js";
import type { Abortable } from "../shapes/options.js";
import type { NewToken } from "../shapes/tokens.js";
import type { TokenInfo } from "../shapes/tokens.js";
import type { Transport } from "./transport.js";
