"""What a proposal asks of models and tools, read from its effects alone."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any

from .. import effect, executor
from .._cells import Assistant, Attachment, Cell, ToolCall, ToolResult, User
from .._events import Event, Signal
from .._json import dumps, given, loads, own_fields, parse, read
from .._outcomes import Proposal
from .._work import Work

# The name under which a child session runs a program of its own.
_CHILD_PROGRAM = "program"
# Work for these acts on nothing outside the session, or has a function of its own to check it.
_NOT_TOOLS = ("echo", "timer", "inbox", "ask", "model")


@dataclass(slots=True)
class ModelCall:
    """The input of `model` work. Its fields are the arguments of `executor.model`."""

    system: str | None = None
    tools: list[executor.Tool] = field(default_factory=list)
    """Those that the program answers itself. The host adds the executors that it is allowed."""
    allow: list[str] | None = None
    """Narrows those executors to the ones that match a pattern."""
    cells: list[Cell] | None = None
    model: str | None = None
    options: dict[str, Any] | None = None
    output_schema: Any = None
    workspace: str | None = None


@dataclass(frozen=True)
class NamedResult:
    """A tool's result, with the name of the tool if that is known."""

    call_id: str
    tool: str | None
    text: str
    attachments: Sequence[Attachment]
    failed: bool


@dataclass(frozen=True)
class ToolResultSignal:
    """A tool has ended, and the proposal appends its result."""

    work: int
    executor: str
    call_id: str


@dataclass(frozen=True)
class DraftSignal:
    """A model is answering, and the proposal appends its text so far."""

    work: int


@dataclass(frozen=True)
class View:
    """Each list is in the order of the effects."""

    model_calls: list[ModelCall]
    tool_calls: list[ToolCall]
    """The work that answers a call, and a child program's work for a tool, whose `id` is empty.

    `name` is its executor, and `arguments` is its input.
    """
    tool_results: list[NamedResult]
    user_messages: list[User]
    assistant_texts: list[str]
    reply: effect.Reply | None
    """The last, which is the one that counts."""


def host_signal(event: Event) -> ToolResultSignal | DraftSignal | None:
    """The payload, if the event is one of those that the host sends a reducer with `screen = true`."""
    match event:
        case Signal("tool-result", payload, "host"):
            return parse(payload, ToolResultSignal)
        case Signal("draft", payload, "host"):
            return parse(payload, DraftSignal)
    return None


def view(event: Event, proposal: Proposal) -> View:
    """The model and tool calls of any mapper's proposal, and what it adds to the conversation."""
    work = [it for change in proposal.effects if isinstance(change, effect.Spawn) for it in change.work]
    calls = [it for it in work if is_tool_call(proposal.program, it)]
    cells, tools = appended(proposal), tool_names(event, proposal)
    replies = [it for it in proposal.effects if isinstance(it, effect.Reply)]
    return View(
        [model_call(it) for it in work if it.executor == "model"],
        [ToolCall(it.call_id or "", it.executor, it.input) for it in calls],
        [named(it, tools) for it in cells if isinstance(it, ToolResult)],
        [it for it in cells if isinstance(it, User)],
        [it.text for it in cells if isinstance(it, Assistant) and it.text],
        replies[-1] if replies else None,
    )


def is_tool_call(program: str, work: Work) -> bool:
    """A model may have written a child program, so its work is checked as the model's own calls are."""
    return work.call_id is not None or (program == _CHILD_PROGRAM and work.executor not in _NOT_TOOLS)


def appended(proposal: Proposal) -> list[Cell]:
    return [it.cell for it in proposal.effects if isinstance(it, effect.Append)]


def tool_names(event: Event, proposal: Proposal) -> dict[str, str]:
    """By the call's id."""
    if isinstance(signal := host_signal(event), ToolResultSignal):
        return {signal.call_id: signal.executor}
    return {call.id: call.name for it in appended(proposal) if isinstance(it, Assistant) for call in it.calls}


def named(result: ToolResult, tools: dict[str, str]) -> NamedResult:
    tool = tools.get(result.call_id)
    return NamedResult(result.call_id, tool, result.text, tuple(result.attachments), result.failed)


_FIELDS = [it.name for it in fields(ModelCall)]


def model_call(work: Work) -> ModelCall:
    """A copy, which shares nothing with the work."""
    data = read(loads(dumps(work.input)), dict[str, Any], "a model call")
    call = ModelCall(**{name: data[name] for name in _FIELDS if data.get(name) is not None})
    tools = [{"description": "", **it} for it in data.get("tools") or ()]
    call.tools = read(tools, list[executor.Tool], "a model call's tools")
    if call.cells is not None:
        call.cells = read(call.cells, list[Cell], "a model call's cells")
    return call


def model_input(call: ModelCall, work: Work) -> dict[str, Any]:
    """`call` as an input, with those members of the work's own that `ModelCall` has no field for."""
    members = work.input | {name: getattr(call, name) for name in _FIELDS}
    members["tools"] = [given(**own_fields(tool)) for tool in call.tools] or None
    return given(**members)
