//! How a command that waits tells what came of it.

use anyhow::Result;
use flatrun::text::shell_word;
use flatrun::{Answer, AnswerStatus};

use crate::cli::exit::Exit;
use crate::cli::output::{Output, name, one_line, plain};

pub(super) const NEED_FIX: &str = "need-fix";

pub(in crate::cli) fn print(answer: &Answer, out: Output) -> Result<Exit> {
    if out.json {
        out.value(answer)?;
        return Ok(answer.status.into());
    }
    if let Some(reply) = &answer.reply {
        out.line(plain(reply).trim_end())?;
    }
    for abort in &answer.aborts {
        out.complain("warning", &format!("`{}` aborted: {}", abort.program, abort.reason));
    }
    if answer.status != AnswerStatus::Done {
        out.complain(&name(&answer.status), &explain(answer));
    }
    Ok(answer.status.into())
}

fn explain(answer: &Answer) -> String {
    let reason = answer.reason.as_deref().unwrap_or_default();
    let session = shell_word(&answer.session);
    let next = match answer.condition.as_deref() {
        None if answer.status == AnswerStatus::Waiting => {
            return "the session waits for another message".to_owned();
        }
        None => return reason.to_owned(),
        Some(NEED_FIX) => {
            return format!("{NEED_FIX}: {}\n{}", reason.trim_end(), need_fix_advice(&answer.session));
        }
        Some("approval") => format!("Answer with `flatrun approve {session}` or `flatrun deny {session}`."),
        Some("need-fuel-pause") => {
            format!("Go on with `flatrun resume {session}`, or give up with `flatrun stop {session}`.")
        }
        Some("need-credential") => format!("Once it is, go on with `flatrun settle {session} resolved`."),
        Some("need-attach") => format!("Once it is ready, go on with `flatrun settle {session} attached`."),
        Some(_) => format!(
            "Answer with `flatrun settle {session} RESTART`; `flatrun status {session}` lists the restarts."
        ),
    };
    format!("{}: {}\n{next}", answer.condition.as_deref().unwrap_or_default(), one_line(reason))
}

pub(super) fn need_fix_advice(session: &str) -> String {
    let session = shell_word(session);
    format!(
        "Nothing is lost. Deploy a fix, roll back or make room under a limit, and it goes on by itself under `flatrun serve`. \
         Or run the event again with `flatrun retry {session}`, or give up with `flatrun settle {session} abort-turn`."
    )
}
