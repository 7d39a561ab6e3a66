"""Between JSON and typed values."""

import json
from typing import Any, ClassVar, cast

from ._decode import Decoder, Source, decoder
from ._encode import Shaped, Written, dumps, dumps_to_keep, own_fields
from ._misfit import Misfit, Mismatch, expected
from ._native import read_json
from ._types import SCALARS, T

__all__ = [
    "Misfit",
    "Shaped",
    "Source",
    "Variant",
    "Written",
    "decoded",
    "dumps",
    "dumps_to_keep",
    "expected",
    "given",
    "loads",
    "own_fields",
    "parse",
    "read",
    "read_each",
]


def loads(text: str) -> Any:
    value = read_json(text)
    return json.loads(text) if value is NotImplemented else value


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
    def _from_json(cls, data: Any) -> object:
        if not isinstance(data, dict) or list(data) != [cls._tag]:
            raise expected(f"`{cls._tag}`", data)
        return {cls._bare: data[cls._tag]} if cls._bare else data[cls._tag]


def given(**values: object) -> dict[str, object]:
    """An object without the members that are None."""
    return {name: value for name, value in values.items() if value is not None}


def parse(data: object, kind: type[T]) -> T:
    """Reads plain JSON data as `kind`, or raises a ValueError that says where it does not fit."""
    try:
        return cast(T, decoder(kind)(data))
    except Mismatch as why:
        raise Misfit(str(why)) from None


def read(data: object, kind: type[T], what: str, source: Source = Source.OUTSIDE) -> T:
    """As `parse`, with an error that names the value."""
    if type(data) is kind and kind in SCALARS:
        return data
    value: T = decoded(data, decoder(kind, source), what)
    return value


def read_each(items: list[Any], kind: type[T], what: str) -> list[T]:
    decode = decoder(kind)
    values: list[T] = decoded(items, lambda items: [decode(item) for item in items], what)
    return values


def decoded(data: object, decode: Decoder, what: str) -> Any:
    try:
        return decode(data)
    except Mismatch as why:
        raise Misfit(f"cannot read {what}: {why}") from None
