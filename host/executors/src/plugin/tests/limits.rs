//! A call is fresh, bounded and stoppable, and a file that is no plugin says why.

use super::*;

#[tokio::test]
async fn a_plugin_describes_its_tools_and_each_call_is_fresh() {
    let rig = Rig::new(PROBE, "");
    let [PluginTool { spec, regeneratable: false }] = &rig.plugin.tools[..] else { panic!("not one tool") };
    assert_eq!((&*spec.name, &*spec.description), ("p_try", "Tries a thing."));
    assert!(Rig::new(PROBE, "regeneratable = true").plugin.tools[0].regeneratable);
    assert_eq!([ok(rig.probe("count").await), ok(rig.probe("count").await)], [1, 1]);
    assert_failed(rig.call("p_try", json!({})).await, "invalid-input", "no `do`");
    let image = ("image/png".to_owned(), b"pixels".to_vec());
    assert_eq!(rig.probe("draw").await, Attempt::Attached("drawn".into(), vec![image]));
}

#[tokio::test]
async fn passing_a_limit_fails_the_call_and_names_the_limit() {
    let rig = Rig::new(PROBE, "fuel = 20_000_000\nmemory_mb = 16");
    assert_failed(rig.probe("spin").await, "error", "fuel = 20000000");
    assert_failed(rig.probe("hoard").await, "error", "memory_mb = 16");
    assert_failed(rig.probe("handles").await, "error", "256 open handles");
    assert_failed(rig.probe("panic").await, "error", "unreachable");
    assert_eq!(ok(Rig::new(PROBE, "memory_mb = 128").probe("hoard").await), 64 << 20);
}

/// The runtime has one thread, so this would hang if a guest ran on it.
#[tokio::test]
async fn s1_a_cancelled_call_ends_whether_it_computes_or_waits() {
    let rig = Rig::new(PROBE, "fuel = 9_000_000_000_000_000_000");
    for verb in ["spin", "churn", "sleep"] {
        let mut cx = rig.cx("p_try", json!({ "do": [verb] }));
        let mut shown = watch(&mut cx);
        tokio::select! {
            ended = rig.plugin.run(cx) => panic!("{ended:?}"),
            text = shown.recv() => assert_eq!(text.unwrap(), "started"),
        }
        rig.plugin.end_attempt("s", 1, 1).await;
        assert!(shown.is_closed(), "the instance that was told to {verb} is still there");
    }
}

#[tokio::test]
async fn a_file_that_does_not_load_says_why_and_leaves_the_earlier_code() {
    let (dir, config) = project("[plugin.p]\ncomponent = 'p.wasm'");
    let plugins = plugins_in(dir.path().to_owned());
    let load = |bytes: &[u8]| plugins.load("p", bytes, &config.plugins["p"], &config.secrets);
    let refusal = |wat: &str| load(&wat::parse_str(wat).unwrap()).err().unwrap();
    assert!(load(b"#!/bin/sh").err().unwrap().contains("not a WebAssembly file"));
    assert!(refusal("(module)").contains("neither a WASI command"));
    assert!(refusal(r#"(module (import "env" "f" (func)) (func (export "_start")))"#).contains("env"));
    assert!(plugins.earlier("p", &config.plugins["p"], &config.secrets).is_none());

    let quiet = wat::parse_str(commands::QUIET).unwrap();
    load(&quiet).unwrap();
    refusal("(module)");
    let earlier = plugins.earlier("p", &config.plugins["p"], &config.secrets).unwrap();
    assert_eq!(ok(earlier.run(cx(&dir, json!({}))).await), "");
    let engine = fs::read_dir(dir.path().join("plugins")).unwrap().next().unwrap().unwrap().path();
    assert!(engine.join(format!("{}-256.cwasm", flatrun_kernel::digest(&quiet))).is_file());
}
