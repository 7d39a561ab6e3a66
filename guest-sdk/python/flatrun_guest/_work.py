"""Requests that the host carries out while no program runs."""

from collections.abc import Collection, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, Generic, Literal, TypeVar, overload

from ._copying import copied
from ._frozen import stores_directly
from ._json import Variant, given
from ._native import set_fields
from ._numbers import Duration, count, duration_ms, finite, whole

R_co = TypeVar("R_co", covariant=True, default=Any)
A = TypeVar("A")
B = TypeVar("B")
C = TypeVar("C")
D = TypeVar("D")

_TOP_PRIORITY = 100


@dataclass(frozen=True, kw_only=True)
class Retry:
    """When the host tries work again. The waits are durable, have jitter, and honour `Retry-After`.

    What is None has the host's default.
    """

    attempts: int | None = None
    """The most attempts to make, the first included."""
    initial_ms: Duration | None = None
    """The wait before the second attempt."""
    max_ms: Duration | None = None
    """The waits grow to this, and no further."""
    factor: float | None = None
    """Each wait is this many times as long as the one before."""
    statuses: Collection[int] | None = None
    """Those of an `http` response that is tried again."""
    exits: Collection[int] | None = None
    """The exit codes of a `shell` command that is tried again."""

    def _for_host(self) -> dict[str, object]:
        return given(
            attempts=None if self.attempts is None else count(self.attempts, "attempts"),
            initial_ms=None if self.initial_ms is None else duration_ms(self.initial_ms, "initial_ms"),
            max_ms=None if self.max_ms is None else duration_ms(self.max_ms, "max_ms"),
            factor=None if self.factor is None else finite(self.factor, "factor"),
            statuses=None if self.statuses is None else [count(it, "statuses", 16) for it in self.statuses],
            exits=None if self.exits is None else [count(it, "exits", 16) for it in self.exits],
        )


@dataclass(frozen=True, init=False)
class Work(Generic[R_co]):
    """A durable request to one executor, with its result's type. `flatrun_guest.executor` has the host's."""

    executor: str
    input: Any
    """A copy of what was given, as it was then."""
    _: KW_ONLY
    call_id: str | None = None
    """The tool call that this answers. The host appends the seal as its result."""
    timeout_ms: int | None = None
    retries: int = 0
    extra: Any = None
    """An object of further options. What is given as `retry`, `queue`, `key` and `priority` is kept here."""

    def __init__(
        self,
        executor: str,
        input: Any,
        *,
        call_id: str | None = None,
        timeout_ms: Duration | None = None,
        retries: int = 0,
        retry: Retry | None = None,
        queue: str | None = None,
        key: str | float | None = None,
        priority: int | None = None,
        extra: Mapping[str, object] | None = None,
    ) -> None:
        if retry is not None:
            if not isinstance(retry, Retry):
                raise TypeError(f"`retry` must be a Retry, not {retry!r:.60}")
            extra = {**(extra or {}), "retry": retry._for_host()}
        if queue is not None or key is not None or priority is not None:
            extra = {**(extra or {}), **_place(queue, key, priority)}
            if extra.get("queue") is None:
                raise TypeError("`key` and `priority` need a `queue`")
        # The fields hold plain JSON data, so that work can be kept in KV or a continuation.
        set_fields(
            self,
            ("executor", "input", "call_id", "timeout_ms", "retries", "extra"),
            executor,
            copied(input),
            call_id,
            None if timeout_ms is None else duration_ms(timeout_ms, "timeout_ms"),
            count(retries, "retries"),
            None if extra is None else copied(extra),
        )


def _place(queue: object, key: object, priority: object) -> dict[str, object]:
    if not isinstance(queue, str | None):
        raise TypeError(f"`queue` must be a string, not {queue!r:.60}")
    if isinstance(key, bool) or not isinstance(key, str | int | float | None):
        raise TypeError(f"`key` must be a string or a number, not {key!r:.60}")
    # The host goes by a number's text, and 7.0 must be the same key as 7.
    if isinstance(key, float) and finite(key, "key").is_integer():
        key = int(key)
    if priority is not None:
        priority = whole(priority, "priority", -_TOP_PRIORITY, _TOP_PRIORITY)
    return given(queue=queue, key=key, priority=priority)


@stores_directly
@dataclass(frozen=True)
class First(Variant, tag="first", bare="count"):
    """Joins once, when this many items are ok or no longer can be. The rest are cancelled."""

    count: int = 1


Join = Literal["all", "each"] | First


@stores_directly
@dataclass(frozen=True)
class Race(Generic[R_co]):
    """Work that joins on the first item to end ok."""

    items: tuple[Work[R_co], ...]


@overload
def race(a: Work[A], b: Work[B], /) -> Race[A | B]: ...
@overload
def race(a: Work[A], b: Work[B], c: Work[C], /) -> Race[A | B | C]: ...
@overload
def race(a: Work[A], b: Work[B], c: Work[C], d: Work[D], /) -> Race[A | B | C | D]: ...
@overload
def race(a: Work[A], b: Work[A], c: Work[A], d: Work[A], e: Work[A], /, *more: Work[A]) -> Race[A]: ...
def race(*items: Work) -> Race:
    """The step takes the winner's result, and `cx.index` is its place. The rest are cancelled."""
    return Race(items)
