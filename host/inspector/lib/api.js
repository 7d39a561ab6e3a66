// The public HTTP API. Paths are relative, so the page also works under a proxy's prefix.
import { hex } from "./format.js";
import { parse } from "./json.js";

/** It tells of `unauthorized`, and of `lost` and `found` as the host stops and starts answering. */
export const connection = new EventTarget();
const TOKEN = "flatrun.token";

export class Refusal extends Error {
  /** @param {string} code @param {string} message */
  constructor(code, message) {
    super(message);
    this.code = code;
  }
}

/** Keeps the token for this tab, if the host takes it. No cookie holds it, so no other site can use it. @param {string} token */
export async function signIn(token) {
  if (!/^[ -~]+$/.test(token)) return false;
  const response = await fetch("v1/sessions?limit=1", { headers: { authorization: `Bearer ${token}` } });
  if (response.status === 401) return false;
  sessionStorage.setItem(TOKEN, token);
  return true;
}

export const hasToken = () => sessionStorage.getItem(TOKEN) !== null;

/** @param {string} id @param {string} [rest] */
export const sessionPath = (id, rest) => `sessions/${encodeURIComponent(id)}${rest ? `/${rest}` : ""}`;

/** @param {string} path @param {RequestInit} init */
async function request(path, init) {
  const headers = {
    authorization: `Bearer ${sessionStorage.getItem(TOKEN)}`,
    "content-type": "application/json",
  };
  const response = await fetch(`v1/${path}`, { ...init, headers, cache: "no-store" }).catch((cause) => {
    init.signal?.throwIfAborted();
    connection.dispatchEvent(new Event("lost"));
    throw new Error("The host does not answer.", { cause });
  });
  connection.dispatchEvent(new Event(response.status > 501 ? "lost" : "found"));
  if (response.ok) return response;
  if (response.status === 401) {
    sessionStorage.removeItem(TOKEN);
    connection.dispatchEvent(new Event("unauthorized"));
  }
  // A rejected control answers with its outcome, and a proxy may answer with anything.
  const body = await response.json().catch(() => ({}));
  throw new Refusal(
    body.error ?? body.outcome,
    body.message ?? body.reason ?? `The answer was ${response.status}.`,
  );
}

/** @param {string} path @param {AbortSignal} [signal] @returns {Promise<any>} */
export async function get(path, signal) {
  return parse(await (await request(path, { signal })).text());
}

/** @param {string} id @param {string} verb @param {object} body @returns {Promise<any>} */
export async function post(id, verb, body) {
  const response = await request(sessionPath(id, verb), { method: "POST", body: JSON.stringify(body) });
  return parse(await response.text());
}

/**
 * Reads server-sent events until the stream ends. `EventSource` cannot send the token.
 * @param {string} path @param {AbortSignal} signal @param {(event: string, data: string) => void} take
 */
export async function listen(path, signal, take) {
  const { body } = await request(path, { signal });
  const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
  let [event, unfinished] = ["", ""];
  for (let read; (read = await reader?.read()) && !read.done;) {
    const lines = read.value.split("\n");
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop() ?? "";
    for (const line of lines) {
      if (line.startsWith("event:")) event = line.slice("event:".length).trim();
      else if (line.startsWith("data:")) take(event, line.slice("data:".length).trimStart());
    }
  }
}

/** An id for a message or a command, which makes it safe to send twice. */
export const newId = () => hex(crypto.getRandomValues(new Uint8Array(12)));
