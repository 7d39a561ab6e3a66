// Starts the host, the worker and the backend. It starts the first two again if they die, as systemd would.
import { execFileSync, spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { Client } from "flatrun-client";
import { serve } from "./backend.js";

const { FLATRUN = "flatrun", PORT = "8080", HOST_PORT = "7070" } = process.env;
const hostUrl = `http://127.0.0.1:${HOST_PORT}`;
const hostToken = randomBytes(16).toString("hex");

/**
 * @param {string} name
 * @param {string[]} command
 * @param {Record<string, string>} env
 */
function keepRunning(name, [program, ...args], env) {
  const child = spawn(program, args, {
    env: { ...process.env, ...env },
    stdio: ["ignore", "ignore", "inherit"],
  });
  console.log(`The ${name} is process ${child.pid}.`);
  const end = () => child.kill();
  process.on("exit", end);
  child.on("exit", (code) => {
    process.off("exit", end);
    // One that fails by itself, as on a mistake in the config, would only fail again.
    if (code) process.exit(code);
    setTimeout(() => keepRunning(name, [program, ...args], env), 1000);
  });
}

/** A reducer runs only once its digest is confirmed, and a page may call only from a listed origin. */
function writeConfig() {
  const { sha256 } = JSON.parse(execFileSync(FLATRUN, ["--json", "check", "guard.ts"], { encoding: "utf8" }));
  const config = readFileSync("flatrun.toml", "utf8").replace("[reducer]", `$&\nsha256 = "${sha256}"`);
  const origins = [`http://127.0.0.1:${PORT}`, `http://localhost:${PORT}`];
  writeFileSync("running.toml", `${config}\n[serve]\norigins = ${JSON.stringify(origins)}\n`);
}

for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit());

console.log("Starting. The first time on a machine, the host compiles its JavaScript runtime.");
writeConfig();
keepRunning("host", [FLATRUN, "--config", "running.toml", "serve", "--listen", `127.0.0.1:${HOST_PORT}`], {
  FLATRUN_TOKEN: hostToken,
});

// The client waits for the host to listen. Each start has a new token for the worker, so the last one's goes.
const client = new Client(hostUrl, hostToken);
for await (const { id, can } of client.tokens.list())
  if (can.includes("work:shop")) await client.tokens.revoke(id);
const { token } = await client.tokens.create({ identity: "shop", can: ["work:shop"], expires: "never" });
keepRunning("worker", [process.execPath, "worker.js"], { HOST_URL: hostUrl, WORKER_TOKEN: token });

await serve(Number(PORT), hostUrl, client);
console.log(`The chat is at http://127.0.0.1:${PORT}`);
