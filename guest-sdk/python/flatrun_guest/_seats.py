"""An author's functions, in the seats that they were written for."""

import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeVar, get_args, get_type_hints

from ._changes import prepare_to_compare
from ._context import Context
from ._continuation import Continuation
from ._decode import Decoder, Source, decoded_classes, decoder
from ._events import Event, Fold, Joined, Message, Settled, Signal
from ._functions import Function, listed, parameters, refuse_suspending
from ._handlers import messages, signals
from ._json import Misfit, decoded
from ._keeping import prepare_to_keep
from ._outcomes import Proposal
from ._steps import steps
from ._types import choices, class_of, is_record

Mapper = TypeVar("Mapper", bound=Callable[[Context, Any], None])
Reducer = TypeVar("Reducer", bound=Callable[[Context, Any, list[Proposal]], None])

_functions: dict[str, Function] = {}


def mapper(run: Mapper) -> Mapper:
    """Exports `run(cx, event)` for what no handler or step takes. It is read by `event`'s annotation."""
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


def _take(seat: str, function: Function) -> None:
    refuse_suspending(function)
    if seat in _functions:
        raise TypeError(f"`{_functions[seat].__name__}` is already this program's {seat}")
    _functions[seat] = function


def has_functions() -> bool:
    return bool(_functions or steps or messages.by_name or signals.by_name)


def forget_functions() -> None:
    for table in (_functions, steps, messages.by_name, signals.by_name):
        table.clear()


class _Argument:
    """The type argument of an event, with all that reads a value as it."""

    def __init__(self, kind: Any) -> None:
        self._kind, self._read_body = kind, decoder(kind)
        known = choices(kind)
        # Of two with one name, the first is read.
        self._by_label: dict[object, Decoder] = {
            getattr(class_of(it), "__name__", None): decoder(it, Source.KEPT) for it in reversed(known)
        }
        self._takes_any_label = Continuation in known or Any in known

    def typed(self, event: Event | Fold) -> object:
        if isinstance(event, Joined):
            return self._joined(event)
        if isinstance(event, Message):
            body = decoded(event.body, self._read_body, f"the message on topic `{event.topic}`")
            return Message(**vars(event) | {"body": body})
        if isinstance(event, Settled) and event.after is not None:
            return replace(event, after=self._after(event.after))
        if isinstance(event, Fold) and event.joined is not None:
            return replace(event, joined=self._joined(event.joined))
        return event

    def _joined(self, joined: Joined) -> Joined[Any]:
        return Joined(self._after(joined.after), joined.seals, joined.remaining)

    def _after(self, after: Continuation) -> Any:
        if decode := self._by_label.get(after.label):
            return after._read(decode)
        return after if self._takes_any_label else after.parse(self._kind)


_ANY = _Argument(Any)


class Program:
    """The exported functions. It is made after the author's module has run, so every annotation resolves."""

    def __init__(self) -> None:
        handlers = [*messages.by_name.values(), *signals.by_name.values()]
        self._seats = list(_functions)
        if "mapper" not in _functions and (handlers or (steps and not _functions)):
            self._seats.insert(0, "mapper")
        self._single = {seat: (function, _arguments(function)) for seat, function in _functions.items()}
        for handler in handlers:
            handler.prepare()
        for step in steps.values():
            step._prepare()
        functions = [*_functions.values(), *(it.function for it in handlers)]
        _prepare_records({it.__module__ for it in functions + [step.function for step in steps.values()]})

    def parts(self) -> list[object]:
        """The objects that hold the author's functions."""
        return [*steps.values(), *messages.by_name.values(), *signals.by_name.values()]

    def run(self, seat: str, cx: Context, event: Event | Fold, *rest: object) -> None:
        if seat not in self._seats:
            written_as = " and a ".join(self._seats)
            raise Misfit(f"this program is a {written_as}, but the config runs it as a {seat}")
        cause: Event | None
        if isinstance(event, Fold):
            cx._fold, cause = event, event.joined
        else:
            cause = event
        if isinstance(cause, (Joined, Settled)):
            # A join that comes to a reducer with proposals is a mapper's, whatever its label.
            if cause.after and (step := steps.get(cause.after.label)) and not any(rest):
                return step._run(cx, cause, cause.after)
        elif seat == "mapper" and _to_handler(cx, event):
            return
        if seat not in self._single:
            return _refuse(cx, event)
        function, arguments = self._single[seat]
        if arguments and type(event) not in arguments:
            raise Misfit(f"`{function.__name__}` takes no {type(event).__name__}, by its annotation")
        function(cx, arguments.get(type(event), _ANY).typed(event), *rest)


def _to_handler(cx: Context, event: Event | Fold) -> bool:
    if isinstance(event, Message) and (handler := messages.find(event.topic)):
        handler.run(cx, event, f"the message on topic `{event.topic}`")
    elif isinstance(event, Signal) and (handler := signals.find(event.name)):
        handler.run(cx, event, f"the signal `{event.name}`")
    else:
        return False
    return True


def _refuse(cx: Context, event: Event | Fold) -> None:
    """A program hears each signal that it emits, and each settlement, whether or not it asked to."""
    match event:
        case Message(topic=topic):
            raise Misfit(
                f"no handler takes the topic `{topic}`: this program takes {listed(messages.names())}"
            )
        case Signal(name, source=source) if source != cx.name:
            raise Misfit(
                f"no handler takes the signal `{name}`: this program takes {listed(signals.names())}"
            )
        case Joined(after) | Settled(after) if after is not None:
            raise Misfit(f"no step has the label `{after.label}`: this program has {listed(list(steps))}")


def _prepare_records(modules: set[str]) -> None:
    """Builds what `cx.get`, `cx.set` and the like may need for each class, so that no run has to."""
    for module in sorted(modules & sys.modules.keys()):
        for value in list(vars(sys.modules[module]).values()):
            if isinstance(value, type) and is_record(value):
                # One whose annotations cannot be read is an error only in a run that reads it.
                with suppress(Exception):
                    decoder(value)
                    decoder(value, Source.KEPT)
    for kind in decoded_classes():
        with suppress(Exception):
            prepare_to_keep(kind)
            prepare_to_compare(kind)


def _arguments(function: Function) -> dict[type, _Argument]:
    """Each kind of event that the second parameter admits, with its type argument. Empty if it admits all."""
    name = parameters(function, "the event or fold")[0].name
    kinds = choices(get_type_hints(function).get(name, Any))
    if Any in kinds or object in kinds:
        return {}
    arguments: dict[type, Any] = {}
    for kind in kinds:
        [argument] = get_args(kind) or [Any]
        base = class_of(kind)
        arguments[base] = arguments[base] | argument if base in arguments else argument
    return {base: _Argument(argument) for base, argument in arguments.items()}
