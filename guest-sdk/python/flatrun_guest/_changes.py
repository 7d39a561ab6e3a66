"""Where a value comes back from JSON as something else, though it fits the type that it is read by."""

import dataclasses
from collections.abc import Iterable, Mapping
from collections.abc import Set as AbstractSet
from typing import Any

from ._encode import Shaped, at, own_fields


def first_change(given: Any, back: Any, path: str = "") -> str | None:
    """A subclass is read as its base, for one, and a union's member as an earlier one that fits."""
    if given == back or isinstance(given, Shaped | AbstractSet):
        return None
    pairs: Iterable[tuple[str, Any, Any]] = ()
    if isinstance(given, Mapping):
        if not isinstance(back, Mapping):
            return None
        for key in given:
            if key not in back:
                return f"the key {key!r:.60}{at(path)} would not come back"
        pairs = ((f".{key}", inner, back[key]) for key, inner in given.items())
    elif type(given) in (list, tuple) and not isinstance(back, AbstractSet):
        pairs = ((f"[{index}]", *pair) for index, pair in enumerate(zip(given, back, strict=False)))
    elif type(given) is type(back):
        if dataclasses.is_dataclass(given):
            pairs = (
                (f".{name}", inner, getattr(back, name, inner)) for name, inner in own_fields(given).items()
            )
    elif type(given) not in (str, int, float, list, tuple):
        return f"the {type(given).__name__}{at(path)} would come back as {type(back).__name__}"
    return next(filter(None, (first_change(inner, read, path + step) for step, inner, read in pairs)), None)
