//! The tools on real folders. What needs a session, as an undo does, is tested end to end.

mod encodings;
mod protected;

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::PathBuf;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::*;
use crate::fixture::{assert_failed, cx, ok, project};

const ALL: &str = "write = { '{cwd}' = '{cwd}' }";
const ROOM: usize = 32 << 10;

struct Rig {
    dir: TempDir,
    files: Files,
}

impl Rig {
    fn new(keys: &str) -> Self {
        let (dir, config) = project(&format!("[plugin.p]\ncomponent = 'builtin:files'\n{keys}"));
        let off_limits = OffLimits::default();
        off_limits.set(vec![dir.path().join("own")]);
        Self { files: Files::new(config.plugins["p"].clone(), config.secrets, off_limits), dir }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    fn put(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    fn bytes(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    async fn program(&self, tool: &str, input: Value) -> Attempt {
        self.files.run(AttemptContext { executor: format!("p_{tool}"), ..cx(&self.dir, input) }).await
    }

    async fn model(&self, tool: &str, input: Value) -> Attempt {
        let executor = format!("p_{tool}");
        self.files.run(AttemptContext { executor, room: Some(ROOM), ..cx(&self.dir, input) }).await
    }

    async fn text(&self, tool: &str, input: Value) -> String {
        ok(self.model(tool, input).await).as_str().unwrap().to_owned()
    }
}

#[tokio::test]
async fn a_program_gets_plain_results() {
    let rig = Rig::new("write = { '/work' = '.' }");
    ok(rig.program("write", json!({ "path": "a/c.md", "content": "hay\na long needle\nend" })).await);
    let edit = json!({ "path": "/work/a/../a/c.md", "old": "long ", "new": "" });
    assert_eq!(ok(rig.program("edit", edit).await), "Replaced 1 occurrence in /work/a/../a/c.md.");
    rig.put("b.rs", "\u{feff}fn Needle()\r\n");
    for name in [".git/d", "own/key", ".env", "target/e"] {
        rig.put(name, "needle");
    }
    rig.put(".gitignore", "a/");
    for (tool, input, result) in [
        ("read", json!({ "path": "b.rs" }), "fn Needle()\r\n"),
        (
            "read",
            json!({ "path": "a/c.md", "line": 2, "limit": 1 }),
            "a needle\n[… the file has 3 lines; go on at line 3 …]",
        ),
        ("list", json!({ "depth": 2 }), ".env\n.git/\n.gitignore\na/\na/c.md\nb.rs\nown/\ntarget/"),
        ("search", json!({ "text": "needle" }), "a/c.md:2:a needle"),
        (
            "search",
            json!({ "text": "NEEDLE", "ignore_case": true, "suffix": ".rs", "path": "/work" }),
            "/work/b.rs:1:fn Needle()",
        ),
        ("write", json!({ "path": "a/c.md", "content": "unread\n" }), "Wrote 7 bytes to a/c.md."),
    ] {
        assert_eq!(ok(rig.program(tool, input).await), result);
    }
}

#[tokio::test]
async fn what_cannot_be_done_is_explained_and_changes_nothing() {
    let rig = Rig::new("write = { '/w' = 'w' }\nread = { '/r' = '.' }");
    rig.put("w/a", "o o");
    rig.put("w/binary", [0xff, 0]);
    rig.put("own/key", "");
    symlink("../own/key", rig.path("w/link")).unwrap();
    fs::File::create(rig.path("w/large")).unwrap().set_len(65 << 20).unwrap();
    for (tool, input, why) in [
        ("read", json!({ "path": "." }), "is a folder"),
        ("read", json!({ "path": "none" }), "no such"),
        ("read", json!({ "path": "binary" }), "not text"),
        ("read", json!({ "path": "large" }), "limit of 64 MiB"),
        ("read", json!({ "path": "a", "line": 3 }), "the file has 1"),
        ("read", json!({ "path": "../a" }), "grants"),
        ("read", json!({ "path": "link" }), "grants"),
        ("read", json!({ "path": "/x" }), "not in a granted folder"),
        ("read", json!({ "path": "/r/own/key" }), "out of reach"),
        ("write", json!({ "path": "/r/b", "content": "" }), "reading alone"),
        ("write", json!({ "path": "a", "content": "" }), "have not read it"),
        ("edit", json!({ "path": "a", "old": "o", "new": "" }), "2 times"),
        ("edit", json!({ "path": "a", "old": " o o ", "new": "" }), "like line 1"),
    ] {
        assert_failed(rig.model(tool, input).await, "error", why);
    }
    assert_failed(rig.model("read", json!({ "name": "a" })).await, "invalid-input", "unknown field");
    assert_failed(rig.model("search", json!({ "pattern": "(" })).await, "invalid-input", "give `text`");
    assert_eq!(rig.bytes("w/a"), b"o o");
}

#[tokio::test]
async fn a_model_gets_whole_numbered_pages_that_leave_out_nothing() {
    let rig = Rig::new(ALL);
    let lines = Vec::from_iter((1..=2000).map(|number| format!("line {number} {}", "é".repeat(20))));
    rig.put("a", lines.join("\r\n"));
    let mut seen = Vec::new();
    while seen.len() < lines.len() {
        let page =
            rig.text("read", json!({ "file_path": "a", "offset": (seen.len() + 1).to_string() })).await;
        assert!(page.len() <= ROOM);
        seen.extend(page.lines().filter(|line| !line.starts_with('[')).map(str::to_owned));
        assert!(seen.len() == lines.len() || page.ends_with(&format!("go on at line {} …]", seen.len() + 1)));
    }
    assert_eq!(seen, Vec::from_iter((1..).zip(&lines).map(|(number, line)| format!("{number}\t{line}"))));

    rig.put("wide", "x".repeat(ROOM) + "end");
    let page = rig.text("read", json!({ "path": "wide" })).await;
    let column = page.matches('x').count();
    assert!(page.ends_with(&format!("column {column} …]")), "{page}");
    let rest = rig.text("read", json!({ "path": "wide", "column": column })).await;
    assert_eq!(rest, format!("1\t{}end\n", "x".repeat(ROOM - column)));
}

#[tokio::test]
async fn a_change_keeps_the_mode_and_the_links() {
    let rig = Rig::new(ALL);
    for name in ["alone", "linked"] {
        rig.put(name, "a long text");
        fs::set_permissions(rig.path(name), fs::Permissions::from_mode(0o750)).unwrap();
    }
    symlink("alone", rig.path("soft")).unwrap();
    fs::hard_link(rig.path("linked"), rig.path("hard")).unwrap();
    for (through, name) in [("soft", "alone"), ("hard", "linked")] {
        rig.text("edit", json!({ "path": through, "old": "long ", "new": "" })).await;
        assert_eq!(rig.bytes(name), b"a text");
        assert_eq!(rig.path(name).metadata().unwrap().mode() & 0o777, 0o750);
    }
    assert!(rig.path("soft").is_symlink());
    assert_eq!(rig.text("list", json!({})).await, "alone\nhard\nlinked\nsoft");
}

#[tokio::test(flavor = "multi_thread")]
async fn edits_of_many_sessions_at_once_lose_nothing() {
    let rig = Rig::new(ALL);
    rig.put("a", "end");
    let edit =
        |number| rig.text("edit", json!({ "path": "a", "old": "end", "new": format!("{number}\nend") }));
    futures_util::future::join_all((0..100).map(edit)).await;
    assert_eq!(rig.bytes("a").split(|&byte| byte == b'\n').count(), 101);
}

#[tokio::test]
async fn a_search_follows_gitignore_and_says_what_it_skipped() {
    let rig = Rig::new(ALL);
    let found = ["src/a.js", "src/kept.log", "target/d.ts"];
    let skipped = ["dist/a.js", "src/b.log", "src/gen/c.js", "prod.env", ".git/x"];
    for name in found.iter().chain(&skipped) {
        rig.put(name, "before\nneedle\nafter\n");
    }
    rig.put(".gitignore", "\u{feff}dist/\r\n\r\n*.log\r\n");
    rig.put("src/.gitignore", "!kept.log\n/gen\n");
    rig.put("src/logo", b"needle\0");
    let found = rig.text("search", json!({ "text": "needle", "pattern": "" })).await;
    let expected = [
        "src/a.js:2:needle",
        "src/kept.log:2:needle",
        "target/d.ts:2:needle",
        "[Skipped as binary: src/logo]",
        "[Skipped as git ignores them (set `include_ignored` to look there): dist/, src/b.log, src/gen/]",
        "[Skipped as protected: prod.env]",
    ];
    assert_eq!(found, expected.join("\n"));
    for (tool, input, start) in [
        (
            "search",
            json!({ "pattern": "ne+d", "path": "dist", "context": 1 }),
            "dist/a.js-1-before\ndist/a.js:2:needle\ndist/a.js-3-after",
        ),
        (
            "search",
            json!({ "pattern": "needle", "path": "src", "glob": "*.log" }),
            "src/kept.log:2:needle\n[Skipped",
        ),
        ("glob", json!({ "pattern": "*.{js,ts}" }), "src/a.js\ntarget/d.ts\n[Skipped"),
        ("glob", json!({ "pattern": "src/**/*.js", "include_ignored": true }), "src/a.js\nsrc/gen/c.js"),
    ] {
        let found = rig.text(tool, input).await;
        assert!(found.starts_with(start), "{found}");
    }
    rig.put("many", "needle\n".repeat(300));
    assert!(rig.text("search", json!({ "text": "needle" })).await.contains("stopped at a limit"));
}

#[tokio::test]
async fn a_model_is_shown_an_image() {
    let rig = Rig::new(ALL);
    image::RgbImage::new(2, 2).save(rig.path("a.png")).unwrap();
    let Attempt::Attached(_, attached) = rig.model("read", json!({ "path": "a.png" })).await else {
        panic!()
    };
    assert_eq!(attached, [("image/png".to_owned(), rig.bytes("a.png"))]);
}
