/** Calls one flatrun host, or several behind one address. It holds nothing that needs closing. */
export class Client {
    /**
     * @param {string | URL} url
     * @param {Token} token
     * @param {ClientOptions} [options]
     */
    constructor(url: string | URL, token: Token, options?: ClientOptions);
    /** @readonly */
    readonly tokens: Tokens;
    /** @param {string} id */
    session(id: string): Session;
    /**
     * The sessions that the token reaches, in order of id. It gets each page as it is needed.
     * `where`, `lastTurn`, `sort` or `cursor` makes it a search.
     * @param {ListOptions} [options]
     * @returns {AsyncGenerator<Summary, void>}
     */
    sessions({ signal, state, lastTurn, pageSize, after, ...filters }?: ListOptions): AsyncGenerator<Summary, void>;
    /**
     * Stops each session that `sessions` lists for this filter, which must not be empty.
     * @param {FilterOptions} options
     * @returns {Promise<Affected[]>}
     */
    stopWhere(options: FilterOptions): Promise<Affected[]>;
    /**
     * Retries every failure of each failed session that the filter means, and waits.
     * @param {Omit<FilterOptions, "failed">} [options]
     * @returns {Promise<Retried[]>}
     */
    retryWhere(options?: Omit<FilterOptions, "failed">): Promise<Retried[]>;
    /**
     * Deletes each session that `sessions` lists for this filter, which must not be empty.
     * @param {FilterOptions} options
     * @returns {Promise<Affected[]>}
     */
    deleteWhere(options: FilterOptions): Promise<Affected[]>;
    /**
     * The config's schedules, with their next firings.
     * @param {Abortable} [options]
     * @returns {Promise<ScheduleSummary[]>}
     */
    schedules({ signal }?: Abortable): Promise<ScheduleSummary[]>;
    /**
     * Tries other code for a replaceable mapper on some sessions, and puts it in force for them. It throws a
     * `CodeRefusedError` if the code would fault.
     * @param {string} program The mapper's name.
     * @param {string} sessions An id, or a pattern in which `*` stands for any text.
     * @param {AdoptOptions} options
     * @returns {Promise<Adopted>}
     */
    adoptCode(program: string, sessions: string, options: AdoptOptions): Promise<Adopted>;
    /**
     * The code that sessions run in place of replaceable mappers.
     * @param {Abortable} [options]
     * @returns {Promise<Adoption[]>}
     */
    adoptions({ signal }?: Abortable): Promise<Adoption[]>;
    /**
     * Each turn that ends in any session, once. It starts at the present, at `since` or `after` a cursor.
     * @template [Reply=unknown]
     * @param {StreamOptions & { after?: string | undefined, since?: string | number }} [options]
     * @returns {AsyncGenerator<TurnEnding<Reply>, void>}
     */
    turns<Reply = unknown>(options?: StreamOptions & {
        after?: string | undefined;
        since?: string | number;
    }): AsyncGenerator<TurnEnding<Reply>, void>;
    /**
     * Calls a JSON route that has no method here. Only a GET is sent again after a lost answer.
     * @template [Result=unknown]
     * @param {"GET" | "POST" | "PUT" | "DELETE"} method
     * @param {`/${string}`} path With any query.
     * @param {Abortable & { body?: unknown }} [options]
     * @returns {Promise<Result>}
     */
    request<Result = unknown>(method: "GET" | "POST" | "PUT" | "DELETE", path: `/${string}`, { body, signal }?: Abortable & {
        body?: unknown;
    }): Promise<Result>;
    #private;
}
import { Tokens } from "./tokens.js";
import { Session } from "./session.js";
import type { ListOptions } from "../shapes/options.js";
import type { Summary } from "../shapes/sessions.js";
import type { FilterOptions } from "../shapes/options.js";
import type { Affected } from "../shapes/sessions.js";
import type { Retried } from "../shapes/sessions.js";
import type { Abortable } from "../shapes/options.js";
import type { ScheduleSummary } from "../shapes/schedules.js";
import type { AdoptOptions } from "../shapes/adoptions.js";
import type { Adopted } from "../shapes/adoptions.js";
import type { Adoption } from "../shapes/adoptions.js";
import type { StreamOptions } from "../shapes/options.js";
import type { TurnEnding } from "../shapes/streams.js";
import type { Token } from "../shapes/options.js";
import type { ClientOptions } from "../shapes/options.js";
