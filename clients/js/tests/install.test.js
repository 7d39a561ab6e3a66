// Installs the package as its users do, and uses what arrives.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { copyFileSync, cpSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { fileURLToPath, pathToFileURL } from "node:url";
import { promisify } from "node:util";
import { Host, PROGRAM, scratchFolder, TOKEN } from "./support/host.js";
import { JOBS } from "./support/workers.js";

const PACKAGE = fileURLToPath(new URL("..", import.meta.url));
const ROOT = join(PACKAGE, "../..");
const host = await Host.start(PROGRAM + JOBS);

const USER = `
import { Client, Worker } from "flatrun-client";
const worker = new Worker("${host.url}", "${TOKEN}", "jobs");
worker.task("double", { input: { type: "object" } }, ({ n }) => n * 2);
const done = worker.run();
const session = new Client("${host.url}", "${TOKEN}").session("installed");
console.log((await session.send({ task: "jobs_double", input: { n: 21 } })).reply.output);
await Promise.all([worker.stop(), done]);
`;

async function run(cwd, command, ...args) {
  try {
    return (await promisify(execFile)(command, args, { cwd })).stdout;
  } catch (error) {
    assert.fail(`${error.message}${error.stdout}`);
  }
}

async function installAndUse(source) {
  const project = scratchFolder();
  writeFileSync(join(project, "package.json"), '{"type": "module"}');
  await run(project, "npm", "install", "--prefer-offline", "--no-audit", "--no-fund", source);
  assert.equal(await run(project, process.execPath, "--input-type=module", "--eval", USER), "42\n");
  // The declarations must do without Node's types, which a page's project lacks.
  copyFileSync(join(PACKAGE, "tests/support/typed.ts"), join(project, "typed.ts"));
  const tsc = join(PACKAGE, "node_modules/typescript/bin/tsc");
  await run(project, process.execPath, tsc, "--strict", "--noEmit", "--module", "nodenext", "typed.ts");
  return readdirSync(join(project, "node_modules/flatrun-client")).sort();
}

test("from `npm pack`", async () => {
  const folder = scratchFolder();
  const name = (await run(PACKAGE, "npm", "pack", "--silent", "--pack-destination", folder)).trim();
  assert.equal(name, "flatrun-client-0.2.0.tgz");
  const files = await installAndUse(join(folder, name));
  assert.deepEqual(files, ["LICENSE", "README.md", "index.d.ts", "package.json", "shapes", "src", "types"]);
});

test("from a git URL", async () => {
  // A repository of the files as they are now, so that the test needs no commit and no history.
  const repository = scratchFolder();
  const filter = (path) => !path.endsWith("node_modules");
  for (const path of ["package.json", ".gitignore", "LICENSE", "README.md", "Makefile", "clients/js"]) {
    cpSync(join(ROOT, path), join(repository, path), { recursive: true, filter });
  }
  const git = (...args) =>
    run(repository, "git", "-c", "user.name=a", "-c", "user.email=a@a.example", ...args);
  await git("init");
  await git("add", ".");
  await git("commit", "--no-gpg-sign", "--message", "All");
  const files = await installAndUse(`git+${pathToFileURL(repository)}`);
  assert.deepEqual(files, ["LICENSE", "README.md", "clients", "package.json"]);
});

test("the repository's package.json says what the package's own does", () => {
  const [own, top] = [PACKAGE, ROOT].map((it) => readFileSync(join(it, "package.json"), "utf8"));
  const [expected, found] = [JSON.parse(own), JSON.parse(top.replaceAll("./clients/js/", "./"))];
  for (const key of ["name", "version", "engines", "exports", "dependencies"]) {
    assert.equal(JSON.stringify(found[key]), JSON.stringify(expected[key]));
  }
});
