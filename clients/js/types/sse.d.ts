/** @typedef {{ name: string, data: string, id: string | undefined }} ServerEvent */
/** Reads server-sent events from text that comes in pieces. An event that is cut short is never given. */
export class EventParser {
    /**
     * @param {string} text
     * @returns {Generator<ServerEvent>}
     */
    feed(text: string): Generator<ServerEvent>;
    #private;
}
export type ServerEvent = {
    name: string;
    data: string;
    id: string | undefined;
};
