"""The guardrail of ../README.md."""

from flatrun_guest import Context, Event, Proposal, ToolCall, User, reducer
from flatrun_guest.guardrail import (
    ModelCall,
    NamedResult,
    Refuse,
    ToolResultSignal,
    guardrail,
    host_signal,
    view,
)


def hide(cx: Context, text: str) -> str:
    if "forbidden" in text:
        raise Refuse("That is refused.")
    return text.replace("secret", "[x]").replace("private", "[x]").replace("4242", "[n]").replace("erase", "")


def check_message(cx: Context, message: User) -> str:
    return hide(cx, message.text)


def check_model_call(cx: Context, call: ModelCall) -> None:
    if call.system == "closed":
        raise Refuse("We are closed.")
    if call.system == "replace":
        call.system = "replaced"
        call.tools = [tool for tool in call.tools if tool.name != "compact"]


def check_tool_call(cx: Context, call: ToolCall) -> None:
    if call.name == "shell" and "denied" in call.arguments["command"]:
        raise Refuse("That is not run.")
    if call.name == "shell":
        call.arguments["command"] = call.arguments["command"].replace("loud", "quiet")


def check_result(cx: Context, result: NamedResult) -> str:
    text = hide(cx, result.text)
    return text if text == result.text else f"{result.tool}: {text}"


guard = guardrail(
    on_user_message=check_message,
    on_model_call=check_model_call,
    on_tool_call=check_tool_call,
    on_tool_result=check_result,
    on_text=hide,
)


@reducer
def run(cx: Context, event: Event, proposals: list[Proposal]) -> None:
    signal = host_signal(event)
    for it in (view(event, proposal) for proposal in proposals):
        seen = [f"signal {signal.executor}"] if isinstance(signal, ToolResultSignal) else []
        seen += [f"user {message.text}" for message in it.user_messages]
        seen += [f"model {call.system}" for call in it.model_calls]
        seen += [f"text {text}" for text in it.assistant_texts]
        seen += [f"call {call.name}" for call in it.tool_calls]
        seen += [f"result {result.tool}" for result in it.tool_results]
        cx.set("seen", seen + (["reply"] if it.reply else []))
    guard(cx, event, proposals)
