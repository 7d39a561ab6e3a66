/** @import { Token } from "../shapes/options.js" */
/** Holds the token, and gets a new one when the host refuses it. */
export class Credentials {
    /** @param {Token} source */
    constructor(source: Token);
    /** The newest token that there has been. */
    latest: string;
    /** Calls that overlap share one call of the function. */
    get(): Promise<string>;
    /**
     * Forgets a token that was refused, and says whether another can be had.
     * @param {Promise<string>} refused What `get` gave.
     */
    forget(refused: Promise<string>): boolean;
    #private;
}
import type { Token } from "../shapes/options.js";
