"""Decorators that make one plan a plain method of the blocking classes, and a coroutine of the others."""

import functools
from collections.abc import Callable, Coroutine
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar, overload

from ._drivers import AsyncDriver, BlockingDriver
from ._plans import Plan
from .iterators import AsyncStream, Stream

P = ParamSpec("P")
T = TypeVar("T")


class Blocking:
    _driver: BlockingDriver


class Async:
    _driver: AsyncDriver


class Items(Generic[T]):
    """`Plan[Items[T] | None]` is a plan that emits values of the type `T`. It is only for type checkers."""


class call(Generic[P, T]):
    """A method that gives what its plan returns."""

    def __init__(self, plan: Callable[Concatenate[Any, P], Plan[T]]) -> None:
        @functools.wraps(plan)
        def blocking(owner: Blocking, /, *args: P.args, **kwargs: P.kwargs) -> Any:
            [end] = owner._driver.drive(plan(owner, *args, **kwargs))
            return end.value

        @functools.wraps(plan)
        async def awaited(owner: Async, /, *args: P.args, **kwargs: P.kwargs) -> Any:
            [end] = [emit async for emit in owner._driver.drive(plan(owner, *args, **kwargs))]
            return end.value

        self._blocking, self._awaited = blocking, awaited

    @overload
    def __get__(self, owner: Blocking, kind: type) -> Callable[P, T]: ...
    @overload
    def __get__(self, owner: Async, kind: type) -> Callable[P, Coroutine[Any, Any, T]]: ...
    def __get__(self, owner: object, kind: type) -> Any:
        method: Any = self._awaited if issubclass(kind, Async) else self._blocking
        return method.__get__(owner, kind)


class iterate(Generic[P, T]):
    """A method that gives an iterator over what its plan emits."""

    def __init__(self, plan: Callable[Concatenate[Any, P], Plan[Items[T] | None]]) -> None:
        @functools.wraps(plan)
        def method(owner: Blocking | Async, /, *args: P.args, **kwargs: P.kwargs) -> Any:
            if isinstance(owner, Async):
                return AsyncStream(owner._driver.drive(plan(owner, *args, **kwargs)))
            return Stream(owner._driver.drive(plan(owner, *args, **kwargs)))

        self._method: Any = method

    @overload
    def __get__(self, owner: Blocking, kind: type) -> Callable[P, Stream[T]]: ...
    @overload
    def __get__(self, owner: Async, kind: type) -> Callable[P, AsyncStream[T]]: ...
    def __get__(self, owner: object, kind: type) -> Any:
        return self._method.__get__(owner, kind)
