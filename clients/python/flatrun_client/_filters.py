"""Which sessions a list, or a call on many sessions, means."""

import re
import time
from collections.abc import Sequence
from typing import Any

from .errors import Invalid

Names = str | Sequence[str]

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400}
# A time in 1973. A smaller number is likely an age with no unit, or a time in seconds.
_EARLIEST = 100_000_000_000


def listed(names: Names) -> list[str]:
    # A string is a sequence too, and as letters `ada/*` would hold the pattern `*`.
    return [names] if isinstance(names, str) else list(names)


def filter_of(
    where: Names, state: Names, last_turn: Names, contains: str | None, failed: bool, since: str | int | None
) -> dict[str, Any]:
    if since is not None and not failed:
        raise Invalid("invalid", "`since` needs `failed=True`", 400)
    return {
        "where": listed(where),
        "state": listed(state),
        "last_turn": listed(last_turn),
        "contains": contains or "",
        "failed_since": _time_of(since) if failed else None,
    }


def _time_of(since: str | int | None) -> int:
    """A filter takes no age, so one is counted back from this machine's clock."""
    text = "0" if since is None else str(since)
    if age := re.fullmatch(r"(0*[1-9][0-9]*)([smhd])", text):
        return max(0, time.time_ns() // 1_000_000 - int(age[1]) * _SECONDS[age[2]] * 1000)
    if re.fullmatch("[0-9]+", text) and not 0 < int(text) < _EARLIEST:
        return int(text)
    wanted = 'an age with its unit, such as "1h", or a time in Unix milliseconds'
    raise Invalid("invalid", f"`since` must be {wanted}", 400)
