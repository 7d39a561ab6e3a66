"""Copies of values, so that a later change to one does not reach the other."""

import marshal
from copy import deepcopy
from json import loads
from typing import Any

from ._encode import dumps
from ._native import copy_plain, is_plain


def is_built_in(value: Any) -> bool:
    """Whether it is made only of the built-in scalars and containers, with no subclass of them."""
    if is_plain(value):
        return True
    try:
        marshal.dumps(value)
    except ValueError:
        return False
    return True


def copied(value: Any) -> Any:
    if (copy := copy_plain(value)) is not NotImplemented:
        return copy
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
