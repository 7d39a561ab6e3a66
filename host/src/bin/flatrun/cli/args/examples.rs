//! The examples at the end of each command's `--help`.

use clap::Command;

/// Under the name of the command, or none for `flatrun` itself.
#[rustfmt::skip]
const EXAMPLES: &[(&str, &[&str])] = &[
    ("", &["flatrun init && flatrun chat", "flatrun new python counter && cd counter && flatrun build"]),
    ("init", &["flatrun init", "flatrun init --provider anthropic", "flatrun init --model gpt-6.1-terra"]),
    ("send", &[
        "flatrun send ada 'what day is it'",
        r#"flatrun send order-7 --topic payment --data '{"amount": 5}'"#,
        "flatrun send ada 'use the other file' --delivery steer",
        "flatrun send import --file orders.jsonl --id orders --no-wait",
    ]),
    ("chat", &["flatrun chat", "flatrun chat ada"]),
    ("acp", &["flatrun acp --config ~/agents/flatrun.toml"]),
    ("token", &[
        "flatrun token --as ada --session 'ada/*' --can send,read --expires 1h",
        "flatrun token --as billing --can work:billing --expires never",
        "flatrun token --list",
    ]),
    ("workers", &["flatrun workers"]),
    ("adopt", &[
        "flatrun adopt --session 'acme/*' rules=acme.ts",
        "flatrun adopt --session 'acme/*' rules= --previous   # the code before that",
        "flatrun adopt --session 'acme/*' rules=   # the config's code",
        "git checkout v1.4 && flatrun adopt   # go back, on every host",
    ]),
    ("adoptions", &["flatrun adoptions", "flatrun adoptions --session 'acme/*' rules"]),
    ("programs", &["flatrun programs ada", "flatrun programs ada watch", "flatrun programs ada watch --end"]),
    ("sessions", &[
        "flatrun sessions",
        "flatrun sessions --failed --since 1h",
        "flatrun sessions --where status=overdue --where 'due<1800000000000' --sort due --limit 20",
    ]),
    ("schedules", &["flatrun schedules"]),
    ("status", &["flatrun status ada"]),
    ("log", &["flatrun log ada --follow", "flatrun log   # the host's own: adoptions and failed loads"]),
    ("kv", &["flatrun kv demo", "flatrun kv demo total --json"]),
    ("transcript", &["flatrun transcript ada", "flatrun transcript ada --full"]),
    ("stop", &["flatrun stop ada", "flatrun stop ada --turn 3", "flatrun stop --where plan=trial --dry-run"]),
    ("dismiss", &["flatrun dismiss order-17"]),
    ("withdraw", &["flatrun send ada 'and then deploy' --id later --no-wait", "flatrun withdraw ada later"]),
    ("settle", &["flatrun settle ada confirm", r#"flatrun settle ada answer --payload '"Tuesday"'"#]),
    ("resume", &["flatrun resume ada", "flatrun resume ada --fuel 10000000000"]),
    ("approve", &["flatrun approve ada", "flatrun approve ada --id 12 --always"]),
    ("deny", &["flatrun deny ada --reason 'not on this machine'"]),
    ("grants", &["flatrun grants ada"]),
    ("revoke", &["flatrun revoke ada 'cargo test'", "flatrun revoke ada   # all of them"]),
    ("undo", &["flatrun undo ada", "flatrun undo ada --turn 3"]),
    ("compact", &["flatrun compact ada", "flatrun compact ada --focus 'the open bugs'"]),
    ("check", &["flatrun check build/counter.wasm", "flatrun check builtin:files"]),
    ("serve", &["flatrun serve", "flatrun serve --listen 127.0.0.1:7070"]),
    ("new", &["flatrun new rust counter", "flatrun new python quota --kind reducer"]),
    ("build", &["flatrun build", "flatrun build counter --watch"]),
    ("test", &["flatrun test", "flatrun test --case cases/adds.toml"]),
    ("replay", &["flatrun replay ada", "flatrun replay --with counter=build/counter.wasm   # on every session"]),
    ("fork", &["flatrun fork ada ada-2", "flatrun fork ada ada-2 --turn 3"]),
    ("retry", &[
        "flatrun retry order-7",
        "flatrun retry order-7 --turn 2",
        "flatrun retry --all --since 1h",
        "flatrun retry --where plan=pro --dry-run",
    ]),
    ("export", &["flatrun export ada > ada.jsonl", "flatrun export --output backup.jsonl"]),
    ("import", &["flatrun import ada.jsonl", "flatrun export ada --config old/flatrun.toml | flatrun import -"]),
    ("delete", &["flatrun delete ada-2", "flatrun delete --where status=closed --state idle --dry-run"]),
    ("prune", &["flatrun prune --older-than 30d"]),
    ("verify", &["flatrun verify", "flatrun verify ada"]),
    ("completions", &[
        "flatrun completions bash > ~/.local/share/bash-completion/completions/flatrun",
        "flatrun completions zsh > ~/.zfunc/_flatrun",
        "flatrun completions fish > ~/.config/fish/completions/flatrun.fish",
    ]),
];

pub(super) fn added_to(flatrun: Command) -> Command {
    let add = |command: Command, name: &str| {
        let Some((_, examples)) = EXAMPLES.iter().find(|(of, _)| *of == name) else { return command };
        let header = *command.get_styles().get_header();
        let rest = command.get_after_help().map(|rest| format!("\n\n{rest}")).unwrap_or_default();
        command.after_help(format!("{header}Examples:{header:#}\n  {}{rest}", examples.join("\n  ")))
    };
    add(flatrun, "").mut_subcommands(|command| {
        let name = command.get_name().to_owned();
        add(command, &name)
    })
}

#[cfg(test)]
mod tests {
    use crate::cli::args::Cli;

    /// As a shell would, for the little syntax that the examples use.
    fn words(command: &str) -> Vec<&str> {
        let command = [" >", " #"].iter().fold(command, |command, end| command.split(end).next().unwrap());
        let parts = command.split('\'').enumerate();
        parts
            .flat_map(|(at, part)| if at % 2 == 1 { vec![part] } else { part.split_whitespace().collect() })
            .collect()
    }

    #[test]
    fn every_command_has_examples_that_parse() {
        let flatrun = Cli::described();
        for command in flatrun.get_subcommands().chain([&flatrun]) {
            let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
            let lines = help.lines().filter_map(|line| line.strip_prefix("  "));
            let examples: Vec<_> = lines.flat_map(|line| line.split(['&', '|'])).map(words).collect();
            assert!(
                examples.iter().any(|words| words.contains(&command.get_name())),
                "{}",
                command.get_name()
            );
            for words in examples.iter().filter(|words| words.first() == Some(&"flatrun")) {
                flatrun.clone().try_get_matches_from(words).unwrap();
            }
        }
    }
}
