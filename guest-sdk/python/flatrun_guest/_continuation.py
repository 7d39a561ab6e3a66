"""What runs next, as a value."""

import dataclasses
from dataclasses import dataclass
from typing import Any, Self, cast

from ._json import Misfit, Shaped, misfit, own_fields, read
from ._types import T, choices, class_of


@dataclass(frozen=True)
class Continuation(Shaped):
    """A continuation with no type: a dataclass's name and its fields, which are None if it has none.

    A variant of a Rust enum has the same form, so either language takes up the other's work.
    """

    label: str
    captured: Any = None

    def parse(self, kind: type[T]) -> T:
        """As the dataclass, among those of `kind`, whose name is the label."""
        known = choices(kind)
        for choice in known:
            if getattr(class_of(choice), "__name__", None) == self.label:
                captured = {} if self.captured is None else self.captured
                return cast(T, read(captured, choice, f"the continuation `{self.label}`"))
        if Continuation in known or Any in known:
            return cast(T, self)
        names = ", ".join(f"`{class_of(choice).__name__}`" for choice in known)
        raise Misfit(f"cannot read the continuation `{self.label}`: expected one of {names}")

    @classmethod
    def _of(cls, then: object) -> Self | None:
        if then is None or isinstance(then, cls):
            return then
        if not dataclasses.is_dataclass(type(then)):
            raise TypeError(f"`then` must be an instance of a dataclass, not {then!r}")
        return cls(type(then).__name__, own_fields(then) or None)

    def _to_json(self) -> object:
        return {self.label: self.captured}

    @classmethod
    def _from_json(cls, data: Any, path: str) -> object:
        if not isinstance(data, dict) or len(data) != 1:
            raise misfit(data, "a continuation", path)
        [(label, captured)] = data.items()
        return {"label": label, "captured": captured}
