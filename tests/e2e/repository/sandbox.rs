use std::net::TcpListener;
use std::os::unix::net::UnixListener;

use super::*;

/// Whoever runs the tests, these are a user with no privileges, and root.
const USERS: [&[&str]; 2] =
    [&["unshare", "--map-user=1000", "--map-group=1000"], &["unshare", "--map-root-user"]];

#[track_caller]
fn all_fail(repo: &Repository, commands: &[&str]) {
    let results = repo.calls(&Vec::from_iter(commands.iter().map(|command| shell(command))));
    for (command, result) in commands.iter().zip(results) {
        assert!(
            result.starts_with(r#"{"exit":"#) && !result.starts_with(r#"{"exit":0"#),
            "{command}: {result}"
        );
        assert!(!result.contains(SECRET), "{command}: {result}");
    }
}

#[test]
fn a_command_is_held_to_the_folder_and_kept_from_what_is_protected() {
    for user in USERS {
        let mut repo = Repository::new();
        repo.wrapper = user.into();
        // Not in /tmp, which the sandbox hides whole.
        let elsewhere = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let _socket = UnixListener::bind(elsewhere.path().join("s")).unwrap();
        let server = TcpListener::bind("127.0.0.1:0").unwrap();
        repo.sh(&format!("mkdir -p app .vscode ~/other && cp .env app/.env.local && cp .env ~/other && echo {SECRET} >token && touch .vscode/tasks.json"));
        repo.reconfigure("[shell]", "[secrets]\nkey = { file = 'token' }\n[shell]");
        let before = repo.sh("cat .git/config flatrun.toml .env; ls -R .git/hooks .vscode");
        let elsewhere = elsewhere.path().display();
        all_fail(
            &repo,
            &[
                &format!("touch {elsewhere}/a"),
                "touch ~/a",
                "cat .env",
                "cat app/.env.local",
                "cat token",
                "cat flatrun.toml",
                "cat .flatrun/format",
                "cat ~/.ssh/id_ed25519",
                "cat ~/other/.env",
                "ln .env b",
                "mv app moved",
                "rm .env",
                "echo >>.env",
                "git config core.fsmonitor 'touch planted'",
                "echo >>.git/config",
                "touch .git/hooks/pre-commit",
                "mv .git old",
                "mv .git/hooks old",
                "touch .vscode/settings.json",
                "echo >>flatrun.toml",
                "umount .env",
                "unshare --map-root-user true",
                "ls /proc/1/root/",
                &format!("exec 3<>/dev/tcp/127.0.0.1/{}", server.local_addr().unwrap().port()),
                &format!(
                    "python3 -c \"import socket; socket.socket(socket.AF_UNIX).connect('{elsewhere}/s')\""
                ),
                &format!("kill -0 {}", std::process::id()),
            ],
        );
        assert_eq!(repo.sh("cat .git/config flatrun.toml .env; ls -R .git/hooks .vscode"), before);
        // A folder that cannot be listed may still be entered.
        for mode in [111, 600] {
            repo.works(&format!("chmod {mode} app"));
            all_fail(&repo, &["chmod 755 app; cat app/.env.local"]);
            repo.sh("chmod 755 app");
        }
        repo.sh("mkdir .agents && touch .agents/settings.json && ln -s .agents .claude");
        all_fail(&repo, &["echo >.agents/settings.json", "rm .claude"]);
        assert_says(&repo.one(write(".agents/settings.local.json", "")), &["protected"]);
        repo.works("touch .agents/notes.md");
    }
}

#[test]
fn the_ordinary_job_beside_each_protection_works() {
    for user in USERS {
        let mut repo = Repository::new();
        repo.wrapper = user.into();
        repo.sh("mkdir app && touch app/.env app/m.py && git add flatrun.toml app/m.py && git commit -qm more && echo '# mine' >>flatrun.toml");
        repo.works("mkdir {a,b} && echo X=1 >vars && source vars && test $X = 1 && echo kept >$(mktemp) && echo t >/tmp/t");
        assert_eq!(repo.works("cat /tmp/t >/dev/stdout; python3 -c 'import pty; pty.openpty()'"), "t\n");
        repo.works("git diff && git mv app/m.py a/m.py && git checkout -qb topic && git add -A && git commit -qm work");
        assert_eq!(repo.sh("git status --short; git show --stat --format= | wc -l"), " M flatrun.toml\n3\n");
        repo.works(
            "git init -q inner && git -C inner config user.name U && echo A=1 >.env.example && git grep -l one",
        );
        repo.works("printf 'int main(){}' >m.c && cc m.c -o m && ./m");
    }
}

#[test]
fn cargo_and_npm_build_and_test_in_the_sandbox() {
    let mut repo = Repository::new();
    let rustup = std::env::var("RUSTUP_HOME")
        .unwrap_or_else(|_| format!("{}/.rustup", std::env::var("HOME").unwrap()));
    repo.wrapper.push(format!("RUSTUP_HOME={rustup}").leak());
    assert_says(&repo.works("cargo new --lib part && cd part && cargo test"), &["1 passed"]);
    repo.write("package.json", r#"{"scripts": {"test": "node -p 6*7"}}"#);
    assert_says(&repo.works("npm test"), &["42"]);
}

#[test]
fn grants_open_what_they_name_and_no_more() {
    let repo = Repository::new();
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    repo.sh("mkdir ~/cache && echo known >~/.ssh/known_hosts && cp .env .env.local");
    let grants = "network = true\nread = ['{cwd}/.env.local', '~/.ssh/known_hosts']\nwrite = ['~/cache', '{cwd}/.git/hooks']";
    repo.reconfigure("network = false", grants);
    let port = server.local_addr().unwrap().port();
    repo.works(&format!("cat .env.local ~/.ssh/known_hosts && touch ~/cache/a .git/hooks/b && exec 3<>/dev/tcp/127.0.0.1/{port}"));
    assert!(repo.path(".git/hooks/b").exists() && repo.home.path().join("cache/a").exists());
    all_fail(&repo, &["cat .env", "cat ~/.ssh/id_ed25519", "echo >>.env.local", "echo >>.git/config"]);
}

#[test]
fn a_command_leaves_the_sandbox_only_with_approval() {
    let repo = Repository::new();
    repo.reconfigure("[shell]", "[shell]\napproval = 'allow'");
    let outside =
        |command: &str| call("shell", json!({ "command": command, "outside": true, "reason": "a need" }));
    assert_says(
        &repo.attempt(&[outside("touch ~/a")]).exits(3).line()["reason"],
        &["outside the sandbox", "a need"],
    );
    assert!(!repo.home.path().join("a").exists());
    repo.run(&["approve", "s"]).exits(0);
    assert!(repo.home.path().join("a").exists());
    all_fail(&repo, &["touch ~/b"]);
    repo.attempt(&[outside("touch ~/b")]).exits(3);
}

#[test]
fn where_no_command_can_be_confined_each_one_asks_and_the_reason_is_told() {
    let mut repo = Repository::new();
    repo.reconfigure("[shell]", "[shell]\napproval = 'allow'");
    repo.wrapper = vec![
        "unshare",
        "--map-root-user",
        "sh",
        "-c",
        "echo 0 >/proc/sys/user/max_user_namespaces; exec \"$@\"",
        "-",
    ];
    assert_says(
        &repo.attempt(&[shell("touch a")]).exits(3).stderr,
        &["cannot be sandboxed", "no namespaces"],
    );
    assert!(!repo.path("a").exists());
    repo.run(&["approve", "s"]).exits(0);
    assert!(repo.path("a").exists());
}
