//! The command line. Every command that touches sessions is a client of the private socket, also
//! when this process is the one that serves it. So each works the same whoever holds the store.

mod acp;
mod approval;
mod args;
mod chat;
mod commands;
mod exit;
mod follow;
#[cfg(test)]
mod fuzz;
mod history;
mod lines;
mod link;
mod output;
mod payload;
mod progress;
mod project;
mod signals;
mod store_request;
mod telemetry;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, bail};
use flatrun::{Builder, Error, Host};

use self::args::{Chosen, Cli, Command};
use self::commands::{
    check, controls, filtered, grants, init, log, programs, reads, schedules, send, serve, sessions, token,
    undo, workers,
};
use self::exit::Exit;
use self::link::Link;
use self::output::Output;
use self::signals::Signals;
use flatrun::http::wire;

/// How long a signalled command waits for its stop, and then for other callers' work to seal.
const SIGNAL_WAIT: Duration = Duration::from_secs(3);

/// Runs the command in the process's arguments.
pub fn main() -> ExitCode {
    let Cli { config, store, json, logging, command } = Cli::read();
    let out = Output { json };
    let _flushes_spans = telemetry::start(logging);
    let builder = config.into_iter().fold(Host::builder(), Builder::config);
    let result = tokio::runtime::Runtime::new().map_err(Into::into).and_then(|runtime| {
        let result = runtime.block_on(run(builder, store, command, out));
        // A compiler or a read of stdin may still be at work, and neither is wanted.
        runtime.shutdown_background();
        result
    });
    result.unwrap_or_else(|error| exit::report(&error, out)).code().into()
}

async fn run(builder: Builder, store: Option<PathBuf>, command: Command, out: Output) -> Result<Exit> {
    match command {
        Command::Init { .. }
        | Command::Check { .. }
        | Command::Serve { .. }
        | Command::Acp
        | Command::Project(_)
            if store.is_some() =>
        {
            bail!(Error::Invalid("this command needs a config, so it does not take `--store`".to_owned()))
        }
        Command::Init { provider, model } => {
            init::run(builder.config_file(), provider, model.as_deref(), out)
        }
        Command::Check { file } => check::run(&builder, &file, out),
        Command::Serve { listen } => serve::run(builder, listen, out).await,
        Command::Acp => acp::run(builder).await,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::described(), "flatrun", &mut script);
            let script = String::from_utf8(script)?;
            out.either(&serde_json::json!({ "script": script }), script.trim_end())?;
            Ok(Exit::Done)
        }
        Command::Project(command) => project::run(builder, command, out).await,
        command => {
            let link = store.map_or_else(|| Link::new(builder), |store| Ok(Link::to_running(store)))?;
            // Read the input before signals are caught, so that Ctrl-C during a slow read just ends the process.
            let messages = if let Command::Send(args) = &command { send::prepare(args)? } else { Vec::new() };
            let mut signals = Signals::listen()?;
            let finished = async {
                let result = dispatch(&link, command, messages, out).await;
                link.drain().await;
                result
            };
            let result = tokio::select! {
                result = finished => result,
                Err(error) = link.yield_to_serve() => Err(error),
                signal = signals.next() => {
                    let stopped = tokio::select! {
                        stopped = controls::stop_on_signal(&link, signal.name, out) => Some(stopped),
                        () = signals.wait(SIGNAL_WAIT) => None,
                    };
                    link.cut_short(signal.name, async { if stopped.is_some() { signals.wait(SIGNAL_WAIT).await } }).await;
                    if let Some(Err(error)) = stopped {
                        exit::report(&error, out);
                    }
                    Ok(signal.exit)
                }
            };
            let closed = link.close().await;
            result.and_then(|exit| closed.map(|()| exit))
        }
    }
}

async fn dispatch(link: &Link, command: Command, messages: Vec<wire::Send>, out: Output) -> Result<Exit> {
    use controls::{answer, control, question};
    match command {
        Command::Send(args) => send::run(link, &args.session, messages, !args.no_wait, out).await,
        Command::Chat { session } => chat::run(link, session, out).await,
        Command::Token(args) => token::run(link, args, out).await,
        Command::Workers => workers::run(link, out).await,
        Command::Adopt(args) if args.session.is_some() => history::adopt::adopt(link, args, out).await,
        Command::Adopt(_) => controls::adopt(link, out).await,
        Command::Adoptions { session: Some(session), name: Some(name) } => {
            history::adopt::print_code(link, &session, &name, out).await
        }
        Command::Adoptions { .. } => history::adopt::list(link, out).await,
        Command::Programs { session, name, end } => programs::run(link, &session, name, end, out).await,
        Command::Sessions(args) => sessions::run(link, args, out).await,
        Command::Schedules => schedules::run(link, out).await,
        Command::Status { session } => reads::status(link, &session, out).await,
        Command::Log { session, follow } => log::run(link, session.as_deref(), follow, out).await,
        Command::Kv { session, key } => reads::kv(link, &session, key.as_deref(), out).await,
        Command::Transcript { session, full } => reads::transcript(link, &session, full, out).await,
        Command::Stop { chosen: Chosen { session: Some(session), .. }, turn } => {
            controls::stop(link, &session, turn, out).await
        }
        Command::Stop { chosen, .. } => filtered::run(link, filtered::STOP, chosen, out).await,
        Command::Grants { session } => grants::run(link, &session, out).await,
        Command::Revoke { session, grant } => {
            control(link, &session, "revoke", &wire::Revoke { grant }, out).await
        }
        Command::Undo { session, turn } => undo::run(link, &session, turn, out).await,
        Command::Withdraw { session, id } => {
            control(link, &session, "withdraw", &wire::Withdraw { id }, out).await
        }
        Command::Dismiss { session } => control(link, &session, "dismiss", &wire::Dismiss {}, out).await,
        Command::Settle { asked, restart, payload } => {
            let id = question(link, &asked, |status| status.obligations).await;
            answer(link, &asked.session, "settle", &wire::Settle { restart, payload, id }, out).await
        }
        Command::Resume { asked, fuel } => {
            answer(link, &asked.session, "resume", &wire::Resume { fuel, id: asked.id }, out).await
        }
        Command::Approve { asked, always } => {
            let id = question(link, &asked, |status| status.approvals).await;
            if always && !out.json {
                grants::announce(link, &asked.session, id.as_deref(), out).await;
            }
            answer(link, &asked.session, "approve", &wire::Approve { always, id }, out).await
        }
        Command::Deny { asked, reason } => {
            let id = question(link, &asked, |status| status.approvals).await;
            answer(link, &asked.session, "deny", &wire::Deny { reason, id }, out).await
        }
        Command::Compact { session, focus, id } => {
            controls::compact(link, &session, &wire::Compact { focus, id }, out).await
        }
        Command::History(command) => history::run(link, command, out).await,
        Command::Init { .. }
        | Command::Check { .. }
        | Command::Serve { .. }
        | Command::Acp
        | Command::Completions { .. }
        | Command::Project(_) => {
            unreachable!("these need no link")
        }
    }
}
