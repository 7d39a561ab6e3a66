"""Which member of a union a value is read as."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from ._encode import dumps_to_keep
from ._misfit import Ambiguous, Mismatch, Reason
from ._text_forms import text_form
from ._types import MODEL_ROOT, class_of, fields, is_record

Decoder = Callable[[Any], Any]


def alike(kinds: list[Any]) -> list[Any]:
    """The members that JSON may write in the same way: several records, or several types of string."""
    records = [kind for kind in kinds if is_record(kind)]
    texts = [kind for kind in kinds if kind is str or (isinstance(kind, type) and text_form(kind))]
    return [kind for group in (records, texts) if len(group) > 1 for kind in group]


def first_that_fits(kinds: list[Any], decoders: list[Decoder]) -> Decoder:
    as_it_is = {kind for kind in (type(None), bool, int, float) if kind in kinds}

    def decode(data: Any) -> Any:
        if type(data) in as_it_is:
            return data
        reasons: list[Reason] = []
        for choice in decoders:
            try:
                return choice(data)
            except Ambiguous:
                raise
            except Mismatch as why:
                reasons += why.reasons
        raise Mismatch(*reasons)

    return decode


def one_that_wrote(kinds: list[Any], decoders: list[Decoder], *, must_be_sure: bool) -> Decoder:
    """For what the program stored. Of members that are alike, it takes one that is written as the data is."""
    similar = alike(kinds)
    rivals = [
        (kind, read, _keys(kind)) for kind, read in zip(kinds, decoders, strict=True) if kind in similar
    ]

    def exact(data: Any) -> list[tuple[Any, Any]]:
        found = []
        for kind, read, keys in rivals:
            if keys is not None and not (isinstance(data, dict) and data.keys() == keys):
                continue
            try:
                value = read(data)
            except Ambiguous:
                raise
            except Exception:
                # Its constructor may refuse what another member wrote, with an error of any class.
                continue
            with suppress(TypeError, ValueError):
                if keys is not None or dumps_to_keep(value) == dumps_to_keep(data):
                    found.append((kind, value))
        return found

    def instead_of(own: Any, read: Decoder) -> Decoder:
        def decode(data: Any) -> Any:
            if not (found := exact(data)):
                return read(data)
            if must_be_sure and len({type(value) for _, value in found}) > 1:
                names = " from ".join(f"`{class_of(kind).__name__}`" for kind, _ in found[:2])
                raise Ambiguous(Reason(f"nothing in JSON tells {names}", data))
            if not is_record(own) and found[0][0] is not own:
                # An Enum that comes before that member has its turn first.
                raise Mismatch()
            return found[0][1]

        return decode

    pairs = zip(kinds, decoders, strict=True)
    return first_that_fits(
        kinds, [instead_of(kind, read) if kind in similar else read for kind, read in pairs]
    )


def _keys(kind: Any) -> set[str] | None:
    """Those of the object that it is written as, if it is."""
    keys = {field.name for field in fields(kind)} if is_record(kind) else None
    return None if keys == {MODEL_ROOT} else keys
