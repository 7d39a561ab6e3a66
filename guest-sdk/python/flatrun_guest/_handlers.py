"""Handlers: the functions that take messages and signals."""

from collections.abc import Callable
from typing import Any, TypeVar, get_args, get_type_hints, overload

from ._context import Context
from ._decode import decoder
from ._events import Message, Signal
from ._functions import Function, call, parameters, place, refuse_late, refuse_suspending
from ._json import decoded
from ._types import class_of, resolve

F = TypeVar("F", bound=Callable[[Context, Any], None])


class Handler:
    def __init__(self, function: Function, event: type, member: str) -> None:
        self.function, self._event, self._member = function, event, member

    def prepare(self) -> None:
        first, *rest = parameters(self.function, f"the {self._member}")
        for it in rest:
            if it.default is it.empty and it.kind not in (it.VAR_POSITIONAL, it.VAR_KEYWORD):
                raise TypeError(f"{place(self.function)} is given no `{it.name}`")
        kind = resolve(get_type_hints(self.function).get(first.name, Any))
        self._takes_event = class_of(kind) is self._event
        self._read = decoder((get_args(kind) or [Any])[0] if self._takes_event else kind)

    def run(self, cx: Context, event: Message | Signal, what: str) -> None:
        value = decoded(getattr(event, self._member), self._read, what)
        call(
            self.function,
            cx,
            self._event(**vars(event) | {self._member: value}) if self._takes_event else value,
        )


class Handlers:
    """Those of one kind of event. The one for any name is under None."""

    def __init__(self, event: type, member: str, noun: str) -> None:
        self.by_name: dict[str | None, Handler] = {}
        self._event, self._member, self._noun = event, member, noun

    def find(self, name: str) -> Handler | None:
        return self.by_name.get(name) or self.by_name.get(None)

    def names(self) -> list[str]:
        return [name for name in self.by_name if name is not None]

    def mark(self, target: Function | str) -> Any:
        if isinstance(target, str):
            return lambda function: self._add(target, function)
        return self._add(None, target)

    def _add(self, name: str | None, function: Function) -> Function:
        refuse_late(function)
        refuse_suspending(function)
        if name in self.by_name:
            taken = f"any {self._noun}" if name is None else f"the {self._noun} `{name}`"
            raise TypeError(f"{place(self.by_name[name].function)} already takes {taken}")
        self.by_name[name] = Handler(function, self._event, self._member)
        return function


messages = Handlers(Message, "body", "topic")
signals = Handlers(Signal, "payload", "signal")


@overload
def on_message(topic: str, /) -> Callable[[F], F]: ...
@overload
def on_message(function: F, /) -> F: ...
def on_message(target: Function | str, /) -> Any:
    """Has `function(cx, body)` take the messages on one topic, or on any that has no handler of its own.

    The body is read by its annotation. With the annotation `Message[Body]`, it is given the whole message.
    """
    return messages.mark(target)


@overload
def on_signal(name: str, /) -> Callable[[F], F]: ...
@overload
def on_signal(function: F, /) -> F: ...
def on_signal(target: Function | str, /) -> Any:
    """As `on_message`, for a signal's payload or for the whole `Signal[Payload]`."""
    return signals.mark(target)
