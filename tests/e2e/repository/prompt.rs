use super::*;
use crate::provider::{Answer, Provider, Role};

/// The system prompt of each request, for a turn in `folder` whose first answer edits the instructions.
fn prompts(repo: &Repository, folder: &str) -> (Vec<String>, Ran) {
    let provider =
        Provider::builder().window(100_000).start(|request| match request.messages.last().unwrap().role {
            Role::Tool => Answer::text("done"),
            _ => Answer::call("files_edit", json!({ "path": "AGENTS.md", "old": "inner", "new": "edited" })),
        });
    let (config, url) = (repo.read("flatrun.toml"), provider.base_url());
    let model = format!("[model]\nprovider = 'openai'\nname = 'mock'\nbase_url = '{url}'\n");
    repo.write("flatrun.toml", config.split("[model]").next().unwrap().to_owned() + &model);
    let mut send = repo.command(&["send", "s", "hello"]);
    send.current_dir(repo.path(folder));
    let ran = Running::start(send, Stdio::null()).wait().exits(0);
    (provider.requests().iter().map(|request| request.system.clone()).collect(), ran)
}

#[test]
fn the_model_is_told_where_it_is_in_words_that_stay_the_same_through_a_turn() {
    let repo = Repository::new();
    repo.sh("mkdir -p app/deep .agents/skills/ship app/.claude/skills/bad app/.claude/skills/leak && touch app/deep/AGENTS.md \
             && echo 'no front matter' >app/.claude/skills/bad/SKILL.md && ln -s ../../../../.env app/.claude/skills/leak/SKILL.md");
    repo.write("AGENTS.md", "\u{feff}The outer rule.\r\n");
    repo.write("app/AGENTS.md", "The inner rule.");
    repo.write(
        ".agents/skills/ship/SKILL.md",
        "\u{feff}\r\n---\r\nname: ship\r\ndescription: >\r\n  Cuts a\r\n  release.\r\n---\r\nIts body.",
    );
    let aliases = (1..40).map(|at| format!("k{at}: &a{at} [*a{0}, *a{0}]\n", at - 1)).collect::<String>();
    repo.sh("mkdir app/.claude/skills/aliases");
    repo.write(
        "app/.claude/skills/aliases/SKILL.md",
        format!("---\ndescription: Stays small.\nk: &a0 x\n{aliases}---"),
    );
    let (prompts, ran) = prompts(&repo, "app");
    let folder = format!("Working folder: {}", repo.path("app").display());
    let parts = [
        "software engineer",
        &folder,
        "System: linux",
        "Date: ",
        "\nThe outer rule.\n",
        "The inner rule.",
        "- deep/AGENTS.md",
        "SKILL.md): Stays small.",
        "ship/SKILL.md, to be read with `shell`): Cuts a release.",
    ];
    assert_says_in_order(&prompts[0], &parts);
    assert!(!prompts[0].contains("Its body") && !prompts[0].contains(SECRET));
    assert_eq!(
        (prompts.len(), &prompts[1], &*repo.read("app/AGENTS.md")),
        (2, &prompts[0], "The edited rule.")
    );
    assert_says(
        &ran.stderr,
        &["bad/SKILL.md: it must start with YAML", "leak/SKILL.md: it leads to a protected file"],
    );
}

#[test]
fn an_agent_with_no_way_into_the_folder_is_told_nothing_of_it() {
    let repo = Repository::new();
    repo.write("AGENTS.md", "Private.");
    repo.reconfigure("\"shell\", \"files_*\", ", "");
    repo.set("system = 'Mine.'");
    assert_eq!(prompts(&repo, ".").0[0], "Mine.");
}
