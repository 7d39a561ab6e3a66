"""The standard library's types that JSON holds as strings."""

import binascii
import math
import re
from collections.abc import Callable
from datetime import datetime, time, timedelta
from functools import cache
from typing import Any, NamedTuple

# Years and months have no fixed length, so a timedelta cannot hold them.
_DURATION = re.compile(
    r"(-?)P(?!$)(?:(\d+)W)?(?:(\d+)D)?(?:T(?!$)(?:(\d+)H)?(?:(\d+)M)?(?:(\d+)(?:\.(\d{1,6})0*)?S)?)?"
)
_LONGEST_DATE = len("2000-01-01")


class TextForm(NamedTuple):
    wanted: str
    """What an error says was expected."""
    schema: dict[str, str]
    """What a JSON Schema says beside `"type": "string"`."""
    write: Callable[[Any], str] = str
    read: Callable[[Any, str], Any] = lambda kind, text: kind(text)


@cache
def text_form(kind: type) -> TextForm | None:
    """By name, so that a program loads only the modules that it uses itself."""
    names = (f"{base.__module__.partition('.')[0]}.{base.__name__}" for base in kind.__mro__)
    return next((_FORMS[name] for name in names if name in _FORMS), None)


def with_zone(moment: datetime) -> str:
    """With the name of its `ZoneInfo` in brackets, as RFC 9557 has it."""
    zone = getattr(moment.tzinfo, "key", None)
    return f"{moment.isoformat()}[{zone}]" if zone else moment.isoformat()


def _read_datetime(kind: type[datetime], text: str) -> datetime:
    stamp, _, zone = text.removesuffix("]").partition("[")
    if len(stamp) <= _LONGEST_DATE:
        raise ValueError("it has no time of day")
    moment = kind.fromisoformat(stamp)
    if not zone:
        return moment
    from zoneinfo import ZoneInfo

    # The hour that the clocks skip would change its wall time in a conversion.
    local = moment.replace(tzinfo=ZoneInfo(zone))
    return local if moment.utcoffset() in (None, local.utcoffset()) else moment.astimezone(local.tzinfo)


def _write_time(value: time) -> str:
    if value.tzinfo is not None and value.utcoffset() is None:
        raise ValueError("its zone has no offset without a date")
    return value.isoformat()


def _write_duration(value: timedelta) -> str:
    size = abs(value)
    seconds = f"{size.seconds % 60}.{size.microseconds:06}".rstrip("0").removesuffix(".")
    parts = [(str(size.seconds // 3600), "H"), (str(size.seconds // 60 % 60), "M"), (seconds, "S")]
    clock = "".join(amount + unit for amount, unit in parts if amount != "0")
    text = (f"{size.days}D" if size.days else "") + (f"T{clock}" if clock else "")
    return f"{'-' if value.days < 0 else ''}P{text or 'T0S'}"


def _read_duration(kind: type[timedelta], text: str) -> timedelta:
    if not (found := _DURATION.fullmatch(text)):
        raise ValueError("it is not a duration")
    sign, *whole, fraction = found.groups("")
    weeks, days, hours, minutes, seconds = (int(part or 0) for part in whole)
    size = kind(days, seconds, int(fraction.ljust(6, "0")), minutes=minutes, hours=hours, weeks=weeks)
    return -size if sign else size


def _write_zone(zone: Any) -> str:
    if zone.key is None:
        raise ValueError("it has no name")
    return str(zone.key)


def _finite(number: Any) -> Any:
    is_finite = (
        math.isfinite(number.real) and math.isfinite(number.imag)
        if isinstance(number, complex)
        else number.is_finite()
    )
    if not is_finite:
        raise ValueError(f"{number} is not a finite number")
    return number


def _read_number(kind: Any, text: str) -> Any:
    return _finite(kind(text))


def _write_number(number: Any) -> str:
    return str(_finite(number))


def _read_iso(kind: Any, text: str) -> Any:
    return kind.fromisoformat(text)


def _write_iso(value: Any) -> str:
    return str(value.isoformat())


_BYTES = TextForm(
    "bytes in base64",
    {"contentEncoding": "base64"},
    lambda value: binascii.b2a_base64(value, newline=False).decode(),
    lambda kind, text: kind(binascii.a2b_base64(text, strict_mode=True)),
)
DECIMAL = TextForm(
    "a decimal number", {"description": "A decimal number, such as 19.99"}, _write_number, _read_number
)
_NETWORK = TextForm("an IP network", {"description": "An IP address and a prefix, such as 192.0.2.0/24"})
_FORMS = {
    "builtins.bytearray": _BYTES,
    "builtins.bytes": _BYTES,
    "builtins.complex": TextForm(
        "a complex number", {"description": "A complex number, such as 1+2j"}, _write_number, _read_number
    ),
    "builtins.memoryview": _BYTES,
    "datetime.date": TextForm("an ISO 8601 date", {"format": "date"}, _write_iso, _read_iso),
    "datetime.datetime": TextForm(
        "an ISO 8601 date and time", {"format": "date-time"}, _write_iso, _read_datetime
    ),
    "datetime.time": TextForm("an ISO 8601 time", {"format": "time"}, _write_time, _read_iso),
    "datetime.timedelta": TextForm(
        'an ISO 8601 duration such as "P1DT12H"', {"format": "duration"}, _write_duration, _read_duration
    ),
    "decimal.Decimal": DECIMAL,
    "fractions.Fraction": TextForm("a fraction", {"description": "A fraction, such as 2/3"}),
    "ipaddress.IPv4Address": TextForm("an IPv4 address", {"format": "ipv4"}),
    "ipaddress.IPv4Interface": _NETWORK,
    "ipaddress.IPv4Network": _NETWORK,
    "ipaddress.IPv6Address": TextForm("an IPv6 address", {"format": "ipv6"}),
    "ipaddress.IPv6Interface": _NETWORK,
    "ipaddress.IPv6Network": _NETWORK,
    "pathlib.PurePath": TextForm("a path", {}),
    "uuid.UUID": TextForm("a UUID", {"format": "uuid"}),
    "zoneinfo.ZoneInfo": TextForm(
        "a time zone's name", {"description": "A time zone's name, such as Europe/Paris"}, _write_zone
    ),
}
