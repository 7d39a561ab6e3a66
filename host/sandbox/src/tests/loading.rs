use flatrun_kernel::limits;

use super::*;

/// A component with `items` and a `run` that takes and returns nothing.
fn component(items: &str) -> Vec<u8> {
    let run = r#"(core module $m (func (export "run"))) (core instance $i (instantiate $m))
                 (func (export "run") (canon lift (core func $i "run")))"#;
    wat::parse_str(format!("(component {items} {run})")).unwrap()
}

fn importing(name: &str) -> Vec<u8> {
    component(&format!(r#"(import "{name}" (instance (export "f" (func))))"#))
}

fn refusal(bytes: &[u8]) -> LoadError {
    SANDBOX.load(bytes).unwrap_err()
}

#[test]
fn a_core_module_and_its_component_both_load() {
    let module = module("", "(call $say (i64.const 7))");
    let component = wrap::into_component(&module).unwrap();
    for (bytes, wrapped) in [(module, true), (component, false)] {
        let loaded = SANDBOX.load(&bytes).unwrap();
        assert_eq!((loaded.wrapped, &loaded.digest), (wrapped, &flatrun_kernel::digest(&bytes)));
        assert!(WORLD.starts_with(&format!("package {};", loaded.world)));
        assert_says(&loaded.imports.join(" "), &["flatrun:program/snapshot@0.1.0", "wasi:cli/exit@0.2.0"]);
        assert_eq!(said(run_within(&loaded, &BOUNDS)), [7]);
    }
}

#[test]
fn an_extra_export_is_fine() {
    let world = "package a:b; world w { include flatrun:program/program@0.1.0; export init: func(); }";
    let wat = r#"(module (memory (export "memory") 1) (func (export "init"))
        (func (export "cabi_realloc") (param i32 i32 i32 i32) (result i32) (i32.const 64))
        (func (export "run") (param i32) (result i32) (i32.const 0)))"#;
    let loaded = SANDBOX.load(&module_of(wat, &[WORLD, world], "w")).unwrap();
    assert_eq!(outcome(run_within(&loaded, &BOUNDS)), Outcome::Done(Vec::new()));
}

#[test]
fn what_is_not_a_wasm_binary_is_refused_by_name() {
    assert_eq!(refusal(b""), LoadError::Empty);
    assert_eq!(refusal(b"\x7fELF\x02\x01\x01\0\0\0"), LoadError::NotWasm);
    assert_eq!(refusal(b"(component)"), LoadError::Text);
    assert_eq!(refusal("\u{feff}\r\n;; mine\r\n(module)".as_bytes()), LoadError::Text);
    assert_eq!(refusal(&vec![0; limits::COMPONENT + 1]), LoadError::TooLarge(limits::COMPONENT + 1));
    assert!(matches!(refusal(b"\0asm\x09\0\0\0"), LoadError::Invalid(_)));
}

#[test]
fn a_file_cut_short_is_refused() {
    let module = module("", "");
    for whole in [wrap::into_component(&module).unwrap(), module] {
        for length in [2, 6, 9, whole.len() / 2, whole.len() - 1] {
            assert_eq!(refusal(&whole[..length]), LoadError::Truncated(length));
        }
    }
}

#[test]
fn a_damaged_file_never_panics_the_checks() {
    let mut random = fastrand::Rng::with_seed(1);
    let whole = wrap::into_component(&module("", "")).unwrap();
    let refused = (0..500).filter(|_| {
        let mut damaged = whole.clone();
        damaged[random.usize(..whole.len())] = random.u8(..);
        wrap::is_core_module(&damaged).and_then(|_| flat::check(&damaged)).is_err()
    });
    assert!(refused.count() > 0);
}

#[test]
fn invalid_code_is_refused() {
    let wat = r#"(component (core module $m (func (export "run") i32.add)) (core instance $i (instantiate $m))
                 (func (export "run") (canon lift (core func $i "run"))))"#;
    assert!(matches!(refusal(&wat::parse_str(wat).unwrap()), LoadError::Invalid(_)));
}

#[test]
fn a_core_module_needs_its_world() {
    assert_eq!(refusal(&wat::parse_str("(module)").unwrap()), LoadError::NoMetadata);
    let no_run = refusal(&module_of("(module)", &[WORLD], "program"));
    assert!(matches!(&no_run, LoadError::Unwrappable(why) if why.contains("run")), "{no_run}");
}

#[test]
fn another_world_is_refused_with_its_exports() {
    let wat = r#"(component (import "wasi:http/types@0.2.0" (instance))
                 (instance $i) (export "wasi:http/incoming-handler@0.2.0" (instance $i)))"#;
    let refusal = refusal(&wat::parse_str(wat).unwrap()).to_string();
    assert_says(&refusal, &["another world", "`wasi:http/incoming-handler@0.2.0`"]);
}

#[test]
fn a_run_of_the_wrong_type_is_refused() {
    assert!(matches!(refusal(&component("")), LoadError::WrongRun(_)));
}

#[test]
fn an_import_of_the_wrong_type_is_refused() {
    let bytes = component(r#"(import "wasi:cli/exit@0.2.0" (instance (export "exit" (func))))"#);
    assert!(matches!(refusal(&bytes), LoadError::WrongImport(why) if why.contains("wasi:cli/exit")));
}

#[test]
fn another_version_of_our_world_is_refused_with_both_versions() {
    for version in ["0.1.1", "0.2.0", "0.10.0", "1.0.0-rc1"] {
        let refusal = refusal(&importing(&format!("flatrun:program/snapshot@{version}")));
        assert_eq!(refusal, LoadError::NewerVersion(version.into()));
        assert_says(&refusal.to_string(), &[version, "0.1.0", "upgrade"]);
    }
    assert_eq!(refusal(&importing("flatrun:program/types@0.0.9")), LoadError::UnknownVersion("0.0.9".into()));
}

#[test]
fn r3_an_unknown_import_is_refused_by_name() {
    for name in [
        "acme:db/query@1.0.0",
        "wasi:http/handler@0.3.0",
        "wasi:clocks/monotonic-clock@0.3.0",
        "wasi:cli/stdout@0.2.0-rc-2023-11-10",
        "wasi:cli/stdout",
        "wasi:cli/run@0.2.0",
        "flatrun:program/network@0.1.0",
        "sleep",
    ] {
        let refusal = refusal(&importing(name));
        assert_eq!(refusal, LoadError::Imports(vec![name.into()]));
        assert_says(&refusal.to_string(), &[name, "spawn work"]);
    }
}

#[test]
fn r3_a_module_with_imports_of_no_world_is_refused_by_name() {
    let wat = r#"(module (import "wasi_unstable" "sched_yield" (func (result i32))))"#;
    let refusal = refusal(&module_of(wat, &[WORLD], "program")).to_string();
    assert_says(&refusal, &["wasi_unstable::sched_yield", "spawn work"]);
}

#[test]
fn r3_whatever_suspends_is_refused() {
    for (items, words) in [
        (r#"(import "fetch" (func async))"#, &["async function", "`fetch`"][..]),
        (r#"(import "a:b/c" (instance (export "f" (func async))))"#, &["async function", "`a:b/c`"]),
        (r#"(import "lines" (func (result (stream u8))))"#, &["`stream`", "`lines`"]),
        ("(component (type (future u8)))", &["`future`"]),
        ("(core func (canon task.return))", &["async function"]),
    ] {
        let refusal = refusal(&component(items));
        assert!(matches!(refusal, LoadError::NotFlat { .. }), "{refusal}");
        assert_says(&refusal.to_string(), words);
        assert_says(&refusal.to_string(), &["spawn work"]);
    }
}

#[test]
fn r3_an_async_run_is_refused() {
    let world = WORLD.replace("export run: func", "export run: async func");
    let wat = r#"(module (memory (export "memory") 1)
        (func (export "cabi_realloc") (param i32 i32 i32 i32) (result i32) (i32.const 64))
        (func (export "[async-lift]run") (param i32) (result i32) (i32.const 0))
        (func (export "[callback][async-lift]run") (param i32 i32 i32) (result i32) (i32.const 0)))"#;
    let refusal = refusal(&module_of(wat, &[&world], "program")).to_string();
    assert_says(&refusal, &["async function", "spawn work"]);
}

#[test]
fn r5_threads_are_refused() {
    let refusal = refusal(&component("(core module (memory 1 1 shared))"));
    assert!(matches!(&refusal, LoadError::Invalid(why) if why.contains("threads")), "{refusal}");
}
