"""Captured objects with the fields that they had, whatever their constructors would now make of them.

The constructor is still tried, since it may set attributes that are not fields.
"""

import dataclasses
from contextlib import suppress
from typing import Any

from ._copying import copied
from ._encode import dumps_to_keep


def restored_record(record: Any, values: dict[str, Any]) -> Any:
    stored = {name: copied(value) for name, value in values.items()}
    own = dataclasses.fields(record)
    try:
        made = record(**{it.name: values[it.name] for it in own if it.init and it.name in values})
    except Exception:
        made = object.__new__(record)
        for it in own:
            if it.default_factory is not dataclasses.MISSING:
                object.__setattr__(made, it.name, it.default_factory())
            elif it.default is not dataclasses.MISSING:
                object.__setattr__(made, it.name, it.default)
    for name, value in stored.items():
        if not hasattr(made, name) or not _is_written_alike(getattr(made, name), value):
            object.__setattr__(made, name, value)
    return made


def restored_model(model: Any, values: dict[str, Any]) -> Any:
    """`values` has each field under its alias."""
    names = {it.alias: it.name for it in model.__fields__.values()}
    stored = {names.get(key, key): copied(value) for key, value in values.items()}
    try:
        made = model(**values)
    except Exception:
        made = model.construct(**{name: _validated(model, name, value) for name, value in stored.items()})
    found = vars(made)
    for name, value in stored.items():
        if name not in found or not _is_written_alike(found[name], value):
            found[name] = value
    return made


def restored_scalar(kind: Any, base: Any, value: Any) -> Any:
    """`kind` is a subclass of `base`."""
    try:
        if _is_written_alike(made := kind(value), value):
            return made
    except TypeError:
        # It takes more than its value, as pydantic's `HttpUrl` does, and would not be whole without that.
        raise
    except Exception:
        pass
    return base.__new__(kind, value)


def restored_named_tuple(record: Any, values: dict[str, Any]) -> Any:
    stored = record._field_defaults | {name: copied(value) for name, value in values.items()}
    items = [stored[name] for name in record._fields]
    with suppress(Exception):
        if _is_written_alike(made := record(**values), items):
            return made
    return tuple.__new__(record, items)


def _validated(model: Any, name: str, value: Any) -> Any:
    """Only pydantic can make a value of its own types, such as `HttpUrl`."""
    with suppress(Exception):
        made, errors = model.__fields__[name].validate(copied(value), {}, loc=name, cls=model)
        return value if errors else made
    return value


def _is_written_alike(one: object, other: object) -> bool:
    try:
        return dumps_to_keep(one) == dumps_to_keep(other)
    except (TypeError, ValueError):
        return False
