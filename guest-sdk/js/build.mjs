// Builds src/main.ts or src/main.js into a component: `node build.mjs program|plugin OUT TOOLS`.
// It runs in the project's folder. TOOLS is a folder where package.json's dependencies are installed.

import fs from "node:fs";
import { createRequire, SourceMap } from "node:module";
import os from "node:os";
import path from "node:path";
import { fileURLToPath } from "node:url";

const [world = "", out = "", tools = ""] = process.argv.slice(2);
const sdk = path.dirname(fileURLToPath(import.meta.url));
const tool = createRequire(path.resolve(tools, "package.json"));
/** @type {typeof import("esbuild")} */
const esbuild = tool("esbuild");
/** @type {typeof import("componentize-qjs")} */
const { componentize } = tool("componentize-qjs");

/**
 * One script, and the place in the author's sources of each of its lines.
 * @param {string} main
 */
async function bundle(main) {
  const own = (/** @type {string} */ name) => path.join(sdk, "src", `${name}.ts`);
  const { outputFiles } = await esbuild.build({
    stdin: {
      contents: `import ${JSON.stringify(own("wall/globals"))};
        import * as main from ${JSON.stringify(`./${main}`)};
        import { exported } from ${JSON.stringify(own(`wall/${world}`))};
        export const { ${world === "plugin" ? "tools, call" : "run"} } = exported(main);`,
      resolveDir: ".",
    },
    alias: {
      "flatrun-guest": own("index"),
      "flatrun-guest/executor": own("executor"),
      "flatrun-guest/plugin": own("plugin"),
    },
    external: ["flatrun:*", "wasi:*"],
    bundle: true,
    format: "esm",
    platform: "neutral",
    mainFields: ["module", "main"],
    target: "es2023",
    outfile: "bundle.js",
    sourcemap: "external",
    write: false,
    logLevel: "silent",
  });
  const [map = "", script = ""] = outputFiles.map((file) => file.text);
  const origins = new SourceMap(JSON.parse(map));
  const places = script.split("\n").map((line, index) => {
    const origin = origins.findEntry(index, line.length);
    if (!("originalSource" in origin) || origin.originalSource === "<stdin>") return "";
    const isOurs = path.resolve(origin.originalSource).startsWith(sdk + path.sep);
    return isOurs ? "" : `${origin.originalSource}:${origin.originalLine + 1}`;
  });
  return { script, places };
}

/**
 * @param {string} jsSource
 * @param {string} witPath An empty folder.
 */
async function wrap(jsSource, witPath) {
  const guest = fs.readFileSync(path.join(sdk, "guest.wit"), "utf8");
  fs.writeFileSync(path.join(witPath, "guest.wit"), guest.replaceAll("WORLD", world));
  fs.cpSync(path.join(sdk, "../wit", world), path.join(witPath, "deps", world), { recursive: true });
  return (await componentize({ jsSource, witPath, world: "guest", sync: true })).component;
}

/**
 * An error from the top level of the script, with the author's frames alone.
 * @param {string} report
 * @param {string[]} places
 */
function authorsPart(report, places) {
  return report
    .replace(/^.*module evaluation: /s, "")
    .replace(/\n +at (.*?) \(.*?(?::(\d+):\d+)?\)/g, (_, name, line) =>
      places[line - 1] ? `\n  at ${name} (${places[line - 1]})` : "",
    )
    .trim();
}

const scratch = fs.mkdtempSync(path.join(os.tmpdir(), "flatrun-"));
/** @type {string[]} */
let places = [];
try {
  const main = ["src/main.ts", "src/main.js"].find((file) => fs.existsSync(file));
  if (!main) throw new Error("there is no src/main.ts or src/main.js");
  const bundled = await bundle(main);
  places = bundled.places;
  const source = `${bundled.script}\nglobalThis[Symbol.for("flatrun.places")] = ${JSON.stringify(places)};`;
  fs.writeFileSync(out, await wrap(source, scratch));
} catch (error) {
  const { errors, message } = /** @type {Error & Partial<import("esbuild").BuildFailure>} */ (error);
  // A note with no place is advice on esbuild's options, which are not the author's to set.
  const faults = errors?.map((fault) => ({ ...fault, notes: fault.notes.filter((note) => note.location) }));
  const report = faults && (await esbuild.formatMessages(faults, { kind: "error" })).join("").trim();
  console.error(report ?? authorsPart(message, places));
  process.exitCode = 1;
} finally {
  fs.rmSync(scratch, { recursive: true });
}
