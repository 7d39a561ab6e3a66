"""Work for the host's own executors, and the types of their results."""

import binascii
import builtins
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypedDict, Unpack

from ._cells import Assistant, Attachment, Cell, ToolCall
from ._context import Context
from ._copying import is_built_in
from ._events import M
from ._frozen import stores_directly
from ._json import given, own_fields
from ._keeping import dumps_echoed
from ._numbers import Duration, Time, duration_ms, time_ms
from ._outcomes import Answer
from ._work import A, Retry, Work, race

__all__ = [
    "Answer",
    "Call",
    "ChildProgram",
    "Completion",
    "HttpAttachment",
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
    "race",
    "shell",
    "timer",
]


class _Terms(TypedDict, total=False):
    call_id: str | None
    timeout_ms: Duration | None
    retries: int
    retry: Retry | None
    queue: str | None
    key: str | float | None
    priority: int | None


@stores_directly
@dataclass(frozen=True)
class Received(Generic[M]):
    """The message that `inbox` took."""

    body: M
    topic: str
    id: str
    sender: str
    attachments: Sequence[Attachment] = ()


@dataclass(frozen=True)
class ChildProgram:
    """What a child session runs in place of the config's mappers. Its parent needs the grant `program`."""

    source: str
    """TypeScript, in one file."""
    allow: Sequence[str] = ()
    """Its grants."""

    def __post_init__(self) -> None:
        # Taken letter by letter, "billing_*" would hold the pattern "*".
        if isinstance(self.allow, str):
            raise TypeError("`allow` takes a list of names, not one string")


@stores_directly
@dataclass(frozen=True)
class ShellOutput:
    """How a command ended. `exit` is 128 + n after signal n."""

    exit: int
    stdout: str
    stderr: str


@dataclass(frozen=True)
class HttpAttachment(Attachment):
    """The body of a response, in the store."""

    bytes: int
    """How many there are."""


@stores_directly
@dataclass(frozen=True)
class HttpResponse:
    status: int
    headers: dict[str, str]
    body: str
    """It is empty if the response is not text."""
    truncated: bool = False
    attachment: HttpAttachment | None = None
    """The whole response, whenever `body` is not."""

    def bytes(self, cx: Context) -> builtins.bytes:
        """The whole body: the bytes of `attachment` if there is one, and otherwise `body` in UTF-8."""
        return cx.bytes(self.attachment) if self.attachment else self.body.encode()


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


@stores_directly
@dataclass(frozen=True)
class Usage:
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    cache_write_tokens: int = 0


@stores_directly
@dataclass(frozen=True)
class Completion:
    """A model's reply. `finish` is `stop`, `tool-calls`, `length`, `refusal`, or the provider's own word."""

    finish: str
    text: str = ""
    calls: Sequence[Call] = ()
    opaque: Any = None
    usage: Usage = Usage()
    refusal: str | None = None
    """The provider's explanation of a refusal, if it gave one."""
    output: Any = None
    """The reply as a value, if it fits the call's `output_schema`."""
    invalid_output: str | None = None
    """Why the reply does not fit that schema. An answer with tool calls has neither this nor `output`."""
    model: str | None = None
    """The server's name for the configured model that answered."""
    cost_usd: float | None = None
    """What it cost in US dollars, if the model has a price."""

    def cell(self) -> Assistant:
        """The cell to append."""
        return Assistant(
            self.text, [ToolCall(it.id, it.name, it.arguments) for it in self.calls], self.opaque
        )


def echo(value: A, **terms: Unpack[_Terms]) -> Work[A]:
    """Seals with `value`."""
    if not is_built_in(value):
        # For its checks alone: an object that would come back changed is a fault here.
        dumps_echoed(value)
    return Work("echo", value, **terms)


def timer(
    *,
    ms: Duration | None = None,
    at: Time | None = None,
    cron: str | None = None,
    zone: str | None = None,
    **terms: Unpack[_Terms],
) -> Work[int]:
    """Waits for `ms`, until `at`, or until the next time that `cron` names in `zone`, by default UTC.

    It fires once, and seals with the time when it fired, in Unix milliseconds.
    """
    if (ms is None) + (at is None) + (cron is None) != 2:
        raise TypeError("a timer takes one of `ms`, `at` and `cron`")
    if cron is not None:
        if not isinstance(cron, str):
            raise TypeError(f"`cron` must be a string, not {cron!r:.60}")
        if not isinstance(zone, str | None):
            raise TypeError(f'`zone` must be a name such as "Europe/Berlin", not {zone!r:.60}')
        return Work("timer", given(cron=cron, zone=zone), **terms)
    if zone is not None:
        raise TypeError("`zone` goes only with `cron`")
    when = {"ms": duration_ms(ms, "ms")} if at is None else {"at": time_ms(at, "at")}
    return Work("timer", when, **terms)


def inbox(topic: str, **terms: Unpack[_Terms]) -> Work[Received]:
    """Takes the oldest message on `topic`, and seals with it as `Received`."""
    return Work("inbox", {"topic": topic}, **terms)


def child(
    body: object, *, topic: str | None = None, program: ChildProgram | None = None, **terms: Unpack[_Terms]
) -> Work:
    """Sends `body` to a new child session, and seals with its reply."""
    if not isinstance(program, ChildProgram | None):
        raise TypeError(f"`program` must be a ChildProgram, not {program!r:.60}")
    carried = program and given(source=program.source, allow=list(program.allow) or None)
    return Work("session", {"body": body, **given(topic=topic, program=carried)}, **terms)


def ask(question: str, *, schema: object = None, **terms: Unpack[_Terms]) -> Work[Answer]:
    """Puts a question to a person, and seals with an `Answer`."""
    return Work("ask", given(question=question, schema=schema), **terms)


def shell(command: str, *, cwd: str | None = None, **terms: Unpack[_Terms]) -> Work[ShellOutput]:
    """Runs a command, and seals with a `ShellOutput` whatever its exit code."""
    return Work("shell", given(command=command, cwd=cwd), **terms)


def http(
    method: str,
    url: str,
    *,
    headers: Mapping[str, str] | None = None,
    body: object = None,
    attachment: Attachment | None = None,
    body_of: HttpResponse | None = None,
    **terms: Unpack[_Terms],
) -> Work[HttpResponse]:
    """Sends a request, and seals with an `HttpResponse`. It takes at most one of these:

    - `body`: a string or bytes go as they are, and anything else as JSON.
    - `attachment`: one of the session's own. Its bytes do not pass through the program.
    - `body_of`: the whole body of a response, text or not, with its type unless a header gives another.
    """
    if len(given(body=body, attachment=attachment, body_of=body_of)) > 1:
        raise TypeError("a request takes at most one of `body`, `attachment` and `body_of`")
    if body_of and body_of.attachment:
        attachment = body_of.attachment
    elif body_of:
        body, headers = body_of.body, _with_type_of(body_of, headers)
    if attachment:
        content = given(attachment=Attachment(attachment.media_type, attachment.digest))
    elif isinstance(body, bytes | bytearray | memoryview):
        content = given(body_base64=binascii.b2a_base64(bytes(body), newline=False).decode())
    else:
        content = given(body=body)
    return Work("http", given(method=method, url=url, headers=headers, **content), **terms)


def _with_type_of(response: HttpResponse, headers: Mapping[str, str] | None) -> Mapping[str, str] | None:
    content_type = response.headers.get("content-type")
    if content_type is None or any(name.lower() == "content-type" for name in headers or ()):
        return headers
    # Whatever its charset was, the text is now UTF-8.
    return {**(headers or {}), "content-type": f"{content_type.split(';')[0].strip()}; charset=utf-8"}


def model(
    *,
    system: str | None = None,
    tools: Iterable[Tool] = (),
    allow: Iterable[str] | None = None,
    cells: Iterable[Cell] | None = None,
    model: str | None = None,
    options: Mapping[str, object] | None = None,
    output_schema: object = None,
    workspace: str | None = None,
    **terms: Unpack[_Terms],
) -> Work[Completion]:
    """Calls a model on the transcript, or on `cells`, and seals with a `Completion`.

    `allow` narrows the tools that the program is allowed to those that match a pattern, such as `billing_*`.
    """
    # Taken letter by letter, "billing_*" would hold the pattern "*".
    if isinstance(allow, str):
        raise TypeError("`allow` takes a list of patterns, not one string")
    patterns = None if allow is None else list(allow)
    offered = [given(**own_fields(tool)) for tool in tools] or None
    sent = None if cells is None else list(cells)
    call = given(system=system, tools=offered, allow=patterns, cells=sent, model=model, options=options)
    return Work("model", call | given(output_schema=output_schema, workspace=workspace), **terms)
