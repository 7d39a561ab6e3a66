"""Copies of values, so that a later change to one does not reach the other."""

import marshal
from copy import deepcopy
from json import loads
from typing import Any

from ._encode import dumps
from ._types import SCALARS


def is_built_in(value: Any) -> bool:
    """Whether it is made only of the built-in scalars and containers, with no subclass of them."""
    if type(value) in SCALARS:
        return True
    try:
        marshal.dumps(value)
    except ValueError:
        return False
    return True


def copied(value: Any) -> Any:
    if type(value) in SCALARS:
        return value
    try:
        # Many times faster than `deepcopy`. It turns any buffer into bytes, hence the comparison.
        if (copy := marshal.loads(marshal.dumps(value))) == value:
            return copy
    except (ValueError, RecursionError):
        pass
    try:
        return deepcopy(value)
    except TypeError:
        # A read-only mapping cannot be copied, but can be written. A generator gets the writer's error.
        return loads(dumps(value))
