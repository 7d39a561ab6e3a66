//! The agent's own tools, and the routing of every call.

use flatrun_guest::executor::{Ask, Call, Tool};
use flatrun_guest::{Cell, Context, ContextNeed, Result, Work, abort, json};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::agents::Current;
use crate::hand_over::{self, HandOvers};
use crate::history::History;
use crate::{child, programs, recall};

/// The same on every call of one agent, so that the provider's prompt cache hits.
pub fn offered(agent: &Current) -> Vec<Tool> {
    let text = |description: &str| json!({"type": "string", "description": description});
    let mut tools = vec![
        Tool::new(
            "compact",
            "Fold the older part of this conversation into a short card, to free room.",
            json!({"type": "object", "properties": {"focus": text("What the card must keep.")}}),
        ),
        Tool::new(
            "recall",
            "A fold replaces older messages with a summary, and a long message or result is cut. \
             All is still stored: this reads it in pages, or searches it. \
             Give one of call_id, digest, cell and query.",
            json!({"type": "object", "properties": {
                "call_id": text("A tool call whose result to read."),
                "digest": text("An attachment to read."),
                "cell": {"type": "integer", "description": "The cell that a cut or a search hit names."},
                "query": text("Text to find."),
                "offset": {"type": "integer", "description": "Where the last page said to go on."},
            }}),
        ),
        Tool::new(
            "ask",
            "Ask the person a question and wait. They confirm, reject, or answer in `payload`.",
            json!({"type": "object", "properties": {"question": text("What to ask.")}, "required": ["question"]}),
        )
        .needs("ask"),
        programs::tool(),
        child::tool(agent),
    ];
    tools.extend(hand_over::tool(agent));
    tools
}

/// The patterns by which the host narrows what it offers, if the agent has any.
pub fn allowed(agent: &Current) -> Option<Vec<String>> {
    let mut patterns = agent.tools?.to_vec();
    // `delegate` needs it. The executor itself is no tool, so the model gains nothing else.
    if !agent.delegate_to.is_empty() && !agent.may_use("session") {
        patterns.push("session".to_owned());
    }
    Some(patterns)
}

enum Answer {
    Now(String),
    Later(Work),
}

/// Answers some of a round's calls at once, and gives the work that will answer the rest.
///
/// Every call is that of `agent`, even one that comes after a hand-over.
pub fn dispatch(cx: &mut Context, agent: &Current, hand_overs: &mut HandOvers, calls: &[Call]) -> Vec<Work> {
    let (mut work, mut history) = (Vec::new(), History::default());
    for call in calls {
        match answer(cx, agent, hand_overs, &mut history, call, calls.len()) {
            Ok(Answer::Later(item)) => work.push(item.answers(&call.id)),
            Ok(Answer::Now(text)) => cx.append(Cell::tool_result(&call.id, text)),
            // The model can mend its own mistakes, so none of them aborts the turn.
            Err(why) => cx.append(Cell::tool_error(&call.id, shortened(&why.to_string()))),
        }
    }
    work
}

/// An error may quote arguments of any size, and must still fit a cell.
fn shortened(error: &str) -> &str {
    const ERROR_BYTES: usize = 2000;
    &error[..error.floor_char_boundary(ERROR_BYTES)]
}

fn answer(
    cx: &mut Context,
    agent: &Current,
    hand_overs: &mut HandOvers,
    history: &mut History,
    call: &Call,
    siblings: usize,
) -> Result<Answer> {
    #[derive(Deserialize)]
    struct Compact {
        focus: Option<String>,
    }
    #[derive(Deserialize)]
    struct Question {
        question: String,
    }

    if let Some(why) = &call.invalid {
        abort!("This call was not run: {why}");
    }
    if let Some(name) = &agent.dropped {
        abort!("This call was not run: the agent `{name}`, which made it, is no longer in the settings.");
    }
    Ok(match call.name.as_str() {
        "compact" => {
            let mut need = ContextNeed::default();
            need.focus = arguments::<Compact>(call)?.focus.filter(|focus| !focus.trim().is_empty());
            cx.need_context(need);
            Answer::Now("Asked for a fold. If there is enough to fold, it is done by now.".to_owned())
        }
        "recall" => Answer::Now(recall::answer(cx, history, arguments(call)?, siblings)?),
        "delegate" => Answer::Later(child::delegate(cx, agent, arguments(call)?)?),
        // With no other agents, the name is free for an executor.
        "hand_over" if agent.settings.has_agents() => {
            Answer::Now(hand_overs.make(cx, agent, arguments(call)?)?)
        }
        // The host marks a call of a tool that it did not offer, but the settings may have changed since.
        name if !agent.may_use(name) => {
            abort!("This call was not run: `{name}` is not among the tools of the agent `{}`.", agent.name)
        }
        "ask" => Answer::Later(Ask::new(arguments::<Question>(call)?.question).into()),
        programs::NAME => Answer::Later(programs::work(agent, arguments(call)?)?),
        executor => {
            // `Work::new` would read the arguments through again, and for large ones that is much fuel.
            let mut work = Work::new(executor, ());
            work.input.clone_from(&call.arguments);
            Answer::Later(work)
        }
    })
}

fn arguments<T: DeserializeOwned>(call: &Call) -> Result<T> {
    // Larger ones could spend the run's fuel as they are read and written again.
    const LARGEST: usize = 1 << 20;
    if call.arguments.as_str().len() > LARGEST {
        abort!("The arguments for {} are over the limit of 1 MiB.", call.name);
    }
    call.arguments.parse().or_else(|why| abort!("Wrong arguments for {}: {why}", call.name))
}
