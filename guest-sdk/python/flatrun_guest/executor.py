"""Work for the host's own executors, and the types of their results.

Read a result with `seal.value(kind)` or `joined.value(kind)`.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypedDict, Unpack

from ._cells import Assistant, Attachment, Cell, ToolCall
from ._events import M
from ._json import given, own_fields
from ._work import Work

__all__ = [
    "Answer",
    "Call",
    "Completion",
    "HttpResponse",
    "Received",
    "ShellOutput",
    "Tool",
    "Usage",
    "ask",
    "child",
    "echo",
    "http",
    "inbox",
    "model",
    "shell",
    "timer",
]


class _Terms(TypedDict, total=False):
    call_id: str | None
    timeout_ms: int | None
    retries: int


@dataclass(frozen=True)
class Received(Generic[M]):
    """The message that `inbox` took."""

    body: M
    topic: str
    id: str
    sender: str
    attachments: Sequence[Attachment] = ()


@dataclass(frozen=True)
class Answer:
    """What the person said to `ask`. `restart` is `confirm`, `reject` or `answer`."""

    restart: str
    payload: Any = None


@dataclass(frozen=True)
class ShellOutput:
    """How a command ended. `exit` is 128 + n after signal n."""

    exit: int
    stdout: str
    stderr: str


@dataclass(frozen=True)
class HttpResponse:
    status: int
    headers: dict[str, str]
    body: str
    truncated: bool = False


@dataclass(frozen=True)
class Tool:
    """A tool that the program answers itself. It is offered only if the executor in `needs` is allowed."""

    name: str
    description: str
    parameters: Any
    needs: str | None = None


@dataclass(frozen=True)
class Call(ToolCall):
    """A tool call in a completion. One that is `invalid` must not be run."""

    invalid: str | None = None


@dataclass(frozen=True)
class Usage:
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0


@dataclass(frozen=True)
class Completion:
    """A model's reply. `finish` is `stop`, `tool-calls`, `length`, `refusal`, or the provider's own word."""

    finish: str
    text: str = ""
    calls: Sequence[Call] = ()
    opaque: Any = None
    usage: Usage = Usage()

    def cell(self) -> Assistant:
        """The cell to append."""
        return Assistant(
            self.text, [ToolCall(it.id, it.name, it.arguments) for it in self.calls], self.opaque
        )


def echo(value: object, **terms: Unpack[_Terms]) -> Work:
    """Seals with `value`."""
    return Work("echo", value, **terms)


def timer(*, ms: int | None = None, at: int | None = None, **terms: Unpack[_Terms]) -> Work:
    """Waits for `ms`, or until `at` in Unix milliseconds, and seals with the time when it fired."""
    return Work("timer", given(ms=ms, at=at), **terms)


def inbox(topic: str, **terms: Unpack[_Terms]) -> Work:
    """Takes the oldest message on `topic`, and seals with it as `Received`."""
    return Work("inbox", {"topic": topic}, **terms)


def child(body: object, *, topic: str | None = None, **terms: Unpack[_Terms]) -> Work:
    """Sends `body` to a new child session, and seals with its reply."""
    return Work("session", {"body": body, **given(topic=topic)}, **terms)


def ask(question: str, *, schema: object = None, **terms: Unpack[_Terms]) -> Work:
    """Puts a question to a person, and seals with an `Answer`."""
    return Work("ask", given(question=question, schema=schema), **terms)


def shell(command: str, *, cwd: str | None = None, **terms: Unpack[_Terms]) -> Work:
    """Runs a command, and seals with a `ShellOutput` whatever its exit code."""
    return Work("shell", given(command=command, cwd=cwd), **terms)


def http(
    method: str,
    url: str,
    *,
    headers: Mapping[str, str] | None = None,
    body: object = None,
    **terms: Unpack[_Terms],
) -> Work:
    """Sends a request, and seals with an `HttpResponse`. A body that is no string goes as JSON."""
    return Work("http", given(method=method, url=url, headers=headers, body=body), **terms)


def model(
    *,
    system: str | None = None,
    tools: Iterable[Tool] = (),
    cells: Iterable[Cell] | None = None,
    model: str | None = None,
    options: Mapping[str, object] | None = None,
    **terms: Unpack[_Terms],
) -> Work:
    """Calls a model on the transcript, or on `cells`, and seals with a `Completion`."""
    offered = [given(**own_fields(tool)) for tool in tools] or None
    sent = None if cells is None else list(cells)
    return Work(
        "model", given(system=system, tools=offered, cells=sent, model=model, options=options), **terms
    )
