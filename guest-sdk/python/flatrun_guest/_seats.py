"""An author's functions, in the seats that they were written for."""

import inspect
from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar, get_args, get_type_hints

from ._context import Context
from ._events import Event, Fold, Joined, Message, Settled
from ._json import Misfit, read
from ._outcomes import Proposal
from ._types import choices, class_of, prepare

Function = Callable[..., Any]
Mapper = TypeVar("Mapper", bound=Callable[[Context, Any], None])
Reducer = TypeVar("Reducer", bound=Callable[[Context, Any, list[Proposal]], None])

_functions: dict[str, Function] = {}


def mapper(run: Mapper) -> Mapper:
    """Exports `run(cx, event)` as a mapper. Bodies and continuations are read by `event`'s annotation."""
    _take("mapper", run)
    return run


def reducer(run: Reducer) -> Reducer:
    """Exports `run(cx, event, proposals)` as a reducer. Its event may be any mapper's."""
    _take("reducer", run)
    return run


def strategy(compact: Mapper) -> Mapper:
    """Exports `compact(cx, fold)` as a compact strategy."""
    _take("compact strategy", compact)
    return compact


def refuse_suspending(function: Function) -> None:
    checks = (inspect.iscoroutinefunction, inspect.isgeneratorfunction, inspect.isasyncgenfunction)
    if any(check(function) for check in checks):
        raise TypeError(f"`{function.__name__}` must run to its end: it cannot be async or yield")


def _take(seat: str, function: Function) -> None:
    refuse_suspending(function)
    if seat in _functions:
        raise TypeError(f"`{_functions[seat].__name__}` is already this program's {seat}")
    _functions[seat] = function


class Program:
    """The exported functions. It is made after the author's module has run, so every annotation resolves."""

    def __init__(self) -> None:
        if not _functions:
            raise TypeError("src/main.py has no function under @mapper, @reducer or @strategy")
        self._seats = {seat: (function, _arguments(function)) for seat, function in _functions.items()}

    def run(self, seat: str, cx: Context, event: Event | Fold, *rest: object) -> None:
        if seat not in self._seats:
            written_as = " and a ".join(self._seats)
            raise Misfit(f"this program is a {written_as}, but the config runs it as a {seat}")
        function, arguments = self._seats[seat]
        if arguments and type(event) not in arguments:
            raise Misfit(f"`{function.__name__}` takes no {type(event).__name__}, by its annotation")
        function(cx, _typed(event, arguments.get(type(event), Any)), *rest)


def _arguments(function: Function) -> dict[type, Any]:
    """Each kind of event that the second parameter admits, with its type argument. Empty if it admits all."""
    names = list(inspect.signature(function).parameters)
    if len(names) < 2:
        raise TypeError(f"`{function.__name__}` must take the context, and then the event or fold")
    kinds = choices(get_type_hints(function).get(names[1], Any))
    if Any in kinds or object in kinds:
        return {}
    arguments: dict[type, Any] = {}
    for kind in kinds:
        [argument] = get_args(kind) or [Any]
        prepare(argument, set())
        base = class_of(kind)
        arguments[base] = arguments[base] | argument if base in arguments else argument
    return arguments


def _typed(event: Event | Fold, kind: Any) -> object:
    match event:
        case Message(body, topic):
            return replace(event, body=read(body, kind, f"the message on topic `{topic}`"))
        case Joined(after) | Settled(after) if after is not None:
            return replace(event, after=after.parse(kind))
        case Fold(joined=joined) if joined is not None:
            return replace(event, joined=replace(joined, after=joined.after.parse(kind)))
    return event
