//! The commands and their flags.

mod adopt;
mod examples;
mod filter;
pub(super) mod history;
pub(super) mod project;
mod token;

pub(super) use self::adopt::AdoptArgs;
pub(super) use self::filter::{Chosen, FilterArgs, SessionsArgs};
pub(super) use self::token::TokenArgs;

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, CommandFactory, FromArgMatches, Parser, Subcommand, ValueEnum};
use flatrun::Json;

/// A durable host for flat WebAssembly programs.
#[derive(Parser)]
#[command(name = "flatrun", version, after_help = EXIT_CODES)]
pub(super) struct Cli {
    /// The config file [default: $FLATRUN_CONFIG, else the nearest flatrun.toml upward]
    #[arg(long, global = true, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Reach the host that holds this store's folder, such as an embedded one that has no config file
    #[arg(long, global = true, value_name = "FOLDER", conflicts_with = "config")]
    pub store: Option<PathBuf>,
    /// Print JSON Lines, and nothing else, on stdout
    #[arg(long, global = true)]
    pub json: bool,
    #[command(flatten)]
    pub logging: super::telemetry::Logging,
    #[command(subcommand)]
    pub command: Command,
}

impl Cli {
    /// The command, with examples in its help.
    pub fn described() -> clap::Command {
        examples::added_to(Self::command())
    }

    /// Parses the process's arguments. Bad usage and `--help` end the process.
    pub fn read() -> Self {
        Self::from_arg_matches(&Self::described().get_matches()).unwrap_or_else(|error| error.exit())
    }
}

fn age(text: &str) -> Result<Duration, String> {
    flatrun::text::parse_age(text).map_err(|why| format!("it {why}"))
}

const EXIT_CODES: &str = "Exit codes: 0 done; 1 aborted, stopped, rejected or refused; 2 bad usage or config; \
                          3 waiting, blocked or paused; 130 and 143 after SIGINT and SIGTERM.";

#[derive(Subcommand)]
pub(super) enum Command {
    /// Write a config for an agent that works at once
    Init {
        /// By default the vendor of --model, and with no model `script`
        #[arg(long, value_enum)]
        provider: Option<Provider>,
        /// The model, as its provider calls it
        #[arg(long, value_name = "NAME")]
        model: Option<String>,
    },
    /// Send a message to a session, and wait for the answer
    Send(Send),
    /// Talk with a session in the terminal
    Chat {
        /// The conversation to go on with [default: a new one]
        session: Option<String>,
    },
    /// Serve an editor over the Agent Client Protocol, on stdin and stdout
    Acp,
    /// Make, list or revoke scoped tokens for the HTTP API
    Token(TokenArgs),
    /// List the workers' tasks, and how much work waits for each
    Workers,
    /// Give sessions code of their own, or put this config's programs in force on every host that shares the store
    Adopt(AdoptArgs),
    /// List the code that sessions run in place of replaceable mappers, or print one's
    Adoptions {
        /// The id or the pattern, as it was given to `adopt`
        #[arg(long, value_name = "ID", requires = "name")]
        session: Option<String>,
        /// The mapper whose code to print
        #[arg(requires = "session")]
        name: Option<String>,
    },
    /// List the programs that a session has started, such as an agent's automations, or print or end one
    Programs {
        session: String,
        /// The program whose source to print
        name: Option<String>,
        /// End that program
        #[arg(long, requires = "name")]
        end: bool,
    },
    /// List the sessions, search them, or list those that have failed
    Sessions(SessionsArgs),
    /// List the config's schedules, with their next firings
    Schedules,
    /// Show a session's state, failures, open work, questions and pending messages
    Status { session: String },
    /// Print a session's journal, or the host's own
    Log {
        session: Option<String>,
        /// Go on printing records as they are committed
        #[arg(long, short)]
        follow: bool,
    },
    /// Print a session's KV
    Kv { session: String, key: Option<String> },
    /// Print what a model sees of a session
    Transcript {
        session: String,
        /// Print every cell, also those that are folded away
        #[arg(long)]
        full: bool,
    },
    /// End a session's turn and all that the session has started, or do so for each session that a filter means
    Stop {
        #[command(flatten)]
        chosen: Chosen,
        /// Stop only if this turn is the open one
        #[arg(long, value_name = "N", conflicts_with = "filter")]
        turn: Option<u64>,
    },
    /// Take a pending message back
    Withdraw { session: String, id: String },
    /// Take a session's aborted turns and rejected messages off the list of failures
    Dismiss { session: String },
    /// Settle an obligation with one of its restarts, and wait
    Settle {
        #[command(flatten)]
        asked: Asked,
        restart: String,
        /// What the program is given with the restart
        #[arg(long, value_name = "JSON", value_parser = Json::parse, allow_hyphen_values = true)]
        payload: Option<Json>,
    },
    /// Lift a pause, and wait
    Resume {
        #[command(flatten)]
        asked: Asked,
        /// Fuel for the paused event, in place of the config's
        #[arg(long, value_name = "N")]
        fuel: Option<u64>,
    },
    /// Let work start, and wait
    Approve {
        #[command(flatten)]
        asked: Asked,
        /// Also approve its executor, or a command's prefix, for the rest of the session
        #[arg(long)]
        always: bool,
    },
    /// Refuse work, and wait
    Deny {
        #[command(flatten)]
        asked: Asked,
        /// What the program is told
        #[arg(long, value_name = "TEXT")]
        reason: Option<String>,
    },
    /// List what `approve --always` has approved in a session
    Grants { session: String },
    /// Have a session ask again before what it was granted
    Revoke {
        session: String,
        /// A grant, or the command in one [default: all]
        grant: Option<String>,
    },
    /// Take back what the file tools changed in a turn
    Undo {
        session: String,
        /// [default: the newest turn whose changes stand]
        #[arg(long, value_name = "N")]
        turn: Option<u64>,
    },
    /// Fold a session's transcript
    Compact {
        session: String,
        /// What the card should keep above all
        #[arg(long, value_name = "TEXT")]
        focus: Option<String>,
        /// The same id is taken once
        #[arg(long)]
        id: Option<String>,
    },
    /// Load a program or plugin as the host would, and say what it is or why it is refused
    Check { file: PathBuf },
    /// Drive every session, and serve the API
    Serve {
        /// Also serve the API and the inspector on this TCP address, such as 127.0.0.1:7070, to callers with $FLATRUN_TOKEN
        #[arg(long, value_name = "ADDR")]
        listen: Option<String>,
    },
    #[command(flatten)]
    Project(project::Command),
    #[command(flatten)]
    History(history::Command),
    /// Print a script that completes commands and flags in a shell
    Completions { shell: clap_complete::Shell },
}

#[derive(Args)]
pub(super) struct Send {
    pub session: String,
    #[command(flatten)]
    pub body: Body,
    /// Which mappers, or which inbox work, it is for [default: chat]
    #[arg(long)]
    pub topic: Option<String>,
    /// During a turn: queue, steer or interrupt_immediate [default: the config's]
    #[arg(long)]
    pub delivery: Option<String>,
    /// The same id is taken once and answered the same, or refused if it says something else. A file's messages get ID-1, ID-2 and so on
    #[arg(long)]
    pub id: Option<String>,
    /// Attach a file, such as an image; may be repeated
    #[arg(long, value_name = "FILE", conflicts_with = "file")]
    pub attach: Vec<PathBuf>,
    /// Return once the message is stored
    #[arg(long)]
    pub no_wait: bool,
}

#[derive(Args)]
#[group(required = true, multiple = false)]
pub(super) struct Body {
    /// The message, as text
    pub text: Option<String>,
    /// The message, as JSON
    #[arg(long, value_name = "JSON", value_parser = Json::parse, allow_hyphen_values = true)]
    pub data: Option<Json>,
    /// A JSON Lines file with a message on each line; - is stdin
    #[arg(long, value_name = "FILE")]
    pub file: Option<PathBuf>,
}

#[derive(Args)]
pub(super) struct Asked {
    pub session: String,
    /// Which question, where more than one is open
    #[arg(long)]
    pub id: Option<String>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(super) enum Provider {
    /// Plays completions from a file, and needs no key
    Script,
    /// OpenAI, or any compatible server
    Openai,
    Anthropic,
}
