/** One request and its answer. Each step fails if the other side is silent for too long. */
export class Exchange {
    /**
     * @param {string} url
     * @param {number} silenceMs
     * @param {AbortSignal} [signal]
     */
    constructor(url: string, silenceMs: number, signal?: AbortSignal);
    /**
     * @param {typeof fetch} send
     * @param {RequestInit & { body: string | null }} init
     */
    start(send: typeof fetch, init: RequestInit & {
        body: string | null;
    }): Promise<Response>;
    /** The next part of the body, or `undefined` at its end. */
    read(): Promise<string | undefined>;
    readAll(): Promise<string>;
    close(): void;
    #private;
}
