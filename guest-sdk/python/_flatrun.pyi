# The interpreter's own module, through which the SDK reaches the host.

from collections.abc import Callable
from typing import Any

def arguments() -> list[str]: ...
def ask(name: str, argument: str, /) -> bytes | None: ...
def environ() -> list[bytes]: ...
def before_first_call(built_in: type, prepare: Callable[[], None], /) -> None:
    """Has `prepare` run before the next call of any of that class's methods. It serves only one class."""

def immortalize(objects: list[object], /) -> None:
    """Stops counting references to these, and to the functions, classes and constants that they hold."""

def is_plain(value: object, /) -> bool:
    """Whether it has only what `json.loads` gives, with no subclass. A very deep value is not plain."""

def copy_plain(value: object, /) -> Any:
    """A deep copy, or NotImplemented unless it is plain."""

def read_json(text: str, /) -> Any:
    """What `json.loads` gives, or NotImplemented for an unusual text or a wrong one."""

def write_json(value: object, plain: Callable[[Any], object], is_usual: Callable[[type], bool], /) -> Any:
    """Compact JSON, with `plain` as the encoder's `default`, or NotImplemented for an unusual value.

    `is_usual` says whether a subclass of `str`, `int` or `tuple` may be written as its base is.
    """

def set_fields(record: object, names: tuple[str, ...], /, *values: object) -> None:
    """`object.__setattr__` for each name and value."""
