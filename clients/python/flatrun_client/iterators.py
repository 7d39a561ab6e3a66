"""What a stream or a paged list is read through."""

from collections.abc import AsyncGenerator, Generator
from typing import Any, Generic, TypeVar, cast

from typing_extensions import Self

from ._plans import Emit

T_co = TypeVar("T_co", covariant=True)


class Stream(Generic[T_co]):
    """An iterator that connects at its first item. `with` connects at once, and closes it afterwards."""

    last_event_id: str | None = None
    """Where a stream of events has come to. Pass it as `after` to go on from there in another process."""

    def __init__(self, emits: Generator[Emit, None, None]) -> None:
        self._emits = emits
        self._ahead: Any = None

    def _advance(self) -> Any:
        emit = next(self._emits)
        self.last_event_id = emit.event_id or self.last_event_id
        return emit.value

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> T_co:
        value, self._ahead = self._ahead, None
        while value is None:
            value = self._advance()
        return cast(T_co, value)

    def __enter__(self) -> Self:
        if self._ahead is None:
            self._ahead = self._advance()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._ahead = None
        self._emits.close()


class AsyncStream(Generic[T_co]):
    """As `Stream`, for `async for` and `async with`."""

    last_event_id: str | None = None

    def __init__(self, emits: AsyncGenerator[Emit, None]) -> None:
        self._emits = emits
        self._ahead: Any = None

    async def _advance(self) -> Any:
        emit = await anext(self._emits)
        self.last_event_id = emit.event_id or self.last_event_id
        return emit.value

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> T_co:
        value, self._ahead = self._ahead, None
        while value is None:
            value = await self._advance()
        return cast(T_co, value)

    async def __aenter__(self) -> Self:
        if self._ahead is None:
            self._ahead = await self._advance()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        self._ahead = None
        await self._emits.aclose()
