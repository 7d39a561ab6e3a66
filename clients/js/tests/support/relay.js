// Stands between a client and a test's host, and breaks what the test tells it to.
import { once } from "node:events";
import { createServer, request as forward } from "node:http";
import { after } from "node:test";

export class Relay {
  url = "";
  /** The path of every request so far. @type {string[]} */
  paths = [];
  #rules = [];
  #open = new Set();

  /** @param {string} target */
  static async to(target) {
    const relay = new Relay();
    const server = createServer((request, response) => relay.#relay(target, request, response));
    await once(server.listen(0, "127.0.0.1"), "listening");
    after(() => server.close().closeAllConnections());
    relay.url = `http://127.0.0.1:${/** @type {import("node:net").AddressInfo} */ (server.address()).port}`;
    return relay;
  }

  /** How many requests had this text in their path. */
  count(text) {
    return this.paths.filter((path) => path.includes(text)).length;
  }

  /** The next request with this text in its path reaches the host, and its answer is lost. */
  loseAnswer(text) {
    this.#rules.push({ text, isAnswerLost: true });
  }

  /** Such requests do not reach the host. With no `status`, their connections break. */
  intercept(text, { status = 0, headers = {}, body = "", times = 1 } = {}) {
    for (let count = 0; count < times; count++) this.#rules.push({ text, own: { status, headers, body } });
  }

  /** Breaks the next such answer after this many bytes of its body. */
  cutAfter(text, bytes) {
    this.#rules.push({ text, bytes });
  }

  /** Breaks every open answer. */
  cut() {
    for (const { response } of this.#open) response.destroy();
  }

  /** Every open answer stays open, and gets no more bytes. */
  freeze() {
    for (const exchange of this.#open) exchange.isFrozen = true;
  }

  #relay(target, request, response) {
    this.paths.push(request.url);
    const index = this.#rules.findIndex(({ text }) => request.url.includes(text));
    const { own, isAnswerLost, bytes = Infinity } = index < 0 ? {} : this.#rules.splice(index, 1)[0];
    if (own)
      return own.status ? response.writeHead(own.status, own.headers).end(own.body) : response.destroy();
    const { method, headers } = request;
    const upstream = request.pipe(forward(target + request.url, { method, headers, agent: false }));
    const exchange = { response, isFrozen: false };
    this.#open.add(exchange);
    response.on("close", () => this.#open.delete(exchange) && upstream.destroy());
    upstream.on("error", () => response.destroy());
    upstream.on("response", (answer) => {
      if (isAnswerLost) return void response.destroy();
      let left = bytes;
      response.writeHead(answer.statusCode, answer.headers).flushHeaders();
      answer.on("error", () => response.destroy());
      answer.on("end", () => exchange.isFrozen || response.end());
      answer.on("data", (chunk) => {
        if (exchange.isFrozen) return;
        exchange.isFrozen = chunk.length >= left;
        const isLast = exchange.isFrozen;
        response.write(chunk.subarray(0, Math.min(left, chunk.length)), () => isLast && response.destroy());
        left -= chunk.length;
      });
    });
  }
}
