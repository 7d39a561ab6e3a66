"""Between JSON and typed values, in the forms that the Rust SDK's serde uses."""

import dataclasses
import json
from collections.abc import Mapping, Sequence
from enum import Enum
from typing import Any, ClassVar, cast, get_args

from ._types import T, choices, class_of, fields, is_record, members

_SCALARS = {type(None): "null", bool: "true or false", int: "an integer", float: "a number", str: "a string"}
_SHOWN = 60
# From here on, a float stands for more than one integer.
_EXACT = 1 << 53


class Misfit(ValueError):
    """A value is not of the type that was asked for."""


class Shaped:
    """A dataclass whose JSON is not simply its fields."""

    def _to_json(self) -> object:
        raise NotImplementedError

    @classmethod
    def _from_json(cls, data: Any, path: str) -> object:
        """The fields that `data` stands for."""
        raise NotImplementedError


class Variant(Shaped):
    """One case of a union: `{tag: fields}`, or `{tag: value}` where it names its one field as `bare`."""

    _tag: ClassVar[str]
    _bare: ClassVar[str | None]

    def __init_subclass__(cls, tag: str = "", bare: str | None = None) -> None:
        if tag:
            cls._tag, cls._bare = tag, bare

    def _to_json(self) -> object:
        return {self._tag: getattr(self, self._bare) if self._bare else own_fields(self)}

    @classmethod
    def _from_json(cls, data: Any, path: str) -> object:
        if not isinstance(data, dict) or list(data) != [cls._tag]:
            raise misfit(data, f"`{cls._tag}`", path)
        return {cls._bare: data[cls._tag]} if cls._bare else data[cls._tag]


def own_fields(record: Any) -> dict[str, Any]:
    return {field.name: getattr(record, field.name) for field in dataclasses.fields(record)}


def given(**values: object) -> dict[str, object]:
    """An object without the members that are None."""
    return {name: value for name, value in values.items() if value is not None}


def _plain(value: object) -> object:
    if isinstance(value, Shaped):
        return value._to_json()
    if dataclasses.is_dataclass(type(value)):
        return own_fields(value)
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, set | frozenset):
        return sorted(value, key=dumps)
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"a value of the type {type(value).__name__} cannot be written as JSON")


dumps = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=_plain).encode
loads = json.loads


def parse(data: object, kind: type[T]) -> T:
    """Reads plain JSON data as `kind`, or raises a ValueError that says where it does not fit."""
    return cast(T, convert(data, kind, ""))


def read(data: object, kind: type[T], what: str) -> T:
    """As `parse`, with an error that names the value."""
    try:
        return parse(data, kind)
    except Misfit as why:
        raise Misfit(f"cannot read {what}: {why}") from None


def convert(data: Any, kind: Any, path: str) -> Any:
    reasons = []
    for choice in choices(kind):
        try:
            return _convert_one(data, choice, path)
        except Misfit as why:
            reasons.append(str(why))
    # Arithmetic turns an integer into a float unasked, and nothing checks a dataclass as it is written.
    if type(data) is float and data.is_integer() and abs(data) < _EXACT and int in choices(kind):
        return int(data)
    raise Misfit("; or ".join(dict.fromkeys(reasons)))


def misfit(data: object, wanted: str, path: str) -> Misfit:
    found = dumps(data)
    found = found if len(found) <= _SHOWN else f"{found[:_SHOWN]}…"
    return Misfit(f"expected {wanted}{_at(path)}, found {found}")


def _at(path: str) -> str:
    return f" at `{path.removeprefix('.')}`" if path else ""


def _convert_one(data: Any, kind: Any, path: str) -> Any:
    base, arguments = class_of(kind), get_args(kind)
    if base is Any or base is object:
        return data
    if base in _SCALARS:
        if type(data) is base or (base is float and type(data) is int):
            return float(data) if base is float else data
        raise misfit(data, _SCALARS[base], path)
    if allowed := members(kind):
        return _member(data, allowed, path)
    if is_record(kind):
        return _record(data, kind, path)
    if base in (list, Sequence, tuple, set, frozenset):
        return _items(data, base, arguments or (Any, ...), path)
    if base in (dict, Mapping):
        return _entries(data, *(arguments or (str, Any)), path=path)
    raise TypeError(f"JSON cannot be read as {kind}")


def _member(data: Any, allowed: list[Any], path: str) -> Any:
    for member in allowed:
        value = member.value if isinstance(member, Enum) else member
        if type(value) is type(data) and value == data:
            return member
    raise misfit(data, f"one of {dumps(allowed)}", path)


def _record(data: Any, kind: Any, path: str) -> Any:
    record = class_of(kind)
    if issubclass(record, Shaped):
        data = record._from_json(data, path)
    if not isinstance(data, dict):
        raise misfit(data, "an object", path)
    values = {}
    for name, inner, required in fields(kind):
        if name in data:
            values[name] = convert(data[name], inner, f"{path}.{name}")
        elif required and type(None) in choices(inner):
            values[name] = None
        elif required:
            raise Misfit(f"missing field `{name}`{_at(path)}")
    return record(**values)


def _items(data: Any, base: Any, kinds: tuple[Any, ...], path: str) -> Any:
    if not isinstance(data, list):
        raise misfit(data, "an array", path)
    if base is not tuple or kinds[-1] is ...:
        kinds = kinds[:1] * len(data)
    if len(kinds) != len(data):
        raise misfit(data, f"an array of {len(kinds)}", path)
    items = [convert(item, kinds[index], f"{path}[{index}]") for index, item in enumerate(data)]
    return items if base is Sequence else base(items)


def _entries(data: Any, keys: Any, values: Any, *, path: str) -> Any:
    if not isinstance(data, dict):
        raise misfit(data, "an object", path)

    def key_of(text: str) -> Any:
        # JSON writes a number that is a key as a string.
        is_number = keys is int and text.removeprefix("-").isdecimal()
        return int(text) if is_number else convert(text, keys, path)

    return {key_of(key): convert(value, values, f"{path}.{key}") for key, value in data.items()}
