//! Code that is broken, or that tries to harm the host or its neighbours.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::*;

const LIMITS: &str = "fuel = 400_000_000\nmemory_mb = 16\n";

#[track_caller]
fn assert_does_not_load(served: &Served, mut adoption: Value, words: &[&str]) {
    adoption["force"] = true.into();
    let (status, refusal) = served.api.adopt(&adoption);
    assert!([400, 413].contains(&status), "{status}: {refusal}");
    assert_says(&refusal["message"], words);
}

#[test]
fn a_source_that_cannot_load_is_refused_with_the_cause_even_if_it_is_forced() {
    let served = Served::new(&replying("config"), LIMITS);
    let on_disk = format!("import {:?};", served.project.path("p.ts"));
    let nested = format!("const x = {}0{};", "[".repeat(200_000), "]".repeat(200_000));
    for (source, words) in [
        ("export const x = ;", "main.ts:1"),
        ("def handler(cx):\n    pass", "main.ts:1"),
        ("", "has no handler"),
        ("export const reducer = () => {};", "has no handler"),
        ("import './p.ts';", "can import no file"),
        (&on_disk, "p.ts"),
        ("import text from '/etc/hostname' with { type: 'text' }; console.log(text);", "/etc/hostname"),
        ("import { readFileSync } from 'node:fs'; readFileSync('p.ts');", "node:fs"),
        ("for (;;);", "spent its fuel at its top level"),
        ("const all = []; for (;;) all.push(new ArrayBuffer(1 << 22));", "memory"),
        ("throw new Error('at the top');", "at the top"),
        (&nested, "nested too deep"),
        (&" ".repeat((1 << 20) + 1), "over the limit of 1048576"),
    ] {
        assert_does_not_load(&served, adoption("s", source), &[words]);
    }
    assert_eq!(served.api.reply_to("s", json!(0)), "config");
}

#[test]
fn a_component_that_cannot_load_is_refused_with_the_cause() {
    let served = Served::new(&replying("config"), "");
    let puppet = std::fs::read(guest("puppet")).unwrap();
    let built = Project::empty();
    built.run(&["new", "js", "it"]).exits(0);
    built.run(&["--config", "it/flatrun.toml", "build"]).exits(0);
    let built = std::fs::read(built.path("it/build/it.wasm")).unwrap();
    for (bytes, words) in [
        (&puppet[..puppet.len() / 2], "does not load"),
        (b"\0asm\x0d\0\x01\0", "run"),
        (&built, "send one TypeScript or JavaScript source"),
        (b"\xff\xfe/\0/\0", "neither WebAssembly nor text in UTF-8"),
        (&[&puppet[..], &vec![0; 16 << 20]].concat(), "over the limit of 16777216"),
    ] {
        let adoption = json!({ "program": "p", "sessions": "s", "component": BASE64_STANDARD.encode(bytes) });
        assert_does_not_load(&served, adoption, &[words]);
    }
}

/// A compiler that dies stands for one that a component has crashed, or driven past its limits.
#[cfg(target_os = "linux")]
#[test]
fn the_compiler_is_a_bounded_process_whose_death_harms_nothing() {
    use rustix::process::{Pid, Signal, kill_process};

    let served = Served::new(&replying("config"), "");
    // A custom section makes it a component that no cache has.
    let mut bytes = std::fs::read(guest("agent")).unwrap();
    bytes.extend([&[0, 33, 32], &flatrun::text::random_id().as_bytes()[..32]].concat());
    let adoption = json!({ "program": "p", "sessions": "s", "component": BASE64_STANDARD.encode(bytes) });
    let read =
        |pid: &str, file: &str| std::fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap_or_default();
    let bounded_child = || {
        let threads = std::fs::read_dir(format!("/proc/{}/task", served.host.pid())).unwrap().flatten();
        let children =
            String::from_iter(threads.flat_map(|it| std::fs::read_to_string(it.path().join("children"))));
        let is_bounded =
            |pid: &&str| read(pid, "limits").contains("2147483648") && read(pid, "limits").contains(" 120 ");
        children.split_whitespace().find(is_bounded).map(str::to_owned)
    };
    std::thread::scope(|scope| {
        let refusal = scope.spawn(|| served.api.adopt(&adoption));
        let compiler = until("the compiler", bounded_child);
        assert_eq!(read(&compiler, "environ"), "FLATRUN_COMPILE_FOR=pooled\0");
        kill_process(Pid::from_raw(compiler.parse().unwrap()).unwrap(), Signal::ABORT).unwrap();
        assert_says(&refusal.join().unwrap().1["message"], &["the compiler ended with no answer"]);
    });
    assert_eq!(served.api.reply_to("s", json!(0)), "config");
}

#[test]
fn a_run_that_spins_or_hoards_fails_alone_and_the_sessions_other_mapper_goes_on() {
    let other = "[[mapper]]\nname = 'other'\ncomponent = 'other.ts'";
    let project = Project::new(&format!(
        "[[mapper]]\nname = 'p'\ncomponent = 'other.ts'\nreplaceable = true\n{LIMITS}{other}"
    ));
    project.write("other.ts", handling("cx.set('seen', (cx.get('seen') ?? 0) + 1)"));
    let served = Served::of(project);
    served.api.adopts("s", &handling("cx.reply(eval(body))"));
    for (code, words) in [
        ("for (;;);", "spent its fuel"),
        ("const all = []; for (;;) all.push(new ArrayBuffer(1 << 22));", "memory"),
        ("'x'.repeat(1 << 20)", "the limit on an outcome is 1 MiB"),
        ("(function deep() { deep() })()", "overflowed its stack"),
    ] {
        assert_says(&served.api.fault_on("s", json!(code)), &[words]);
    }
    assert_eq!(served.project.run(&["kv", "s"]).line()["value"], 4);
    served.assert_sound();
}

#[test]
fn no_run_sees_what_another_run_or_another_program_has_left() {
    let served = Served::new(&replying("config"), "");
    let counts = |name| {
        format!(
            "globalThis.{name} = 1; let runs = 0;\n{}",
            handling("cx.reply([++runs, globalThis.a, globalThis.b].join())")
        )
    };
    served.api.adopts("a", &counts("a"));
    served.api.adopts("b", &counts("b"));
    assert_eq!(
        ["a", "b", "a", "b"].map(|id| served.api.reply_to(id, json!(0))),
        ["1,1,", "1,,1", "1,1,", "1,,1"]
    );
}

#[test]
fn a_source_has_all_that_a_source_file_has() {
    let source = format!("import {{ createHash }} from 'node:crypto';\nenum Kind {{ A = 3 }}\n{}", handling(
        "/(b)/.test('abc'); cx.reply([Kind.A, RegExp.$1, Date.now() === cx.nowMs, crypto.randomUUID().length,
         createHash('md5').update('').digest('hex'), new Date(0).toLocaleString('de-DE', { timeZone: 'Europe/Berlin' })])",
    ));
    let served = Served::new(&source, "");
    served.api.adopts("own", &format!("\u{feff}{}", source.replace('\n', "\r\n")));
    assert_eq!(served.api.reply_to("own", json!(0)), served.api.reply_to("plain", json!(0)));
}
