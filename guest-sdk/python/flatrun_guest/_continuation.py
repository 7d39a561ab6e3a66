"""What runs next, as a value."""

from dataclasses import dataclass
from typing import Any, cast

from ._decode import Decoder, decoder
from ._frozen import stores_directly
from ._json import Misfit, Shaped, Source, decoded, expected
from ._types import T, choices, class_of


@stores_directly
@dataclass(frozen=True)
class Continuation(Shaped):
    """A continuation with no type: a label, and an object of the captured values or None for none.

    A variant of a Rust enum has the same form, so either language takes up the other's work.
    """

    label: str
    captured: Any = None

    def parse(self, kind: type[T]) -> T:
        """As the dataclass, among those of `kind`, whose name is the label."""
        known = choices(kind)
        for choice in known:
            if getattr(class_of(choice), "__name__", None) == self.label:
                return cast(T, self._read(decoder(choice, Source.KEPT)))
        if Continuation in known or Any in known:
            return cast(T, self)
        names = ", ".join(f"`{class_of(choice).__name__}`" for choice in known)
        raise Misfit(f"cannot read the continuation `{self.label}`: expected one of {names}")

    def _read(self, decode: Decoder) -> Any:
        """The captured values."""
        captured = {} if self.captured is None else self.captured
        return decoded(captured, decode, f"the continuation `{self.label}`")

    def _to_json(self) -> object:
        return {self.label: self.captured}

    @classmethod
    def _from_json(cls, data: Any) -> object:
        if not isinstance(data, dict) or len(data) != 1:
            raise expected("a continuation", data)
        [(label, captured)] = data.items()
        return {"label": label, "captured": captured}
