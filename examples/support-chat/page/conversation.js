/** Shows the events of a session's stream. All text is set as text, so none of it can become markup. */
export class Conversation {
  #log;
  /** The bubble of the text that is still being said. @type {HTMLElement | undefined} */
  #draft;
  #lastSaid = "";
  /** @type {HTMLElement | undefined} */
  #delay;

  /** @param {HTMLElement} log */
  constructor(log) {
    this.#log = log;
    log.replaceChildren();
  }

  /** @param {import("flatrun-client").ConversationEvent} event */
  show(event) {
    const log = this.#log;
    const wasAtEnd = log.scrollHeight - log.scrollTop - log.clientHeight < 40;
    if (event.type === "message") this.#add("customer", textOf(event.body));
    else if (event.type === "text") (this.#draft ??= this.#add("agent", "")).append(event.text);
    else if (event.type === "text-end") this.#lastSaid = this.#takeDraft()?.textContent ?? "";
    else if (event.type === "text-discard") this.#takeDraft()?.remove();
    else if (event.type === "answer") this.#end(event);
    else if (event.type === "questions") this.#showDelay(event.awaits_operator);
    if (wasAtEnd || event.type === "message") log.scrollTop = log.scrollHeight;
  }

  /** @param {boolean} awaitsOperator */
  #showDelay(awaitsOperator) {
    this.#delay?.remove();
    if (awaitsOperator) this.#delay = this.#add("note", "Someone on our side has to look at this first.");
  }

  #takeDraft() {
    const draft = this.#draft;
    this.#draft = undefined;
    return draft;
  }

  /** @param {{ status: string, reply?: unknown }} answer */
  #end({ status, reply }) {
    // A reply usually repeats what was streamed. One that a guardrail gives in the agent's place does not.
    if (reply != null && reply !== this.#lastSaid) this.#add("agent", textOf(reply));
    if (status !== "done")
      this.#add("note", status === "stopped" ? "Stopped." : "That did not work. Please try again.");
    this.#lastSaid = "";
  }

  /**
   * @param {"customer" | "agent" | "note"} kind
   * @param {string} text
   */
  #add(kind, text) {
    return this.#log.appendChild(
      Object.assign(document.createElement("p"), { className: kind, textContent: text }),
    );
  }
}

/** @param {unknown} value */
function textOf(value) {
  return typeof value === "string" ? value : JSON.stringify(value);
}
