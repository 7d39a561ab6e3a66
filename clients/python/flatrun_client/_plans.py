"""A plan is a generator that holds the logic of one call, and yields the I/O that it needs.

A driver does that I/O, blocking or with `await`, and sends back the result. So both clients run one logic.
"""

from collections.abc import Generator
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class Settings:
    retry_for: float
    max_silence: float


@dataclass(frozen=True)
class Authorize:
    """Gives the value of the header `Authorization`."""


@dataclass(frozen=True)
class Send:
    """Gives a `Response` or a `Broken`. With `stream`, the body of a 200 is left for `Read`."""

    method: str
    target: str
    headers: dict[str, str]
    body: bytes | None
    timeout: float
    stream: bool


@dataclass(frozen=True)
class Read:
    """Gives the next bytes of the open stream, or a `Broken` once it has ended in any way."""


@dataclass(frozen=True)
class Sleep:
    seconds: float


@dataclass(frozen=True)
class Emit:
    """Hands a value to the caller. In a stream, `None` only says that it is open or that its id has moved."""

    value: Any
    event_id: str | None = None


@dataclass(frozen=True)
class Broken:
    cause: Exception
    sent: bool
    """Whether the host may have the request."""
    silent: bool = False
    """Whether the connection was given up because nothing came."""


Plan: TypeAlias = Generator[Authorize | Send | Read | Sleep | Emit, Any, T]
