"""A cheaper constructor for the frozen dataclasses that every run makes."""

from typing import Any, TypeVar

from ._native import set_fields

Class = TypeVar("Class", bound=type)


def stores_directly(record: Class) -> Class:
    """`dataclass` sets each field of a frozen class by `object.__setattr__`, at several times the cost.

    The class must have no `__post_init__` and no `default_factory`.
    """
    written = vars(record)["__init__"]
    code = written.__code__
    names = code.co_varnames[1 : code.co_argcount + code.co_kwonlyargcount]
    positional, by_name = names[: code.co_argcount - 1], names[code.co_argcount - 1 :]
    parameters = ", ".join([*positional, "*", *by_name] if by_name else positional)
    scope: dict[str, Any] = {"__name__": record.__module__, "set_fields": set_fields}
    exec(f"def __init__(self, {parameters}): set_fields(self, {names}, {', '.join(names)})", scope)
    for name in ["__qualname__", "__defaults__", "__kwdefaults__", "__annotations__"]:
        setattr(scope["__init__"], name, getattr(written, name))
    setattr(record, "__init__", scope["__init__"])  # noqa: B010
    return record
