//! Where the process's log lines and spans go.

#[cfg(feature = "otlp")]
mod otlp;

use std::io::{self, IsTerminal};

use clap::{Args, ValueEnum};
use tracing::Metadata;
use tracing_subscriber::filter::{LevelFilter, filter_fn};
use tracing_subscriber::prelude::*;

use super::output::{harmless, harmless_json, logs_json, set_logs_json};

#[derive(Args)]
pub(super) struct Logging {
    /// The form of what goes to stderr
    #[arg(long, global = true, help_heading = "Logging", value_name = "FORMAT")]
    #[arg(env = "FLATRUN_LOG_FORMAT", default_value = "text")]
    log_format: Format,
    /// The least that is logged
    #[arg(long, global = true, help_heading = "Logging", value_name = "LEVEL")]
    #[arg(env = "FLATRUN_LOG_LEVEL", default_value = "warn")]
    log_level: Level,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Text,
    Json,
}

#[derive(Clone, Copy, ValueEnum)]
enum Level {
    Error,
    Warn,
    Info,
    Debug,
}

/// Dropping it sends the last spans.
pub(super) struct Guard {
    #[cfg(feature = "otlp")]
    _collector: Option<otlp::Collector>,
}

/// Escapes the control characters that `tracing` lets through, such as a carriage return.
/// It relies on `tracing` writing each event in one call.
struct HarmlessStderr;

impl io::Write for HarmlessStderr {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        let quote = if logs_json() { harmless_json } else { harmless };
        let mut text = quote(&String::from_utf8_lossy(event));
        // In `chat` the cursor is in the prompt, and a line end does not bring it back to the left.
        if crossterm::terminal::is_raw_mode_enabled()? && io::stderr().is_terminal() {
            text = format!("\r\x1b[2K{}", text.replace('\n', "\r\n"));
        }
        io::stderr().write_all(text.as_bytes()).map(|()| event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stderr().flush()
    }
}

/// Installs the global subscriber. Call it outside tokio, since the span exporter has a blocking client.
pub(super) fn start(Logging { log_format, log_level }: Logging) -> Guard {
    let level = match log_level {
        Level::Error => LevelFilter::ERROR,
        Level::Warn => LevelFilter::WARN,
        Level::Info => LevelFilter::INFO,
        Level::Debug => LevelFilter::DEBUG,
    };
    set_logs_json(log_format == Format::Json);
    let lines = tracing_subscriber::fmt::layer().with_target(false).with_writer(|| {
        super::output::clear_spinner();
        HarmlessStderr
    });
    let lines = match log_format {
        Format::Text => lines.without_time().boxed(),
        Format::Json => {
            lines.json().flatten_event(true).with_current_span(false).with_span_list(false).boxed()
        }
    };
    // This layer takes no spans, so none is even made unless there is a collector.
    let wanted = filter_fn(move |meta| meta.is_event() && is_ours(meta) && *meta.level() <= level);
    let subscriber =
        tracing_subscriber::registry().with(lines.with_filter(wanted.with_max_level_hint(level)));

    #[cfg(feature = "otlp")]
    {
        let found = otlp::Collector::from_env();
        // A layer that is `None` would want every span.
        match &found {
            Ok(Some(collector)) => subscriber.with(collector.layer()).init(),
            _ => subscriber.init(),
        }
        let found = found.inspect_err(|why| tracing::warn!("no spans are sent: {why}"));
        Guard { _collector: found.ok().flatten() }
    }
    #[cfg(not(feature = "otlp"))]
    {
        subscriber.init();
        Guard {}
    }
}

/// Only flatrun's own events are wanted, since libraries log requests with their headers and bodies.
fn is_ours(meta: &Metadata<'_>) -> bool {
    meta.target().starts_with("flatrun")
}
