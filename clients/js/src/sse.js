/** @typedef {{ name: string, data: string, id: string | undefined }} ServerEvent */

/** Reads server-sent events from text that comes in pieces. An event that is cut short is never given. */
export class EventParser {
  #line = "";
  #endedInReturn = false;
  #name = "";
  /** @type {string[]} */
  #data = [];
  /** @type {string | undefined} */
  #id;

  /**
   * @param {string} text
   * @returns {Generator<ServerEvent>}
   */
  *feed(text) {
    if (text === "") return;
    // A CRLF may be split between two pieces.
    const lines = text.slice(this.#endedInReturn && text[0] === "\n" ? 1 : 0).split(/\r\n|\r|\n/);
    this.#endedInReturn = text.endsWith("\r");
    lines[0] = this.#line + lines[0];
    this.#line = lines.pop() ?? "";
    for (const line of lines) {
      if (line !== "") this.#takeField(line);
      else if (this.#data.length > 0 || this.#id !== undefined || this.#name) {
        yield { name: this.#name, data: this.#data.join("\n"), id: this.#id };
        [this.#name, this.#data, this.#id] = ["", [], undefined];
      }
    }
  }

  /** @param {string} line */
  #takeField(line) {
    const [field = ""] = line.split(":", 1);
    const value = line.slice(field.length + 1).replace(/^ /, "");
    if (field === "event") this.#name = value;
    else if (field === "data") this.#data.push(value);
    else if (field === "id") this.#id = value;
  }
}
