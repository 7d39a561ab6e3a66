"""The errors for a value that is not of the type that was asked for."""

from typing import NamedTuple, Self

from ._encode import at, dumps

_SHOWN = 60
_NOTHING = object()


class Misfit(ValueError):
    """A value is not of the type that was asked for."""


class Reason(NamedTuple):
    problem: str
    found: object = _NOTHING
    path: str = ""

    def __str__(self) -> str:
        if self.found is _NOTHING:
            return self.problem + at(self.path)
        try:
            found = dumps(self.found)
        except (TypeError, ValueError):
            found = repr(self.found)
        shown = found if len(found) <= _SHOWN else f"{found[:_SHOWN]}…"
        return f"{self.problem}{at(self.path)}, found {shown}"


class Mismatch(Exception):
    """A Misfit on its way out of a value. It has no text yet, since a union drops most of them."""

    def __init__(self, *reasons: Reason) -> None:
        self.reasons = reasons

    def within(self, step: str) -> Self:
        self.reasons = tuple(reason._replace(path=step + reason.path) for reason in self.reasons)
        return self

    def __str__(self) -> str:
        return "; or ".join(dict.fromkeys(map(str, self.reasons)))


class Ambiguous(Mismatch):
    """The data fits two members of a union equally well. No other member is tried."""


def expected(wanted: str, data: object) -> Mismatch:
    return Mismatch(Reason(f"expected {wanted}", data))
