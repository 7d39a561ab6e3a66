"""From values to JSON, in the forms that the Rust SDK's serde uses."""

import json
import math
import re
from collections import deque
from collections.abc import Callable, Mapping
from collections.abc import Set as AbstractSet
from datetime import datetime
from enum import Enum
from functools import cache
from typing import Any

from ._native import write_json
from ._text_forms import text_form, with_zone
from ._types import MODEL_ROOT, field_names, has_own_new, is_model

# How the encoder writes a key that is not a string. It does so without a word, even if two then collide.
_CONVERTED_KEY = re.compile(r'"(?:[-\d][-+.\de]*|true|false|null)":')

Plain = Callable[[Any], object]


class Shaped:
    """A value whose JSON is not simply its fields."""

    def _to_json(self) -> object:
        raise NotImplementedError

    @classmethod
    def _from_json(cls, data: Any) -> object:
        """The fields that `data` stands for."""
        raise NotImplementedError


class Written(Shaped):
    """A value that has been written already, and that `dumps` passes on as it is."""

    def __init__(self, text: str) -> None:
        self.text = text

    def _to_json(self) -> object:
        return json.loads(self.text)


def own_fields(record: Any) -> dict[str, Any]:
    kind: type = type(record)
    return {name: getattr(record, name) for name in field_names(kind) or ()}


def at(path: str) -> str:
    return f" at `{path.removeprefix('.')}`" if path else ""


def _plain(value: Any) -> object:
    """One level of a value for which JSON has no type."""
    kind: Any = type(value)
    if isinstance(value, Shaped):
        return value._to_json()
    if isinstance(value, Enum):
        return value.value
    if field_names(kind) is not None:
        return own_fields(value)
    if form := text_form(kind):
        return form.write(value)
    if isinstance(value, AbstractSet):
        return sorted(value, key=dumps)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, deque):
        return list(value)
    if is_model(kind):
        known = value.__fields__
        members = {known[name].alias if name in known else name: inner for name, inner in value}
        return members.get(MODEL_ROOT, members)
    raise TypeError("JSON has no form for it")


def plain_to_keep(value: Any) -> object:
    if isinstance(value, deque) and value.maxlen is not None:
        raise ValueError("its `maxlen` would not come back, so store it as a list")
    return with_zone(value) if isinstance(value, datetime) else _plain(value)


@cache
def is_usual(subclass: type) -> bool:
    """Whether the fast writer may take it for its base. The encoder goes by a tuple's own `__iter__`."""
    return not has_own_new(subclass) and (
        not issubclass(subclass, tuple) or subclass.__iter__ is tuple.__iter__
    )


def writer(plain: Plain, check: Callable[[object], None] | None = None) -> Callable[[object], str]:
    """`plain` never sees a subclass of a type of JSON's. `check` gets any value that holds an unusual one."""
    encode = json.JSONEncoder(
        ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=plain
    ).encode

    def write(value: object) -> str:
        if type(value) is Written:
            return value.text
        try:
            text: str = write_json(value, plain, is_usual)
        except (TypeError, ValueError):
            # The other way comes to the same error, and knows its path.
            text = NotImplemented
        if text is NotImplemented:
            text = write_unusual(value)
            if check:
                check(value)
        return text

    def write_unusual(value: object) -> str:
        # The encoder alone is many times faster, and is right about most values.
        try:
            text = encode(value)
            if not _CONVERTED_KEY.search(text):
                return text
        except (TypeError, ValueError):
            pass
        return encode(_checked(value, plain, "", set()))

    return write


def _checked(value: Any, plain: Plain, path: str, holders: set[int]) -> object:
    """As plain JSON data, or an error that says where the value has no faithful form."""
    if isinstance(value, float) and not math.isfinite(value):
        raise ValueError(f"cannot write {value}{at(path)}: JSON has only finite numbers")
    if value is None or isinstance(value, str | int | float):
        return value
    if id(value) in holders:
        raise ValueError(f"cannot write the circular reference{at(path)}")
    holders.add(id(value))
    try:
        if isinstance(value, list | tuple):
            return [_checked(item, plain, f"{path}[{index}]", holders) for index, item in enumerate(value)]
        if isinstance(value, dict):
            entries = zip(_keys(value, plain, path), value.values(), strict=True)
            return {key: _checked(inner, plain, f"{path}.{key}", holders) for key, inner in entries}
        try:
            simpler = plain(value)
        except (TypeError, ValueError) as why:
            raise TypeError(f"cannot write the {type(value).__name__}{at(path)}: {why}") from None
        return _checked(simpler, plain, path, holders)
    finally:
        holders.remove(id(value))


def _keys(entries: dict[Any, Any], plain: Plain, path: str) -> list[str]:
    written: dict[str, object] = {}
    has_strings = any(type(key) is str for key in entries)
    for key in entries:
        data = _checked(key, plain, path, set())
        text = str.__str__(data) if isinstance(data, str) else json.dumps(data)
        if data is None or isinstance(data, list | dict):
            problem = "a key must be written as a string or a number"
        elif text in written:
            problem = f"it and the key {written[text]!r:.60} would be the same in JSON"
        elif has_strings and not isinstance(key, str):
            problem = "among keys that are strings, it would come back as one"
        else:
            written[text] = key
            continue
        raise TypeError(f"cannot write the key {key!r:.60}{at(path)}: {problem}")
    return list(written)


dumps = writer(_plain)
dumps_to_keep = writer(plain_to_keep)
"""For what the program itself reads back. Other systems' parsers refuse a zone's name after a time."""
