// Serves the page, and gives each customer a token. No message of the chat passes through here.
import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { extname } from "node:path";

/** @type {Record<string, string>} */
const TYPES = { ".html": "text/html", ".css": "text/css", ".js": "text/javascript" };

/** Each file of a folder, by its path on the site. @param {string} prefix @param {URL} folder */
function filesOf(prefix, folder) {
  return readdirSync(folder)
    .filter((name) => extname(name) in TYPES)
    .map((name) => /** @type {const} */ ([prefix + name, readFileSync(new URL(name, folder))]));
}

/**
 * THIS IS A STAND-IN FOR SIGNING IN: it believes any name. Put your own check of a cookie or a password here.
 * @param {URL} url
 */
function whoIs(url) {
  const name = url.searchParams.get("name") ?? "";
  // The name becomes part of a pattern, so it must hold no `*` or `/`. The host keeps three names for itself.
  return /^(?!(host|policy|library)$)[a-z0-9]{1,32}$/.test(name) ? name : undefined;
}

/**
 * @param {number} port
 * @param {string} hostUrl
 * @param {import("flatrun-client").Client} client With the host's own token.
 */
export async function serve(port, hostUrl, client) {
  const files = new Map([
    ...filesOf("/", new URL("page/", import.meta.url)),
    ...filesOf("/flatrun-client/", new URL(".", import.meta.resolve("flatrun-client"))),
  ]);

  /**
   * @param {import("node:http").IncomingMessage} request
   * @returns {Promise<[status: number, type: string, body: string | Buffer]>}
   */
  async function answer(request) {
    const url = new URL(request.url ?? "/", "http://localhost");
    if (request.method === "POST" && url.pathname === "/sign-in") {
      const name = whoIs(url);
      if (!name) return [400, "text/plain", "Choose another name, of small letters and digits."];
      const { token } = await client.tokens.create({
        identity: name,
        sessions: [`${name}/*`],
        can: ["send", "read", "stop"],
        expires: "15m",
      });
      return [200, "application/json", JSON.stringify({ host: hostUrl, token, session: `${name}/chat` })];
    }
    const path = url.pathname === "/" ? "/index.html" : url.pathname;
    const file = files.get(path);
    return file ? [200, TYPES[extname(path)], file] : [404, "text/plain", "There is no such page."];
  }

  const server = createServer(async (request, response) => {
    const [status, type, body] = await answer(request).catch((error) => {
      console.error(error);
      return /** @type {const} */ ([503, "text/plain", "The chat is not available. Please try again."]);
    });
    response.writeHead(status, { "content-type": `${type}; charset=utf-8`, "cache-control": "no-store" });
    response.end(body);
  });
  await once(server.listen(port, "127.0.0.1"), "listening");
}
