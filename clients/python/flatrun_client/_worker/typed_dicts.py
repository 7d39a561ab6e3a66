"""Lets pydantic read `typing.TypedDict`. Before Python 3.12 it takes only that of `typing_extensions`."""

import dataclasses
import sys
from typing import Any, get_args, get_origin

import typing_extensions
from typing_extensions import NotRequired, Required, get_type_hints, is_typeddict


def make(name: str, fields: dict[str, Any]) -> Any:
    factory: Any = typing_extensions.TypedDict
    return factory(name, fields)


def adapt(hint: Any, seen: set[int] | None = None) -> None:
    """Gives each such class within `hint` pydantic's hook, which points to a copy that it does take."""
    seen = set() if seen is None else seen
    if sys.version_info >= (3, 12) or id(hint) in seen:
        return
    for argument in get_args(hint):
        adapt(argument, seen)
    if not (isinstance(hint, type) and (is_typeddict(hint) or dataclasses.is_dataclass(hint))):
        return
    seen.add(id(hint))
    try:
        fields = get_type_hints(hint, include_extras=True)
    except NameError:
        # pydantic reports the name, unless it can find it by itself.
        return
    for field in fields.values():
        adapt(field, seen)
    if type(hint).__module__ == "typing" and not hasattr(hint, "__get_pydantic_core_schema__"):
        _add_hook(hint, fields)


def _add_hook(original: Any, fields: dict[str, Any]) -> None:
    for name, field in fields.items():
        if name in original.__optional_keys__ and get_origin(field) not in (Required, NotRequired):
            fields[name] = NotRequired[field]
    copy = make(original.__name__, fields)
    copy.__doc__ = original.__doc__
    original.__get_pydantic_core_schema__ = lambda _, handler: handler.generate_schema(copy)
