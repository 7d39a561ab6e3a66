// A real host in the working folder, and headless Chromium on its inspector.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { chromium } from "playwright-core";
import { FLATRUN } from "../acp/project.js";

/** Only a test that has hung waits this long. */
const PATIENCE = 90_000;

export class Rig {
  /** Uncaught errors, breaches of the page's policy, and requests to any other origin. */
  faults = [];
  browser;
  context;

  constructor() {
    process.on("exit", () => this.host?.kill("SIGKILL"));
  }

  async serve({ listen = "127.0.0.1:0", token = "" } = {}) {
    const env = { ...process.env, FLATRUN_TOKEN: token };
    this.host = spawn(FLATRUN, ["--json", "serve", "--listen", listen], {
      env,
      stdio: ["ignore", "pipe", "inherit"],
    });
    const [line] = await once(createInterface(this.host.stdout), "line");
    this.ready = JSON.parse(line);
    assert.equal(this.ready.error, undefined, line);
    this.token = token || this.ready.token;
    return this.ready;
  }

  async stopHost() {
    this.host.kill("SIGTERM");
    await once(this.host, "exit");
  }

  /** A GET, or with a body a POST. @returns {Promise<any>} */
  async api(path, body) {
    const response = await fetch(`${this.ready.url}/v1/${path}`, {
      method: body ? "POST" : "GET",
      headers: { authorization: `Bearer ${this.token}` },
      body: body && JSON.stringify(body),
    });
    const text = await response.text();
    assert.ok(response.ok, text);
    return JSON.parse(text);
  }

  /** Sends a message, and waits until the session can go no further. */
  send(session, body) {
    return this.api(`sessions/${encodeURIComponent(session)}/messages`, { body, wait: true });
  }

  /** Has the puppet do `steps`. */
  tell(session, ...steps) {
    return this.send(session, { do: steps });
  }

  async tab(options = {}) {
    const executablePath = execFileSync("sh", ["-c", 'command -v "${CHROMIUM:-chromium}"'], {
      encoding: "utf8",
    }).trim();
    this.browser ??= await chromium.launch({ executablePath, args: ["--disable-gpu"] });
    this.context ??= await this.browser.newContext({ viewport: { width: 1360, height: 860 }, ...options });
    this.context.setDefaultTimeout(PATIENCE);
    return this.context.newPage();
  }

  /** Follows the link that `serve` printed, on to a session. */
  async open(session, options) {
    const page = await this.tab(options);
    const origin = new URL(this.ready.url).origin;
    page.on("pageerror", (error) => this.faults.push(error.stack));
    page.on(
      "console",
      (message) => /Policy|Trusted/.test(message.text()) && this.faults.push(message.text()),
    );
    page.on(
      "request",
      (request) => new URL(request.url()).origin === origin || this.faults.push(request.url()),
    );
    await page.goto(this.ready.inspector + (session ? `&${new URLSearchParams({ session })}` : ""));
    return page;
  }

  async close() {
    await this.browser?.close();
    await this.stopHost();
    assert.deepEqual(this.faults, []);
  }
}

/** Waits until an element with this text is in sight within `scope`, and gives it. */
export async function sees(scope, selector, hasText) {
  const found = scope.locator(selector, { hasText }).filter({ visible: true }).first();
  await found.waitFor();
  return found;
}

export const press = (scope, name) => scope.getByRole("button", { name, exact: true }).click();
export const turnTo = (page, name) => page.locator(".tabs").getByRole("link", { name }).click();
export const inState = (page, state) => sees(page, ".head .state", state);

/** Sends a message from the page. */
export async function say(page, text, delivery = "Queue") {
  await page.getByLabel("Delivery").selectOption({ label: delivery });
  await page.getByLabel("Message", { exact: true }).fill(text);
  await press(page, "Send");
  await page.locator("textarea:placeholder-shown").waitFor();
}

/** The puppet's step that spawns work, and runs `then` on its join. */
export const spawning = (work, then = []) => ({
  spawn: { work, join: "all", after: { label: "next", captured: then } },
});
