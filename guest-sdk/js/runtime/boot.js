// The module loader. The interpreter evaluates this script, and calls its value with the native functions.
// It loads the SDK and the program by the manifests that interpreters/bundler writes.

/**
 * @typedef {object} Module
 * @property {string} name Its path from the project's folder.
 * @property {"module" | "commonjs" | "json" | "text"} kind
 * @property {boolean} importsAsNode Its default import of CommonJS is always all of `module.exports`.
 * @property {Record<string, Link>} imports By specifier.
 * @property {Record<string, Link>} requires By specifier.
 * @property {string} [lines] `line:column:original` wherever the original line changes.
 * @property {string} id The engine's name for it. The loader adds this field and those below.
 * @property {string} path Where its text is.
 * @property {Module[]} bundle
 * @property {Function} [compiled]
 * @property {{ exports: unknown }} [instance]
 */

/**
 * Where a specifier leads. With none of the first three, it is an empty module.
 * @typedef {object} Link
 * @property {number} [module] An index in the bundle.
 * @property {string} [runtime] The name of a module that the SDK provides.
 * @property {string} [missing] Why it leads nowhere.
 * @property {number} [line] The line of the import.
 * @property {Record<string, boolean>} [names] What is imported, and whether each must exist.
 * @property {boolean} [all] Every name is imported, by `export *` or `import()`.
 * @property {string} [bridge] The id of the ES module that stands for it, once there is one.
 */

// eslint-disable-next-line @typescript-eslint/no-unused-expressions
(/** @type {import("../src/wall/natives.ts").Natives} */ natives) => {
  "use strict";

  /** @type {Map<string, Module>} */
  const modules = new Map();
  /** @type {Map<string, object>} */
  const provided = new Map();
  /** @type {Map<string, { source: string, open: () => object }>} */
  const bridges = new Map();

  /** @param {string} path */
  function read(path) {
    const text = natives.askText("read", path);
    if (text === undefined) throw new Error(`there is no ${path}`);
    return text;
  }

  /** @type {(folder: string, manifest: string, prefix: string) => Module} */
  function readBundle(folder, manifest, prefix) {
    /** @type {Module[]} */
    const bundle = JSON.parse(read(folder + manifest));
    bundle.forEach((module, index) => {
      Object.assign(module, { id: prefix + module.name, path: folder + index, bundle });
      if (module.kind === "module" || module.kind === "commonjs") modules.set(module.id, module);
    });
    return /** @type {Module} */ (bundle[0]);
  }

  /** @type {(links: Record<string, Link> | undefined, specifier: string) => Link} */
  function linkOf(links, specifier) {
    if (links && Object.hasOwn(links, specifier)) return /** @type {Link} */ (links[specifier]);
    return { missing: `cannot load "${specifier}": only a name that is written out in full can be followed` };
  }

  /** @type {(importer: Module, link: Link) => Module | undefined} */
  const targetOf = (importer, link) => (link.module === undefined ? undefined : importer.bundle[link.module]);

  /** @type {(importer: Module, link: Link) => string} */
  const where = (importer, { line }) => (line ? `${importer.name}:${line}: ` : "");

  /**
   * What `require` gives.
   * @type {(importer: Module, link: Link) => any}
   */
  function required(importer, link) {
    const target = targetOf(importer, link);
    if (target) return exportsOf(target);
    if (link.runtime === undefined && link.missing === undefined) return {};
    const found = provided.get(link.runtime ?? "");
    if (found) return found;
    const known = [...provided.keys()].filter((name) => !name.includes("/helpers/")).join(", ");
    const why = link.missing ?? `"${link.runtime}" is not supported. The built-in modules are ${known}`;
    throw Object.assign(new Error(where(importer, link) + why), { code: "MODULE_NOT_FOUND" });
  }

  /** @param {Module} module */
  function requireOf(module) {
    return (/** @type {string} */ specifier) => required(module, linkOf(module.requires, specifier));
  }

  /** @param {Module} module */
  function compile(module) {
    const head = "(function (exports, require, module, __filename, __dirname) {";
    module.compiled ??= /** @type {Function} */ (
      natives.runScript(module.id, `${head}${read(module.path)}\n})`)
    );
    return module.compiled;
  }

  /** @param {Module} module */
  function exportsOf(module) {
    if (module.instance) return module.instance.exports;
    const instance = (module.instance = { exports: /** @type {unknown} */ ({}) });
    try {
      if (module.kind === "commonjs") {
        const [{ exports }, folder] = [instance, module.name.replace(/\/?[^/]*$/, "") || "."];
        compile(module).call(exports, exports, requireOf(module), instance, module.name, folder);
      } else if (module.kind === "module") {
        const namespace = namespaceOf(module, false);
        instance.exports = Object.defineProperty(withKeysOf(namespace), "__esModule", { value: true });
      } else {
        instance.exports = module.kind === "json" ? JSON.parse(read(module.path)) : read(module.path);
      }
    } catch (error) {
      module.instance = undefined;
      throw error;
    }
    return instance.exports;
  }

  /** @type {(module: Module, mayAwait: boolean) => object} */
  function namespaceOf(module, mayAwait) {
    const [promise, { namespace }] = natives.runModule(
      "flatrun:import",
      `export * as namespace from ${JSON.stringify(module.id)}`,
    );
    promise.catch(() => {});
    if (mayAwait) natives.runJobs();
    if (!natives.isFulfilled(promise))
      throw new Error(`${module.name} waits at its top level, but nothing can wait`);
    return /** @type {object} */ (namespace);
  }

  /**
   * A plain object whose properties follow those of `object`.
   * @param {any} object
   */
  function withKeysOf(object) {
    /** @type {Record<string, unknown>} */
    const view = Object.create(Object.getPrototypeOf(object));
    for (const key of Object.getOwnPropertyNames(object)) {
      if (key === "__esModule") continue;
      const enumerable = Object.prototype.propertyIsEnumerable.call(object, key);
      Object.defineProperty(view, key, { get: () => object[key], enumerable, configurable: true });
    }
    return view;
  }

  /**
   * What `import *` gives for a file that is not an ES module, or for a provided one.
   * @type {(importer: Module, link: Link) => object}
   */
  function imported(importer, link) {
    const [exports, kind] = [required(importer, link), targetOf(importer, link)?.kind];
    const view = withKeysOf(Object(exports) === exports ? exports : {});
    if (kind !== "commonjs") {
      for (const [name, isNeeded] of Object.entries(link.names ?? {})) {
        const isEmpty = !kind && !link.runtime;
        if (!isNeeded || isEmpty || name === "*" || name === "default" || name in view) continue;
        const from = link.runtime ?? targetOf(importer, link)?.name;
        throw new SyntaxError(`${where(importer, link)}"${from}" has no export named \`${name}\``);
      }
    }
    if (kind === "commonjs" && !importer.importsAsNode && exports?.__esModule) return view;
    return Object.defineProperty(view, "default", { value: exports, enumerable: true });
  }

  /**
   * Makes an ES module that exports `names` from what `open` gives when that module's turn comes.
   * @type {(names: string[], open: () => object) => string}
   */
  function bridge(names, open) {
    const id = `flatrun:bridge/${bridges.size}`;
    const lines = names.map((name, index) => {
      // The bundler has made each `import *` of this module an import of the name "(all)".
      if (name === "*") return 'export { all as "(all)" };';
      const quoted = JSON.stringify(name);
      return `const v${index} = all[${quoted}]; export { v${index} as ${quoted} };`;
    });
    const head = `import { loader } from "flatrun:loader"; const all = loader.open("${id}");`;
    bridges.set(id, { source: head + lines.join(""), open });
    return id;
  }

  /** @type {(importerId: string, specifier: string) => string} */
  function resolve(importerId, specifier) {
    const importer = modules.get(importerId);
    if (importerId.startsWith("flatrun:") && !importer) return specifier;
    if (!importer) throw new Error(`cannot load "${specifier}" from code that was made at run time`);
    if (specifier === "flatrun:require") return bridge(["default"], () => ({ default: requireOf(importer) }));
    const link = linkOf(importer.imports, specifier);
    const target = targetOf(importer, link);
    if (target?.kind === "module") return target.id;
    if (link.missing) required(importer, link);
    const names = Object.keys({ ...link.names, ...(link.all && imported(importer, link)) });
    return (link.bridge ??= bridge(names, () => imported(importer, link)));
  }

  natives.setModuleHooks(resolve, (id) => bridges.get(id)?.source ?? read(modules.get(id)?.path ?? id));
  const [, { loader }] = natives.runModule("flatrun:loader", "export const loader = {};");
  Object.assign(/** @type {object} */ (loader), {
    open: (/** @type {string} */ id) => bridges.get(id)?.open(),
  });

  Reflect.set(globalThis, "flatrunNatives", natives);
  const sdk = namespaceOf(readBundle("/runtime/sdk/", "modules.json", "flatrun:"), true);
  Reflect.deleteProperty(globalThis, "flatrunNatives");

  return /** @type {typeof import("../src/wall/boot.ts")} */ (sdk).start({
    provided,
    files: modules,
    load(manifest, prepare) {
      const entry = readBundle("/program/", manifest, "");
      prepare();
      const main = entry.kind === "module" ? namespaceOf(entry, true) : Object(exportsOf(entry));
      // Otherwise each run would compile a file that is required inside a function.
      for (const module of entry.bundle) if (module.kind === "commonjs") compile(module);
      return { name: entry.name, main };
    },
  });
};
