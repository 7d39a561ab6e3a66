/**
 * Whether the host will not have this worker at all.
 * @param {unknown} error
 */
export function isRefusal(error: unknown): boolean;
/** The calls of the worker protocol, all of which are safe to send again. */
export class Calls {
    /**
     * @param {Transport} transport
     * @param {string} path The worker's.
     * @param {(error: unknown) => void} report
     */
    constructor(transport: Transport, path: string, report: (error: unknown) => void);
    transport: Transport;
    path: string;
    /**
     * @template T
     * @param {Call} call With a path below the worker's.
     * @returns {Promise<T>}
     */
    once<T>(call: Call): Promise<T>;
    /**
     * Tries until a host answers, however long that takes.
     * @template T
     * @param {Call} call
     * @param {() => void} [onLost] Called for each try that failed.
     * @returns {Promise<T>}
     */
    untilAnswered<T>(call: Call, onLost?: () => void): Promise<T>;
    #private;
}
export type Timing = {
    lease_ms: number;
    heartbeat_ms: number;
};
export type Started = Timing & {
    name: string;
    input: unknown;
    session: string;
    lease: string;
    work: number;
    attempt: number;
    idempotency_key: string;
    sender: string;
};
import type { Transport } from "../transport.js";
import type { Call } from "../transport.js";
