//! Stock WASI commands, as their own toolchains leave them.

use super::*;

pub const C: &str = ".toolchain/tools/c.wasm";
const GO: &str = ".toolchain/tools/go.wasm";

/// It does nothing, and so imports nothing.
pub const QUIET: &str = r#"(module (memory (export "memory") 1) (func (export "_start")))"#;

#[tokio::test]
async fn a_c_command_runs_as_a_module_and_as_a_component() {
    let module = fs::read(made(C)).unwrap();
    let keys = "args = ['-v']\ndescription = 'In C.'\nschema = { type = 'string' }\n\
                read = { '/in' = 'in' }\nwrite = { '/out' = 'out' }";
    for bytes in [preview1::into_component(&module, 64).unwrap(), module] {
        let rig = Rig::of(&bytes, keys);
        let spec = &rig.plugin.tools[0].spec;
        assert_eq!((&*spec.name, &*spec.description), ("p", "In C."));
        assert_eq!(spec.parameters.as_str(), r#"{"type":"string"}"#);
        rig.put("in/a", "plain text\n");
        rig.put("in/own", "the host's");
        rig.put("out/b", "");
        rig.plugins.off_limits.set(vec![rig.path("in/own")]);
        let run = |words| rig.call("p", json!(words));
        assert_eq!(ok(run("cat /in/a").await), "plain text\n");
        assert_eq!(ok(run("count /in").await), json!({ "entries": 2 }));
        assert_eq!(ok(run("args").await), "p;-v;");
        ok(run("touch /out/b").await);
        assert_eq!(rig.text("out/b"), "from C");
        assert_failed(run("touch /in/a").await, "error", "/in/a: Operation not permitted");
        assert_failed(run("cat /in/own").await, "error", "/in/own: Permission denied");
        assert_failed(run("").await, "error", "exited with a failure\nusage:");
    }
}

#[tokio::test]
async fn endless_output_fails_at_the_limit() {
    assert_failed(Rig::new(C, "").call("p", json!("yes")).await, "too-large", "8 MiB");
}

#[tokio::test]
async fn s1_a_command_that_sleeps_ends_when_it_is_cancelled() {
    let rig = Rig::new(C, "");
    let mut cx = rig.cx("p", json!("sleep"));
    let (mut shown, printed) = (watch(&mut cx), cx.printed.clone());
    tokio::select! {
        ended = rig.plugin.run(cx) => panic!("{ended:?}"),
        text = shown.recv() => assert_eq!(text.unwrap(), "asleep"),
    }
    rig.plugin.end_session("s").await;
    assert!(shown.is_closed());
    assert_eq!(printed.text(), "asleep");
}

#[tokio::test]
async fn a_go_command_runs() {
    let rig = Rig::new(GO, "read = { '/data' = '.' }\nenv = { UNIT = 'word' }");
    rig.put("poem", "so much depends\nupon");
    let count = json!({ "path": "/data/poem" });
    assert_eq!(ok(rig.call("p", count.clone()).await), json!({ "words": 4, "unit": "word" }));
    // Its heap grows many times over.
    rig.put("poem", "word ".repeat(1_000_000));
    assert_eq!(ok(rig.call("p", count.clone()).await)["words"], 1_000_000);
    assert_failed(Rig::new(GO, "").call("p", count).await, "error", "open /data/poem");
}

#[tokio::test]
async fn a_modules_memory_grows_as_it_expects_and_no_further_than_the_limit() {
    let module = |memory| {
        let wat = format!(
            r#"(module (memory (export "memory") {memory}) (func (export "_start")
                (if (i32.ne (memory.grow (i32.const 3)) (i32.const 2)) (then unreachable))
                (if (i32.ne (memory.size) (i32.const 5)) (then unreachable))
                (if (i32.ne (memory.grow (i32.const 200)) (i32.const -1)) (then unreachable))))"#
        );
        Rig::of(&wat::parse_str(wat).unwrap(), "memory_mb = 8")
    };
    assert_eq!(ok(module("2 10").call("p", json!({})).await), "");
    assert_failed(module("2").call("p", json!({})).await, "error", "memory_mb = 8");
}

#[tokio::test]
async fn a_report_sets_what_is_asked_beside_what_is_granted() {
    let needs = |file| {
        let bytes = fs::read(made(file)).unwrap();
        let rig = Rig::of(&bytes, "hosts = ['*.a.example:443']\nread = { '/work' = '{cwd}' }");
        let needs = Report::new(&rig.plugin, &bytes).needs;
        Vec::from_iter(needs.iter().map(|need| format!("{} {} {:?}", need.what, need.asked, need.granted)))
    };
    let folders = r#"folders true ["read {cwd} as /work"]"#;
    assert_eq!(needs(C)[..2], [folders, r#"hosts false ["*.a.example:443"]"#]);
    let others = [r#"hosts true ["*.a.example:443"]"#, "environment true []", "sockets true []"];
    assert_eq!(needs(PROBE), [&[folders][..], &others].concat());
}

#[tokio::test]
async fn a_command_may_use_exceptions_and_objects_within_its_memory_limit() {
    let call = async |items: &str, body: &str| {
        let wat = format!(
            r#"(module (memory (export "memory") 1) (tag $oops) {items}
                 (func (export "_start") (local $n i32) {body}))"#
        );
        Rig::of(&wat::parse_str(wat).unwrap(), "memory_mb = 32").call("p", json!({})).await
    };
    let repeat = |times: u32, body: &str| {
        let count = "(local.tee $n (i32.add (local.get $n) (i32.const 1)))";
        format!("(loop $again {body} (br_if $again (i32.ne (i32.const {times}) {count})))")
    };
    let catch = "(block $caught (try_table (catch $oops $caught) (throw $oops)) unreachable)";
    assert_eq!(ok(call("", &repeat(50_000, catch)).await), "");
    assert_failed(call("", "(throw $oops)").await, "error", "exception");

    let list = "(type $node (struct (field (ref null $node))))
                (global $kept (mut (ref null $node)) (ref.null $node))";
    let keep = "(global.set $kept (struct.new $node (global.get $kept)))";
    assert_eq!(ok(call(list, &repeat(200_000, keep)).await), "");
    assert_failed(call(list, &repeat(2_000_000, keep)).await, "error", "memory limit (memory_mb = 32)");
}

#[tokio::test]
async fn a_file_that_is_open_for_appending_can_be_read_from_its_start() {
    let rig = Rig::new(C, ALL);
    rig.put("log", "old ");
    assert_eq!(ok(rig.call("p", json!("append /log")).await), "old new");
}
