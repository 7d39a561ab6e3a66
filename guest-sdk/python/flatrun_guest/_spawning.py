"""`Context.spawn`, whose overloads match each kind of batch with the steps that can take its results."""

from collections.abc import Callable, Iterable
from typing import Any, Literal, Never, TypedDict, Unpack, overload

from . import effect
from ._next import Dataclass, Next, NextAll, continuation_of
from ._work import A, B, C, D, First, Join, Race, Work

# No step is one. mypy infers an argument that may be a function last, so it takes the result's type from the
# work alone. Its error then names the type that the step should take, and is not "Cannot infer value of A".
_Deferred = Callable[[A], Never]


class _Terms(TypedDict, total=False):
    limit: int | None
    background: bool


class Spawning:
    def _push(self, change: effect.Effect) -> None:
        raise NotImplementedError

    @overload
    def spawn(
        self, work: Work[A] | Race[A], *, then: Next[A] | _Deferred[A], **terms: Unpack[_Terms]
    ) -> None: ...
    @overload
    def spawn(
        self,
        work: Iterable[Work[A]],
        *,
        then: Next[A] | _Deferred[A],
        join: Literal["each"] | First,
        **terms: Unpack[_Terms],
    ) -> None: ...
    @overload
    def spawn(
        self,
        work: tuple[Work[A], Work[B]],
        *,
        then: NextAll[tuple[A, B]] | _Deferred[tuple[A, B]],
        **terms: Unpack[_Terms],
    ) -> None: ...
    @overload
    def spawn(
        self,
        work: tuple[Work[A], Work[B], Work[C]],
        *,
        then: NextAll[tuple[A, B, C]] | _Deferred[tuple[A, B, C]],
        **terms: Unpack[_Terms],
    ) -> None: ...
    @overload
    def spawn(
        self,
        work: tuple[Work[A], Work[B], Work[C], Work[D]],
        *,
        then: NextAll[tuple[A, B, C, D]] | _Deferred[tuple[A, B, C, D]],
        **terms: Unpack[_Terms],
    ) -> None: ...
    @overload
    def spawn(
        self,
        work: Iterable[Work[A]],
        *,
        then: NextAll[list[A]] | _Deferred[list[A]],
        join: Literal["all"] | First = "all",
        **terms: Unpack[_Terms],
    ) -> None: ...
    @overload
    def spawn(
        self,
        work: Work | Race | Iterable[Work],
        *,
        then: Dataclass | None = None,
        join: Join = "all",
        **terms: Unpack[_Terms],
    ) -> None: ...

    def spawn(
        self,
        work: Any,
        *,
        then: object = None,
        join: Join = "all",
        limit: int | None = None,
        background: bool = False,
    ) -> None:
        """Starts work. `then` is the step that runs at the join, called with its captured values.

        `limit` caps how many items run at once. With `background`, the turn may end meanwhile.
        """
        if isinstance(work, Work):
            items, after = [work], continuation_of(then)
        elif isinstance(work, Race):
            if join != "all":
                raise TypeError("a race takes no `join`")
            items, join, after = list(work.items), First(1), continuation_of(then)
        else:
            items, after = list(work), continuation_of(then, join)
        self._push(effect.Spawn(items, join, after, limit, background))
