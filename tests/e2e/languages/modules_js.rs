//! How a JavaScript program's files are found and loaded, and what its top level and promises may do.

use std::os::unix::fs::symlink;

use super::*;

/// The entry is `main.ts`.
fn project(files: &[(&str, &str)]) -> Project {
    let project = Project::new("[[mapper]]\nname = 'p'\ncomponent = 'main.ts'\n");
    for (name, text) in files {
        std::fs::create_dir_all(project.path(name).parent().unwrap()).unwrap();
        project.write(name, text);
    }
    project
}

fn reply(project: &Project) -> Value {
    project.run(&["send", "s", "go"]).reply()
}

#[test]
fn typescript_is_stripped_and_its_imports_are_followed() {
    let main = "\u{feff}#!/usr/bin/env node\r
        import { Mapper } from 'flatrun-guest';\r
        import * as lib from './lib';
        import { Size } from './lib/types.js';
        import { Box } from '@/box';
        import data, { n } from './data.json' with { type: 'json' };
        import prompt from './prompt.md' with { type: 'text' };
        export { Context } from 'flatrun-guest';
        export const mapper: Mapper = (cx) =>
            cx.reply([Object.keys(lib), lib.Units.cm, Size.Big, new Box(3).side(), data, n, prompt]);";
    let index = "import { Other } from './types';
        export { Name, Size } from './types';
        export { Other };
        export namespace Units { export const cm = 100; }";
    let boxed = "const twice = (_: object, __: string, { value }: any) =>
            ({ value() { return 2 * value.call(this) } });
        export class Box { constructor(private n: number) {} @twice side() { return this.n; } }";
    let project = project(&[
        ("main.ts", main),
        ("lib/index.ts", index),
        (
            "lib/types.ts",
            "export type Name = 1; export type Other = 2; export const enum Size { Small, Big }",
        ),
        ("lib/box.ts", boxed),
        ("data.json", r#"{ "n": 7 }"#),
        ("prompt.md", TEXT),
        (
            "tsconfig.json",
            r#"{ "compilerOptions": { "experimentalDecorators": true, "paths": { "@/*": ["./lib/*"] } } }"#,
        ),
    ]);
    assert_eq!(reply(&project), json!([["Size", "Units"], 100, 1, 6, { "n": 7 }, 7, TEXT]));
}

#[test]
fn commonjs_and_es_modules_load_each_other_in_order() {
    let main = "import './first.mjs';
        import plain, { order } from './plain.cjs';
        import * as all from './plain.cjs';
        import compiled from './compiled.cjs';
        import { asNode, passedOn } from './node.mjs';
        export const mapper = (cx) =>
            cx.reply([order, Object.keys(all), compiled, asNode, passedOn, plain.lazy(),
                require('./first.mjs').n]);";
    let plain = "exports.order = globalThis.order + 2;
        exports.lazy = () => { try { require('absent'); } catch (error) { return error.code; } };
        return;";
    let project = project(&[
        ("main.ts", main),
        ("first.mjs", "globalThis.order = '1'; export const n = 5;"),
        ("plain.cjs", plain),
        (
            "compiled.cjs",
            "Object.defineProperty(exports, '__esModule', { value: true }); exports.default = 3;",
        ),
        ("node.mjs", "export { default as asNode } from './compiled.cjs'; export * from './more.cjs';"),
        ("more.cjs", "module.exports = { ['passed' + 'On']: 4 };"),
    ]);
    let names = ["order", "lazy", "default"];
    assert_eq!(reply(&project), json!(["12", names, 3, { "default": 3 }, 4, "MODULE_NOT_FOUND", 5]));
}

#[test]
fn a_package_is_found_through_links_and_its_browser_build_replaces_only_one_that_needs_node() {
    let builds = r#"{ "exports": { "browser": "./browser.js", "default": "./main.js" } }"#;
    let main = "import pure from 'pure'; import system from 'system'; import linked from 'linked';
        export const mapper = (cx) => cx.reply([pure, system, linked]);";
    let project = project(&[
        ("main.ts", main),
        ("node_modules/pure/package.json", builds),
        ("node_modules/pure/main.js", "export default 'default';"),
        ("node_modules/pure/browser.js", "export default document.title;"),
        ("node_modules/system/package.json", builds),
        ("node_modules/system/main.js", "export { default } from './files.js';"),
        ("node_modules/system/files.js", "module.exports = require('fs');"),
        ("node_modules/system/browser.js", "export default 'browser';"),
        ("node_modules/.pnpm/linked@1/node_modules/linked/index.js", "module.exports = require('beside');"),
        ("node_modules/.pnpm/linked@1/node_modules/beside/index.js", "module.exports = Date.now() > 0;"),
    ]);
    symlink(".pnpm/linked@1/node_modules/linked", project.path("node_modules/linked")).unwrap();
    assert_eq!(reply(&project), json!(["default", "browser", true]));
}

#[test]
fn an_error_at_the_top_level_names_its_file_and_line() {
    for (line, words) in [
        ("let a = ;", "let a = ;"),
        ("/(/;", "regular expression"),
        ("import './absent';", "cannot find \"./absent\""),
        ("import { b } from './main'; b;", "no export named `b`"),
        ("import { b } from 'flatrun-guest'; b;", "no export named `b`"),
        ("import 'fs';", "\"node:fs\" is not supported"),
        ("throw new RangeError('far');", "RangeError: far"),
        ("Promise.reject(new Error('late'));", "nothing handled it"),
        ("Date.now();", "`Date.now()`: call it in a function"),
        ("new Date();", "`new Date()`: call it in a function"),
        ("Math.random();", "`Math.random()`: call it in a function"),
        ("crypto.randomUUID();", "`crypto`: call it in a function"),
    ] {
        let project =
            project(&[("main.ts", &format!("type A = 1;\n\n{line}\nexport function mapper() {{}}"))]);
        let refused = project.run(&["check", "main.ts"]).exits(1).line();
        assert_says(&refused["reason"].as_str().unwrap(), &["main.ts:3", words]);
    }
}

#[test]
fn a_file_with_no_handler_is_told_how_to_make_one() {
    let refused = project(&[("main.ts", "export const a = 1;")]).run(&["check", "main.ts"]).exits(1).line();
    assert_says(&refused["reason"].as_str().unwrap(), &["main.ts has no handler", "`onMessage`"]);
}

#[test]
fn a_stack_has_its_error_and_the_lines_as_they_were_written() {
    let main = "type A = {\n  a: 1;\n};\n\nfunction make(): Error {\n  return new Error('boom');\n}
        export function mapper(cx) { cx.reply(make().stack); }";
    let stack = "Error: boom\n    at make (main.ts:6)\n    at mapper (main.ts:8)";
    assert_eq!(reply(&project(&[("main.ts", main)])), stack);
}

#[test]
fn the_last_match_is_refused_to_a_program_that_does_not_name_it() {
    let main = "const R = RegExp; export function mapper(cx) { cx.reply(/(a)/.test('a') && R.$1); }";
    let served = Served::of(project(&[("main.ts", main)]));
    assert_says(&served.fault("go", &json!(null)), &["`$1` can be read only", "main.ts:1"]);
}

#[test]
fn promise_jobs_end_with_their_run_and_nothing_waits() {
    let main = "export function mapper(cx, { topic }) {
        if (topic === 'job') import('./late').then(({ late }) => cx.reply(late));
        if (topic === 'rejection') Promise.reject(new TypeError('unheard'));
        if (topic === 'fetch') fetch('/');
        if (topic === 'nesting') JSON.parse('['.repeat(1e6));
    }";
    let served = Served::of(project(&[("main.ts", main), ("late.ts", "export const late: number = 1;")]));
    assert_eq!(served.reply("s", "job", &json!(null)), 1);
    assert_says(&served.fault("rejection", &json!(null)), &["TypeError: unheard", "at mapper (main.ts:3)"]);
    assert_says(&served.fault("fetch", &json!(null)), &["the `http` executor", "main.ts:4"]);
    assert_says(&served.fault("nesting", &json!(null)), &["overflowed its stack"]);
}
