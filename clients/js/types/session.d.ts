/** A handle on one session, from `Client.session`. The session begins with its first message. */
export class Session extends Controls {
    /** @readonly */
    readonly id: string;
    /**
     * Sends a message, and waits until its turn ends or the session can go no further by itself.
     * @template [Reply=unknown]
     * @param {unknown} body
     * @param {MessageOptions} [options]
     * @returns {Promise<Shapes.Answer<Reply> & { message: string }>} `message` is the message's id.
     */
    send<Reply = unknown>(body: unknown, { signal, ...options }?: MessageOptions): Promise<Shapes.Answer<Reply> & {
        message: string;
    }>;
    /**
     * Sends a message, and returns once it is stored.
     * @param {unknown} body
     * @param {MessageOptions} [options]
     * @returns {Promise<Shapes.Receipt>}
     */
    submit(body: unknown, { signal, ...options }?: MessageOptions): Promise<Shapes.Receipt>;
    /**
     * Waits for the answer to a message that was sent before, or for that of a turn.
     * @template [Reply=unknown]
     * @param {Abortable & ({ message: string } | { turn: number })} awaited
     * @returns {Promise<Shapes.Answer<Reply>>}
     */
    answer<Reply = unknown>({ signal, ...query }: Abortable & ({
        message: string;
    } | {
        turn: number;
    })): Promise<Shapes.Answer<Reply>>;
    /**
     * Waits for the last record of a fold. It is `null` if the session can go no further by itself.
     * @param {string} command The `id` in the outcome of `compact`.
     * @param {Abortable} [options]
     * @returns {Promise<Shapes.JournalRecord | null>}
     */
    fold(command: string, { signal }?: Abortable): Promise<Shapes.JournalRecord | null>;
    /**
     * @param {Abortable} [options]
     * @returns {Promise<Shapes.Status>}
     */
    status({ signal }?: Abortable): Promise<Shapes.Status>;
    /**
     * The open conditions and approvals, its child sessions' too.
     * @param {Abortable} [options]
     */
    questions(options?: Abortable): Promise<Shapes.Question[]>;
    /**
     * @param {Abortable & { key?: string }} [options]
     * @returns {Promise<Shapes.KvEntry[]>}
     */
    kv({ signal, ...query }?: Abortable & {
        key?: string;
    }): Promise<Shapes.KvEntry[]>;
    /**
     * What a model sees, or with `full` also the cells that are folded away.
     * @param {Abortable & { full?: boolean }} [options]
     * @returns {Promise<Shapes.Cell[]>}
     */
    transcript({ signal, ...query }?: Abortable & {
        full?: boolean;
    }): Promise<Shapes.Cell[]>;
    /**
     * @param {Abortable} [options]
     * @returns {Promise<Shapes.Grant[]>}
     */
    grants({ signal }?: Abortable): Promise<Shapes.Grant[]>;
    /**
     * The programs that it has started and that have not ended, without their sources.
     * @param {Abortable} [options]
     * @returns {Promise<Shapes.OpenProgram[]>}
     */
    programs({ signal }?: Abortable): Promise<Shapes.OpenProgram[]>;
    /**
     * One of them, with its source.
     * @param {string} name
     * @param {Abortable} [options]
     * @returns {Promise<Shapes.OpenProgram>}
     */
    program(name: string, { signal }?: Abortable): Promise<Shapes.OpenProgram>;
    /**
     * The journal up to the present, after the record whose `seq` is `after`.
     * @param {Abortable & { after?: number }} [options]
     * @returns {AsyncGenerator<Shapes.JournalRecord, void>}
     */
    log({ signal, ...query }?: Abortable & {
        after?: number;
    }): AsyncGenerator<Shapes.JournalRecord, void>;
    /**
     * The journal as it grows, with the progress of work.
     * @param {StreamOptions & { after?: number }} [options]
     */
    events(options?: StreamOptions & {
        after?: number;
    }): AsyncGenerator<import("../shapes/streams.js").JournalEvent, void, any>;
    /**
     * The conversation, past and to come. With `message`, only what follows from it, up to its answer.
     * @template [Reply=unknown]
     * @param {StreamOptions & { after?: string | undefined, message?: string }} [options]
     * @returns {AsyncGenerator<ConversationEvent<Reply>, void>}
     */
    stream<Reply = unknown>(options?: StreamOptions & {
        after?: string | undefined;
        message?: string;
    }): AsyncGenerator<ConversationEvent<Reply>, void>;
    #private;
}
import { Controls } from "./controls.js";
import type { MessageOptions } from "../shapes/options.js";
import type * as Shapes from "../shapes/sessions.js";
import type { Abortable } from "../shapes/options.js";
import type { StreamOptions } from "../shapes/options.js";
import type { ConversationEvent } from "../shapes/streams.js";
