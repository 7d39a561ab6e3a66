// A real host in a folder of its own, which a test can kill and start again.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { after } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { inspect } from "node:util";
import { Client } from "flatrun-client";

/** The host holds back streamed text that may be the start of its token, so no test's text ends in `#`. */
export const TOKEN = "#the-hosts-own-token";

/** The mapper in program.ts, on the default topic. Its child sessions need approval. */
export const PROGRAM = `
[[mapper]]
name = "program"
component = ${JSON.stringify(fileURLToPath(new URL("program.ts", import.meta.url)))}
topics = ["chat"]
allow = ["ask", "session", "jobs_*"]
index = ["sum"]
fuel = 100_000_000

[executor.session]
approval = "ask"
`;

// The test runner ends a file that hangs with this signal, and its host must end too.
process.on("SIGTERM", () => process.exit(1));

export function scratchFolder() {
  const folder = mkdtempSync(join(tmpdir(), "flatrun-client-"));
  process.on("exit", () => rmSync(folder, { recursive: true, force: true, maxRetries: 5 }));
  return folder;
}

export class Host {
  url = "http://127.0.0.1:0";
  folder = scratchFolder();
  /** With the host's own token. @type {Client} */
  client;

  /** Starts one that lasts as long as the test file, or the test that calls this. */
  static async start(config) {
    const host = new Host();
    process.prependListener("exit", () => host.process?.kill("SIGKILL"));
    after(() => host.kill());
    writeFileSync(join(host.folder, "flatrun.toml"), config);
    await host.serve();
    host.client = new Client(host.url, TOKEN);
    return host;
  }

  async serve() {
    assert.ok(process.env.FLATRUN, "set FLATRUN to the path of the flatrun binary");
    this.process = spawn(process.env.FLATRUN, ["--json", "serve", "--listen", new URL(this.url).host], {
      cwd: this.folder,
      env: { ...process.env, FLATRUN_TOKEN: TOKEN, FLATRUN_CONFIG: join(this.folder, "flatrun.toml") },
      stdio: ["ignore", "pipe", "inherit"],
    });
    this.exited = once(this.process, "exit");
    const [line] = await Promise.race([once(createInterface(this.process.stdout), "line"), this.exited]);
    this.url = JSON.parse(line)?.url ?? assert.fail(`the host did not start: ${line}`);
  }

  /** @param {NodeJS.Signals} signal */
  async kill(signal = "SIGKILL") {
    this.process.kill(signal);
    await this.exited;
  }

  async restart() {
    await this.kill();
    await this.serve();
  }

  /** A client with a new scoped token. */
  async clientOf(identity, can, { url = this.url } = {}) {
    const { token } = await this.client.tokens.create({ identity, sessions: [`${identity}/*`], can });
    return new Client(url, token);
  }

  /** The records of one kind in a session's journal. */
  async records(session, kind) {
    return (await all(this.client.session(session).log())).filter((record) => record.kind === kind);
  }
}

/** @template T @param {AsyncIterable<T>} items */
export async function all(items) {
  const taken = [];
  for await (const item of items) taken.push(item);
  return taken;
}

/** The items up to the first that `isLast` accepts. The iterator stays open. @returns {Promise<any[]>} */
export async function upTo(iterator, isLast) {
  const taken = [];
  do {
    const { value, done } = await iterator.next();
    if (done) assert.fail(`it ended after ${inspect(taken)}`);
    taken.push(value);
  } while (!isLast(taken.at(-1)));
  return taken;
}

/** Waits until `check` gives something true, and gives that. */
export async function until(check) {
  for (;;) {
    const found = await check();
    if (found) return found;
    await sleep(20);
  }
}

/** A promise, and the function that resolves it. */
export function deferred() {
  /** @type {(value?: any) => void} */
  let resolve;
  const promise = new Promise((it) => (resolve = it));
  return { promise, resolve };
}
