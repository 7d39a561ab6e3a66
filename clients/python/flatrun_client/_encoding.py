"""Turns Python values into the JSON that is sent."""

import dataclasses
import json
import math
from collections.abc import Mapping
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from pathlib import PurePath
from typing import Any
from uuid import UUID

from pydantic import BaseModel
from pydantic_core import to_jsonable_python


def _refuse_nan(value: Any) -> None:
    if isinstance(value, float) and not math.isfinite(value):
        raise ValueError(f"{value} is not a JSON number")
    if isinstance(value, dict | list | tuple | set | frozenset):
        for item in value.values() if isinstance(value, dict) else value:
            _refuse_nan(item)


def _simplify(value: Any) -> Any:
    if isinstance(value, BaseModel):
        # pydantic can turn NaN into null, which would hide it from the encoder.
        _refuse_nan(value.model_dump())
        return value.model_dump(mode="json", by_alias=True)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, set | frozenset):
        return list(value)
    if isinstance(value, date | time | timedelta | Decimal | UUID | PurePath):
        return to_jsonable_python(value)
    raise TypeError(f"a value of the type {type(value).__name__} is not JSON")


_ENCODER = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=_simplify)


def encode(value: Any) -> bytes:
    """Raises `TypeError` or `ValueError` for what JSON cannot hold, such as bytes and NaN."""
    return _ENCODER.encode(value).encode()


def given(**fields: Any) -> dict[str, Any]:
    """The fields that are not `None`."""
    return {name: value for name, value in fields.items() if value is not None}
