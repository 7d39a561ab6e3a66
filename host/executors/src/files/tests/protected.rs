use super::*;

#[tokio::test]
async fn a_protected_path_is_refused_by_any_name_unless_a_grant_names_it() {
    let [rig, granted] = ["", "read = { '{cwd}/.env' = '.env' }"].map(|more| {
        let hooks = if more.is_empty() { "" } else { ", '{cwd}/.vscode' = '.vscode'" };
        let rig = Rig::new(&format!("write = {{ '{{cwd}}' = '.'{hooks} }}\n{more}"));
        rig.put(".git/config", "[core]\nhooksPath = checks\n");
        rig.put(".env", "KEY=1");
        symlink(".env", rig.path("plain")).unwrap();
        symlink(".git", rig.path("around")).unwrap();
        rig
    });
    let of_git =
        [".git/config", "around/config", ".git/hooks/pre-commit", "checks/pre-push", "a/.git/config"];
    for path in of_git.into_iter().chain([".vscode/tasks.json", ".ENVRC"]) {
        let attempt = rig.program("write", json!({ "path": path, "content": "" })).await;
        assert_failed(attempt, "error", "would run it");
    }
    for path in [".env", "plain"] {
        for (tool, input) in
            [("read", json!({ "path": path })), ("edit", json!({ "path": path, "old": "1", "new": "2" }))]
        {
            assert_failed(rig.program(tool, input).await, "error", "holds secrets");
        }
    }
    assert!(!rig.path("a").exists() && !rig.path(".vscode").exists());
    for path in [".env.example", ".gitignore", "src/config", ".env.test"] {
        rig.text("write", json!({ "path": path, "content": "" })).await;
    }
    rig.text("read", json!({ "path": ".git/config" })).await;

    assert_eq!(granted.text("read", json!({ "path": ".env" })).await, "1\tKEY=1\n");
    let attempt = granted.program("write", json!({ "path": ".env", "content": "" })).await;
    assert_failed(attempt, "error", "protected");
    granted.text("write", json!({ "path": ".vscode/tasks.json", "content": "{}" })).await;
}

#[tokio::test]
async fn c3_a_secret_in_an_ordinary_file_is_neither_shown_guessed_nor_written_over() {
    let rig = Rig::new(&format!("{ALL}\n[secrets]\nkey = {{ file = 'own' }}"));
    rig.put("own", "t0p-s3cret-value");
    rig.put("a", "one t0p-s3cret-value two");
    assert_eq!(rig.text("read", json!({ "path": "a" })).await, "1\tone [redacted] two\n");
    assert!(rig.text("search", json!({ "text": "t0p-s" })).await.starts_with("No line"));
    let attempt = rig.model("edit", json!({ "path": "a", "old": "one t", "new": "" })).await;
    assert_failed(attempt, "error", "a secret");
    rig.text("edit", json!({ "path": "a", "old": "two", "new": "2" })).await;
    assert_eq!(rig.bytes("a"), b"one t0p-s3cret-value 2");
}
