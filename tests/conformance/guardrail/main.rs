//! The guardrail of ../README.md.

use flatrun_guest::executor::{Model, Shell};
use flatrun_guest::guardrail::{Guardrail, HostSignal, NamedResult, View};
use flatrun_guest::{Context, Event, Json, Proposal, Result, ToolCall, refuse};

#[derive(serde::Deserialize)]
struct Arguments {
    command: String,
}

fn hide(_: &mut Context, text: &str) -> Result<String> {
    if text.contains("forbidden") {
        refuse!("That is refused.");
    }
    Ok(text.replace("secret", "[x]").replace("private", "[x]").replace("4242", "[n]").replace("erase", ""))
}

fn check_model_call(_: &mut Context, call: &mut Model) -> Result {
    match call.system.as_deref() {
        Some("closed") => refuse!("We are closed."),
        Some("replace") => {
            call.system = Some("replaced".into());
            call.tools.retain(|tool| tool.name != "compact");
        }
        _ => {}
    }
    Ok(())
}

fn check_tool_call(_: &mut Context, call: &mut ToolCall) -> Result {
    if call.name == "shell" {
        let Arguments { command } = call.arguments.parse()?;
        if command.contains("denied") {
            refuse!("That is not run.");
        }
        if command.contains("loud") {
            call.arguments = Json::new(Shell::new(command.replace("loud", "quiet")));
        }
    }
    Ok(())
}

fn check_result(cx: &mut Context, result: &NamedResult) -> Result<String> {
    let text = hide(cx, &result.text)?;
    Ok(if text == result.text { text } else { format!("{}: {text}", result.tool.as_deref().unwrap_or("")) })
}

fn run(cx: &mut Context, event: Event, proposals: Vec<Proposal>) -> Result {
    for proposal in &proposals {
        let (view, mut seen) = (View::new(&event, proposal)?, Vec::new());
        if let Some(HostSignal::ToolResult { executor, .. }) = HostSignal::of(&event)? {
            seen.push(format!("signal {executor}"));
        }
        seen.extend(view.user_messages().map(|message| format!("user {}", message.text)));
        let systems = view.model_calls()?.into_iter().map(|call| call.system.unwrap_or_default());
        seen.extend(systems.map(|system| format!("model {system}")));
        seen.extend(view.assistant_texts().map(|text| format!("text {text}")));
        seen.extend(view.tool_calls().map(|call| format!("call {}", call.name)));
        seen.extend(view.tool_results().map(|result| format!("result {}", result.tool.unwrap_or_default())));
        seen.extend(view.reply().map(|_| "reply".to_owned()));
        cx.set("seen", seen);
    }
    Guardrail::new()
        .on_user_message(|cx, message| hide(cx, &message.text))
        .on_model_call(check_model_call)
        .on_tool_call(check_tool_call)
        .on_tool_result(check_result)
        .on_text(hide)
        .reduce(cx, &event, &proposals)
}

flatrun_guest::reducer!(run);
