"""The interpreter's fast paths, which `_flatrun.pyi` describes. Under any other Python they all decline."""

from collections.abc import Callable
from typing import Any

__all__ = ["copy_plain", "is_plain", "read_json", "set_fields", "write_json"]

try:
    from _flatrun import copy_plain, is_plain, read_json, set_fields, write_json
except ModuleNotFoundError:

    def is_plain(value: object, /) -> bool:
        return False

    def copy_plain(value: object, /) -> Any:
        return NotImplemented

    def read_json(text: str, /) -> Any:
        return NotImplemented

    def write_json(value: object, plain: Callable[[Any], object], is_usual: Callable[[type], bool], /) -> Any:
        return NotImplemented

    def set_fields(record: object, names: tuple[str, ...], /, *values: object) -> None:
        for name, value in zip(names, values, strict=True):
            object.__setattr__(record, name, value)
