"""Requests that the host carries out while no program runs."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal

from ._json import Variant


@dataclass(frozen=True)
class Work:
    """A durable request to one executor. `flatrun_guest.executor` makes those for the host's own."""

    executor: str
    input: Any
    _: KW_ONLY
    call_id: str | None = None
    """The tool call that this answers. The host appends the seal as its result."""
    timeout_ms: int | None = None
    retries: int = 0
    extra: Any = None
    """An object of options that later hosts add."""


@dataclass(frozen=True)
class First(Variant, tag="first", bare="count"):
    """Joins once, when this many items are ok or no longer can be. The rest are cancelled."""

    count: int = 1


Join = Literal["all", "each"] | First
