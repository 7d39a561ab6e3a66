"""Writes values that will be read back through their constructors, and refuses those that would change."""

import dataclasses
from collections import deque
from collections.abc import Callable
from datetime import datetime
from enum import Enum
from functools import cache
from json import loads
from typing import Any, get_args

from ._decode import Source, decoder
from ._encode import Shaped, at, dumps_to_keep, is_usual, plain_to_keep, writer
from ._misfit import Ambiguous, Mismatch
from ._native import is_plain
from ._text_forms import text_form
from ._types import (
    choices,
    class_of,
    field_names,
    fields,
    has_own_new,
    is_model,
    is_named_tuple,
    is_record,
    runs_own_code,
)
from ._unions import alike

_ADVICE = "Convert values before they reach the constructor, or store plain data"
# Each gives a subclass's value as the base type, whatever the subclass overrides.
_EXACT: list[tuple[type, Callable[[Any], object]]] = [
    (str, str.__str__),
    (int, int.__int__),
    (float, float.__float__),
]


def prepare_to_keep(kind: type) -> None:
    """Fills the caches that writing a value of this class reads."""
    _unchecked_fields(kind)
    text_form(kind)
    field_names(kind)
    is_usual(kind)


@cache
def may_change(kind: type) -> bool:
    """Only such a class is read back as it is stored, since that takes several times the fuel."""
    if not is_record(kind) or issubclass(kind, Shaped):
        return False
    try:
        decoder(kind, Source.KEPT)
    except Exception:
        # Its annotations cannot be read, so it only ever comes back as plain data.
        return False
    return runs_own_code(kind) or any(_has_alike(field.kind, []) for field in fields(kind))


@cache
def _unchecked_fields(kind: type) -> tuple[str, ...] | None:
    """Those of a dataclass that is written as its fields and needs no check, as most are."""
    names = None if may_change(kind) else field_names(kind)
    return None if issubclass(kind, (Shaped, Enum, deque, datetime)) else names


def _has_alike(kind: Any, seen: list[Any]) -> bool:
    """A dataclass or a model within it is left to its own check."""
    if kind in seen:
        return False
    seen.append(kind)
    kinds = choices(kind)
    inner: list[Any] = []
    for it in kinds:
        if not dataclasses.is_dataclass(class_of(it)) and not is_model(it):
            inner += (
                [field.kind for field in fields(it)] if is_record(it) or is_named_tuple(it) else get_args(it)
            )
    return bool(alike(kinds)) or any(_has_alike(it, seen) for it in inner)


def _check(value: object, source: Source) -> None:
    kind: type = type(value)
    try:
        text = dumps_to_keep(value)
    except (TypeError, ValueError):
        # The writer comes to the same error, and knows its whole path.
        return
    try:
        back = dumps_to_keep(decoder(kind, source)(loads(text)))
    except Ambiguous as why:
        raise ValueError(str(why)) from None
    except Exception as why:
        # A field may hold what its annotation does not admit. That matters only to one who reads it by that.
        if isinstance(why, Mismatch) and not is_model(kind):
            return
        raise ValueError(f"its constructor would refuse it when it is read ({why}). {_ADVICE}") from None
    if back != text and (change := _difference(loads(text), loads(back))):
        raise ValueError(f"it is built again when it is read, and {change}. {_ADVICE}")


def _converted(value: Any, source: Source) -> tuple[type, str, str] | None:
    """The first number, string or named tuple that its own `__new__` would change: class, path and how."""
    kind: type = type(value)
    if value is None or is_plain(value):
        return None
    if (
        has_own_new(kind)
        and not _is_same_when_built_again(value)
        and (change := _change_by_new(value, source))
    ):
        return kind, "", change
    if isinstance(value, (list, tuple)):
        for index, item in enumerate(value):
            if found := _converted(item, source):
                return found[0], f"[{index}]{found[1]}", found[2]
    elif isinstance(value, dict):
        for key, inner in value.items():
            if found := _converted(key, source) or _converted(inner, source):
                return found[0], f".{key}{found[1]}", found[2]
    # A model is left to its own check.
    elif not isinstance(value, (str, int, float)) and not text_form(kind) and not is_model(kind):
        return _converted(plain_to_keep(value), source)
    return None


def _is_same_when_built_again(value: Any) -> bool:
    """Settles a number or a string for a small part of the fuel that writing and reading it takes."""
    kind: Any = type(value)
    for base, exact in _EXACT:
        if isinstance(value, base):
            try:
                return bool(exact(kind(exact(value))) == exact(value))
            except Exception:
                break
    return False


def _change_by_new(value: object, source: Source) -> str | None:
    text = dumps_to_keep(value)
    try:
        back = dumps_to_keep(decoder(type(value), source)(loads(text)))
    except Exception:
        # To read it as this class is an error, so it only ever comes back as plain data.
        return None
    return _difference(loads(text), loads(back))


def _difference(given: Any, back: Any) -> str | None:
    if isinstance(given, dict) and isinstance(back, dict):
        for name, inner in given.items():
            if inner != back.get(name):
                return f"`{name}` would go from {inner!r:.60} to {back.get(name)!r:.60}"
    return None if given == back else f"would go from {given!r:.60} to {back!r:.60}"


def _checking_writer(source: Source) -> Callable[[object], str]:
    def plain(value: object) -> object:
        kind: type = type(value)
        if (names := _unchecked_fields(kind)) is not None:
            return {name: getattr(value, name) for name in names}
        if may_change(kind):
            _check(value, source)
        return plain_to_keep(value)

    def check(value: object) -> None:
        if found := _converted(value, source):
            kind, path, change = found
            why = f"it is built again when it is read, and {change}. {_ADVICE}"
            raise TypeError(f"cannot write the {kind.__name__}{at(path)}: {why}")

    return writer(plain, check)


dumps_kept = _checking_writer(Source.KEPT)
dumps_echoed = _checking_writer(Source.OUTSIDE)
