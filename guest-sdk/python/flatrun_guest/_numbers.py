"""Counts, durations and times, in whatever form arithmetic left them, as the integers that the host takes."""

import math
from datetime import UTC, datetime, timedelta
from typing import Any

Duration = float | timedelta
"""A number is in milliseconds."""
Time = float | datetime
"""A number is in Unix milliseconds."""

_MS = timedelta(milliseconds=1)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MOST_MS = (1 << 64) - 1


def count(value: Any, name: str, bits: int = 32) -> int:
    if type(value) is int and not value >> bits:
        return value
    if not _is_finite(value) or value != int(value) or not 0 <= value < 1 << bits:
        raise ValueError(f"`{name}` must be an integer from 0 to 2**{bits} - 1, not {value!r:.60}")
    return int(value)


def whole(value: Any, name: str, least: int, most: int) -> int:
    if isinstance(value, bool) or not _is_finite(value) or value != int(value) or not least <= value <= most:
        raise ValueError(f"`{name}` must be a whole number from {least} to {most}, not {value!r:.60}")
    return int(value)


def finite(value: Any, name: str) -> float:
    if not _is_finite(value):
        raise ValueError(f"`{name}` must be a finite number, not {value!r:.60}")
    return float(value)


def duration_ms(value: object, name: str) -> int:
    return _ms(_round_up(value) if isinstance(value, timedelta) else value, name, "a timedelta")


def time_ms(value: object, name: str) -> int:
    if isinstance(value, datetime):
        if value.utcoffset() is None:
            raise ValueError(f"`{name}` must have a time zone, as datetime.now(UTC) has, not {value!r:.60}")
        value = _round_up(value - _EPOCH)
    return _ms(value, name, "a datetime")


def _round_up(duration: timedelta) -> int:
    return -(-duration // _MS)


def _ms(value: Any, name: str, other_form: str) -> int:
    """It rounds up, so that nothing happens early. What is negative is already past."""
    if isinstance(value, bool) or not _is_finite(value):
        wanted = f"a finite number of milliseconds or {other_form}"
        raise ValueError(f"`{name}` must be {wanted}, not {value!r:.60}")
    whole: int = math.ceil(value)
    return min(max(whole, 0), _MOST_MS)


def _is_finite(value: Any) -> bool:
    """By its methods, so that a Decimal and a Fraction count with no import of theirs."""
    return isinstance(value, int) or (hasattr(value, "__float__") and math.isfinite(value))
