# The interpreter's own module, through which the SDK reaches the host.

from collections.abc import Callable

def arguments() -> list[str]: ...
def ask(name: str, argument: str, /) -> bytes | None: ...
def environ() -> list[bytes]: ...
def before_first_call(built_in: type, prepare: Callable[[], None], /) -> None:
    """Has `prepare` run before the next call of any of that class's methods. It serves only one class."""

def immortalize(objects: list[object], /) -> None:
    """Stops counting references to these, and to the functions, classes and constants that they hold."""
