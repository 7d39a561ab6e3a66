// A copy of examples/support-chat, started by its one command, and headless Chromium to use it.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync } from "node:fs";
import { createServer } from "node:net";
import { basename, join } from "node:path";
import { createInterface } from "node:readline";
import { after } from "node:test";
import { fileURLToPath } from "node:url";
import { chromium } from "playwright-core";
import { scratchFolder, until } from "./host.js";

const ROOT = fileURLToPath(new URL("../../../..", import.meta.url));

/** Only a test that has hung waits this long. */
const PATIENCE = 60_000;

async function freePorts(count) {
  const servers = Array.from({ length: count }, () => createServer().listen(0, "127.0.0.1"));
  await Promise.all(servers.map((server) => once(server, "listening")));
  const ports = servers.map((server) => String(/** @type {any} */ (server.address()).port));
  await Promise.all(servers.map((server) => once(server.close(), "close")));
  return ports;
}

export async function startChat() {
  const copy = scratchFolder();
  const filter = (path) => !["node_modules", ".flatrun"].includes(basename(path));
  for (const path of ["clients/js", "examples/support-chat"]) {
    cpSync(join(ROOT, path), join(copy, path), { recursive: true, filter });
  }
  const folder = join(copy, "examples/support-chat");
  const [PORT, HOST_PORT] = await freePorts(2);
  // In a process group of its own, so that all it starts can be ended together.
  const npm = spawn("npm", ["start"], {
    cwd: folder,
    env: { ...process.env, PORT, HOST_PORT },
    stdio: ["ignore", "pipe", "inherit"],
    detached: true,
  });
  const end = () => npm.exitCode === null && npm.signalCode === null && process.kill(-npm.pid, "SIGKILL");
  process.prependListener("exit", end);
  after(end);

  const url = `http://127.0.0.1:${PORT}`;
  /** @type {Record<string, number>} */
  const pids = {};
  let isUp = false;
  createInterface(npm.stdout).on("line", (line) => {
    const [, name, pid] = /^The (\w+) is process (\d+)/.exec(line) ?? [];
    if (name) pids[name] = Number(pid);
    isUp ||= line.endsWith(url);
  });
  await until(() => (assert.equal(npm.exitCode, null), isUp));

  const executablePath = execFileSync("sh", ["-c", 'command -v "${CHROMIUM:-chromium}"'], {
    encoding: "utf8",
  });
  const browser = await chromium.launch({ executablePath: executablePath.trim(), args: ["--disable-gpu"] });
  after(() => browser.close());

  return {
    folder,
    url,
    hostUrl: `http://127.0.0.1:${HOST_PORT}`,
    pids,
    /** Runs a command as the host's operator. */
    flatrun: (...args) => execFileSync(process.env.FLATRUN, args, { cwd: folder, encoding: "utf8" }),
    signIn: (name) => Customer.signIn(browser, url, name),
  };
}

/** One person, on a phone of their own. */
class Customer {
  /** Uncaught errors of the page. */
  errors = [];
  /** @type {import("playwright-core").Request[]} */
  requests = [];

  /** @param {import("playwright-core").Page} page */
  constructor(page) {
    this.page = page;
    page.on("pageerror", (error) => this.errors.push(error.stack));
    page.on("request", (request) => this.requests.push(request));
  }

  /** @param {import("playwright-core").Browser} browser */
  static async signIn(browser, url, name) {
    const context = await browser.newContext({ viewport: { width: 360, height: 720 } });
    context.setDefaultTimeout(PATIENCE);
    await context.addInitScript(() => {
      // A page that is served over plain HTTP from any other address lacks this.
      delete Crypto.prototype.randomUUID;
      // Every text that the page has ever shown, however briefly.
      const shown = (globalThis.everShown = new Set());
      const observer = new MutationObserver(() => shown.add(document.getElementById("log")?.textContent));
      observer.observe(document, { subtree: true, childList: true, characterData: true });
    });
    const customer = new Customer(await context.newPage());
    await customer.page.goto(url);
    await customer.page.getByLabel("Name").fill(name);
    await customer.page.getByRole("button", { name: "Sign in" }).click();
    return customer;
  }

  async say(text) {
    await this.page.getByLabel("Message").fill(text);
    await this.page.getByRole("button", { name: "Send" }).click();
    await this.page.locator(".customer").getByText(text, { exact: true }).waitFor();
  }

  /** Waits for the turn to end, and gives the last bubble's text. */
  async answer() {
    await this.page.getByRole("button", { name: "Stop" }).waitFor({ state: "hidden" });
    return (await this.bubbles()).at(-1);
  }

  async ask(text) {
    await this.say(text);
    return this.answer();
  }

  bubbles() {
    return this.page.locator("#log p").allTextContents();
  }

  /** @returns {Promise<string[]>} */
  everShown() {
    return this.page.evaluate(() => [...globalThis.everShown].filter(Boolean));
  }
}
