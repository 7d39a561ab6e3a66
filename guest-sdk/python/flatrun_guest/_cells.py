"""The transcript's entries, and the estimator that sizes them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ._json import Variant, dumps, expected, given

_BYTES_PER_TOKEN = 4
_TOKENS_PER_CELL = 4
_TOKENS_PER_IMAGE = 1000


@dataclass(frozen=True)
class Attachment:
    """Bytes that the store holds. `Context.bytes` reads them."""

    media_type: str
    digest: str


@dataclass(frozen=True)
class ToolCall:
    """The model's request to use a tool."""

    id: str
    name: str
    arguments: Any


class _Cell(Variant):
    text: str

    def __str__(self) -> str:
        """The text, with a line for each call and attachment."""
        calls = [f"[call {it.id}: {it.name} {dumps(it.arguments)}]" for it in getattr(self, "calls", ())]
        files = [f"[attachment {it.media_type} {it.digest}]" for it in getattr(self, "attachments", ())]
        return "\n".join(filter(None, [self.text, *calls, *files]))

    @property
    def tokens(self) -> int:
        """The cell's size in a model's context, by the host's estimator."""
        if isinstance(self, Notice):
            return 0
        texts = [self.text]
        if isinstance(self, Assistant):
            texts += [call.name + dumps(call.arguments) for call in self.calls]
            texts += [] if self.opaque is None else [dumps(self.opaque)]
        size = sum(len(text.encode(errors="surrogatepass")) for text in texts)
        images = sum(it.media_type.startswith("image/") for it in getattr(self, "attachments", ()))
        return -(-size // _BYTES_PER_TOKEN) + _TOKENS_PER_CELL + images * _TOKENS_PER_IMAGE


@dataclass(frozen=True)
class User(_Cell, tag="user"):
    """What a person said."""

    text: str
    attachments: Sequence[Attachment] = ()

    def _to_json(self) -> object:
        return {self._tag: given(text=self.text, attachments=self.attachments or None)}


@dataclass(frozen=True)
class Assistant(_Cell, tag="assistant"):
    """What the model said. `opaque` is what the provider wants back unchanged."""

    text: str
    calls: Sequence[ToolCall] = ()
    opaque: Any = None

    def _to_json(self) -> object:
        return {self._tag: given(text=self.text, calls=self.calls or None, opaque=self.opaque)}


@dataclass(frozen=True)
class ToolResult(_Cell, tag="tool-result"):
    """The answer to a tool call. Where the host capped the text, an attachment holds the whole."""

    call_id: str
    text: str
    attachments: Sequence[Attachment] = ()
    failed: bool = False

    def _to_json(self) -> object:
        content = given(text=self.text, attachments=self.attachments or None)
        return {self._tag: {"call_id": self.call_id, "content": content, "failed": self.failed}}

    @classmethod
    def _from_json(cls, data: Any) -> object:
        match super()._from_json(data):
            case {"content": dict(content), **rest}:
                return {**rest, **content}
        raise expected("a tool's result", data)


@dataclass(frozen=True)
class Card(_Cell, tag="card", bare="text"):
    """What a fold left in place of older cells."""

    text: str


@dataclass(frozen=True)
class Notice(_Cell, tag="notice", bare="text"):
    """For people; never sent to a model."""

    text: str


Cell = User | Assistant | ToolResult | Card | Notice
