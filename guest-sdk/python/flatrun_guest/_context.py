"""What a run can read, and the effects that it asks for."""

import builtins
import heapq
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

from . import effect
from ._cells import Attachment, Cell
from ._events import Fold
from ._frozen import stores_directly
from ._json import Source, Written, dumps, loads, read
from ._keeping import dumps_kept
from ._next import Labelled
from ._spawning import Spawning
from ._types import ANY, T

_ENTRIES_PER_PAGE = 128
_CELLS_PER_PAGE = 32
_LONGEST_READ = (1 << 32) - 1
# The name that the host gives every reducer.
_REDUCER = "reducer"


@dataclass(frozen=True)
class Cost:
    """What a session's model calls have cost, with its folds and child sessions."""

    usd: float = 0.0
    unpriced_tokens: int = 0
    """The tokens of calls that had no price, which `usd` leaves out."""


@stores_directly
@dataclass(frozen=True)
class Views:
    """Running totals that the host keeps for the session."""

    turn: int
    last_terminal: str | None
    """How the turn before ended: `done`, `aborted` or `stopped`."""
    open_work: int
    """This program's unsealed work."""
    cells: int
    context_tokens: int
    context_window: int | None
    input_tokens: int
    """Spent by this session, its folds and its child sessions."""
    output_tokens: int
    cost: Cost | None = None


class Host(Protocol):
    """The other side of the sandbox wall. Values cross it as JSON text."""

    def views(self) -> Views: ...
    def is_unscreened(self) -> bool: ...
    def get(self, key: str) -> str | None: ...
    def scan(self, prefix: str, after: str | None, limit: int) -> list[tuple[str, str]]: ...
    def cells(self, start: int, limit: int) -> list[Cell]: ...
    def blob(self, digest: str, offset: int, length: int) -> bytes | None: ...
    def push(self, change: effect.Effect) -> None: ...


@dataclass(eq=False)
class Context(Spawning):
    """One run's view of its session. Effects are applied in order, and only if the function returns."""

    session: str
    name: str
    """This program's name in the config."""
    now_ms: int
    """When the event was admitted. `time` and `datetime` give the same for the whole run."""
    seed: int
    """What `random` follows from. For tokens use `secrets`, which does not."""
    _settings: object
    _host: Host

    def __post_init__(self) -> None:
        self._writes: dict[str, str | None] = {}
        self._on_behalf = False
        self._index: int | None = None
        self._remaining: int | None = None
        self._fold: Fold | None = None

    @cached_property
    def views(self) -> Views:
        """The session's running totals."""
        return self._host.views()

    @property
    def cost(self) -> Cost | None:
        """The session's cost so far, once some model call has had a price."""
        return self.views.cost

    @property
    def is_unscreened(self) -> bool:
        """Whether this is a reducer that is given no tool results or drafts, for want of `screen = true`."""
        return self._host.is_unscreened()

    @property
    def index(self) -> int:
        """In a step that takes one result: the place of that work in its batch."""
        return _present(self._index, "`cx.index` is only for a step that takes one result of work")

    @property
    def remaining(self) -> int:
        """In a step: how many of the batch's items are still open."""
        return _present(self._remaining, "`cx.remaining` is only for a step that follows work")

    @property
    def fold(self) -> Fold:
        """In a strategy's step: the fold that it serves."""
        return _present(self._fold, "`cx.fold` is only for a strategy")

    def settings(self, kind: type[T] = ANY) -> T:
        """This program's `settings` table from the config."""
        return read(loads(dumps(self._settings)), kind, "the program's settings")

    def get(self, key: str, kind: type[T] = ANY) -> T | None:
        """The value under `key` in this program's KV, with this run's own writes."""
        text = self._writes[key] if key in self._writes else self._host.get(key)
        return None if text is None else _entry(key, text, kind)

    def scan(
        self, prefix: str = "", kind: type[T] = ANY, *, after: str | None = None
    ) -> Iterator[tuple[str, T]]:
        """The entries under `prefix` that sort after `after`, in key order, fetched as they are needed."""
        writes = dict(self._writes)
        stored = (entry for entry in self._stored(prefix, after) if entry[0] not in writes)
        written = sorted(
            (key, text)
            for key, text in writes.items()
            if text is not None and key.startswith(prefix) and (after is None or key > after)
        )
        return ((key, _entry(key, text, kind)) for key, text in heapq.merge(stored, written))

    def cells(self, start: int = 0, end: int | None = None) -> Iterator[Cell]:
        """The transcript as it was stored when the run began, folded cells included."""
        end = self.views.cells if end is None else end
        while start < end and (page := self._host.cells(start, min(end - start, _CELLS_PER_PAGE))):
            start += len(page)
            yield from page

    def blob(self, digest: str, offset: int, length: int) -> builtins.bytes | None:
        """Up to `length` bytes of one of the session's attachments, or None if it has no such one."""
        return self._host.blob(digest, offset, length)

    def bytes(self, attachment: Attachment) -> builtins.bytes:
        """All the bytes of one of the session's attachments."""
        found = self.blob(attachment.digest, 0, _LONGEST_READ)
        if found is None:
            raise LookupError(f"this session has no attachment with the digest `{attachment.digest}`")
        return found

    def reply(self, value: object) -> None:
        """Sets the turn's result."""
        self._push(effect.Reply(value))

    def set(self, key: str, value: object) -> None:
        """Writes to this program's KV."""
        text = dumps_kept(value)
        self._push(effect.Set(key, Written(text)))
        self._writes[key] = text

    def delete(self, key: str) -> None:
        """Removes a key from this program's KV."""
        self._push(effect.Delete(key))
        self._writes[key] = None

    def cancel(self, then: Labelled | type | str) -> None:
        """Cancels this program's open batches that lead to this step, class or label. No join follows."""
        label = (
            then.label if isinstance(then, Labelled) else then.__name__ if isinstance(then, type) else then
        )
        self._push(effect.Cancel(label))

    def post(self, session: str, topic: str, body: object) -> None:
        """Sends a message to another session, exactly once. Needs `post` in `allow`."""
        self._push(effect.Post(session, topic, body))

    def emit(self, name: str, payload: object = None) -> None:
        """Sends a signal to this program, and to those that list `name` in their `signals`."""
        self._push(effect.Emit(name, payload))

    def append(self, cell: Cell) -> None:
        """Adds a cell to the transcript. Needs `model` or `transcript` in `allow`."""
        self._push(effect.Append(cell))

    def need_context(self, *, keep_turns: int | None = None, focus: str | None = None) -> None:
        """Asks for a fold at the next safe boundary."""
        self._push(effect.NeedContext(keep_turns, focus))

    def card(self, text: str) -> None:
        """Strategies only: the text that replaces the fold's cells."""
        self._push(effect.Card(text))

    def accept(self, index: int) -> None:
        """Reducers only: disposes this run's proposal at `index` as it stands."""
        self._host.push(effect.Accept(index))

    def on_behalf_of(self, program: str, effects: Iterable[effect.Effect]) -> None:
        """Reducers only: applies `effects` as that program's, under its grants."""
        changes = [effect.OnBehalfOf(program), *effects]
        self._on_behalf = True
        for change in changes:
            self._host.push(change)

    def _push(self, change: effect.Effect) -> None:
        if self._on_behalf:
            self._on_behalf = False
            self._host.push(effect.OnBehalfOf(_REDUCER))
        self._host.push(change)

    def _stored(self, prefix: str, after: str | None) -> Iterator[tuple[str, str]]:
        while page := self._host.scan(prefix, after, _ENTRIES_PER_PAGE):
            after = page[-1][0]
            yield from page


def _present(value: T | None, otherwise: str) -> T:
    if value is None:
        raise LookupError(otherwise)
    return value


def _entry(key: str, text: str, kind: type[T]) -> T:
    data: Any = loads(text)
    return read(data, kind, f"the value under the key `{key}`", Source.KEPT)
