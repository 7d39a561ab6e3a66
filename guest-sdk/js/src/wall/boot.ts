// The SDK's entry: it sets up the globals, and answers the host's calls.

import { installDate } from "../engine/date.ts";
import { installLastMatch, prepareLastMatch } from "../engine/last-match.ts";
import { installStack } from "../engine/stack.ts";
import * as executor from "../executor.ts";
import * as guardrail from "../guardrail.ts";
import * as index from "../index.ts";
import * as plugin from "../plugin.ts";
import { seatsOf } from "../seats.ts";
import { installWeb, nodeModules } from "../web/index.ts";
import { prepareIntl } from "../web/intl/prepare.ts";
import { decoratorModules } from "./decorators.ts";
import { describe } from "./errors.ts";
import { type File, useFiles } from "./frames.ts";
import { finishJobs } from "./jobs.ts";
import { natives } from "./natives.ts";
import { callTool, describeTools, type Tools } from "./plugin.ts";
import { run } from "./program.ts";
import { keepUsualShapes, makeBuiltIns } from "./ready.ts";
import { atTopLevel } from "./top-level.ts";

/** What runtime/boot.js lends to the SDK. */
export interface Loader {
  /** The modules that a program can import without a file, by specifier. */
  provided: Map<string, object>;
  files: ReadonlyMap<string, File>;
  /** Runs the program's top level. It first calls `prepare`, once `files` has the program's. */
  load(manifest: string, prepare: () => void): { name: string; main: object };
}

/**
 * The engine throws past this much of its own stack, which is about 1,200 calls and nearly all of the host's.
 * A recursion through native code ends the host's stack first, and that fault has no frames.
 */
const STACK_BYTES = 400 * 1024;
/** A collection writes to every page of the snapshot, so a run makes none until it has grown this much. */
const BYTES_BEFORE_COLLECTION = 8 * 1024 * 1024;

export function start(loader: Loader): (name: string, argument: string) => string {
  natives.limitStack(STACK_BYTES);
  useFiles(loader.files);
  installDate();
  installLastMatch();
  installStack();
  installWeb();
  const sdk = {
    "flatrun-guest": index,
    "flatrun-guest/executor": executor,
    "flatrun-guest/guardrail": guardrail,
    "flatrun-guest/plugin": plugin,
  };
  for (const [name, module] of Object.entries({ ...sdk, ...nodeModules, ...decoratorModules }))
    loader.provided.set(name, module);
  natives.fillGaps();
  keepUsualShapes();
  makeBuiltIns();
  natives.collectAfter(BYTES_BEFORE_COLLECTION);

  let main: { tools?: Tools } = {};
  let tools = "[]";

  /** With `inRun`, no image is made of what the top level leaves, and this same instance has the run. */
  function load(manifest: string, inRun: boolean): { program: boolean; plugin: boolean } {
    const sources = () =>
      loader.files
        .values()
        .filter(({ path }) => path.startsWith("/program/"))
        .map(({ path }) => natives.askText("read", path) ?? "");
    const loaded = loader.load(manifest, () => prepareLastMatch(sources()));
    finishJobs();
    main = loaded.main;
    if (inRun) {
      if (seatsOf(main).includes("mapper")) return { program: true, plugin: false };
      throw new TypeError(`${loaded.name} has no handler: make one with \`onMessage\``);
    }
    prepareIntl(sources());
    const program = seatsOf(main).length > 0;
    // A program may have a list of a model's tools by that name.
    const plugin = Object.values(main.tools ?? {}).some(
      (tool) => !program || typeof tool?.call === "function",
    );
    if (plugin) tools = describeTools(main.tools ?? {});
    if (program || plugin) return { program, plugin };
    throw new TypeError(
      `${loaded.name} has no handler: make one with \`onMessage\` or \`onSignal\`, ` +
        "or export a `mapper`, `reducer`, `strategy` or `tools`",
    );
  }

  return (name, argument) => {
    if (name === "run") return run(main, argument);
    if (name === "call") return callTool(main.tools ?? {}, argument);
    if (name === "tools") return tools;
    let inRun = false;
    try {
      if (name !== "load") throw new Error(`the JavaScript runtime has no call \`${name}\``);
      const asked = JSON.parse(argument) as { entry: string; in_run?: boolean };
      inRun = asked.in_run ?? false;
      return JSON.stringify({ ok: atTopLevel(() => load(asked.entry, inRun)) });
    } catch (thrown) {
      return JSON.stringify({ error: describe(thrown) });
    } finally {
      if (!inRun) {
        natives.collectAfter(BYTES_BEFORE_COLLECTION);
        natives.fillGaps();
      }
    }
  };
}
