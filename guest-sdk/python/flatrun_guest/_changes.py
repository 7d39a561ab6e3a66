"""Where a value comes back from JSON as something else, though it fits the type that it is read by."""

from collections import deque
from collections.abc import Iterable, Mapping
from collections.abc import Set as AbstractSet
from datetime import datetime
from enum import Enum
from functools import cached_property
from typing import Any

from ._copying import is_built_in
from ._encode import Shaped, at, own_fields
from ._types import field_names, has_own_new, is_model

Pairs = Iterable[tuple[str, Any, Any]]


def prepare_to_compare(kind: type) -> None:
    """An abstract class searches all of its subclasses the first time that it is asked about a class."""
    issubclass(kind, (Mapping, AbstractSet))


def first_change(given: Any, back: Any, path: str = "") -> str | None:
    """A subclass is read as its base, for one, and a union's member as an earlier one that fits."""
    # `==` alone would pass a subclass, such as a defaultdict that comes back as a dict.
    if isinstance(given, Shaped) or (is_built_in(given) and given == back):
        return None
    # An empty tuple is the usual default of a `Sequence`, which is read as a list.
    if type(given) is tuple and not given and back == []:
        return None
    kind: type = type(given)
    are_sets = (
        isinstance(given, AbstractSet) and kind.__module__ == "builtins" and isinstance(back, AbstractSet)
    )
    if kind is not type(back) and not are_sets:
        return f"the {kind.__name__}{at(path)} would come back as {type(back).__name__}"
    pairs: Pairs
    if has_own_new(kind) and (lost := _lost(_attributes(given), _attributes(back), kind, path)):
        return lost
    if isinstance(given, Mapping | AbstractSet):
        keys = {key: key for key in back}
        for key in given:
            if key not in keys or first_change(key, keys[key]):
                noun = "key" if isinstance(given, Mapping) else "member"
                return f"the {noun} {key!r:.60}{at(path)} would not come back"
        entries = given.items() if isinstance(given, Mapping) else ()
        pairs = ((f".{key}", inner, back[key]) for key, inner in entries)
    elif isinstance(given, list | tuple | deque) and len(given) == len(back):
        pairs = ((f"[{index}]", *pair) for index, pair in enumerate(zip(given, back, strict=True)))
    elif field_names(kind) is not None or is_model(kind):
        had, has = _attributes(given), _attributes(back)
        if lost := _lost(had, has, kind, path):
            return lost
        pairs = ((f".{name}", inner, has[name]) for name, inner in had.items())
    elif _is_same(given, back):
        return None
    else:
        return f"{given!r:.60}{at(path)} would come back as {back!r:.60}"
    return next(filter(None, (first_change(inner, read, path + step) for step, inner, read in pairs)), None)


def _lost(had: dict[str, Any], has: dict[str, Any], kind: type, path: str) -> str | None:
    for name in had:
        if name not in has:
            return f"`{name}` is not a field of the {kind.__name__}{at(path)}, and would not come back"
    return None


def _attributes(record: Any) -> dict[str, Any]:
    kind = type(record)
    if is_model(kind):
        found = {name: getattr(record, name) for name in kind.__private_attributes__ if hasattr(record, name)}
    else:
        found = own_fields(record)
    for name, value in getattr(record, "__dict__", {}).items():
        is_own = name not in found and not name.startswith("__")
        if is_own and not isinstance(getattr(kind, name, None), cached_property):
            found[name] = value
    return found


def _is_same(given: Any, back: Any) -> bool:
    if isinstance(given, datetime):
        # In the hour that the clocks repeat, a time equals none with another `tzinfo`.
        return bool(given.isoformat() == back.isoformat())
    # What a constructor makes afresh, such as a lock, has no value to compare.
    kind: Any = type(given)
    return bool(given == back) or (kind.__eq__ is object.__eq__ and not isinstance(given, Enum))
