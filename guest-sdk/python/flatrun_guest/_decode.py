"""From plain JSON data to typed values. Each type's decoder is built once."""

import json
import math
from contextlib import suppress
from enum import Enum, Flag, IntEnum, auto
from typing import Any, get_args

from ._encode import Shaped, dumps
from ._misfit import Ambiguous, Mismatch, Reason, expected
from ._restoring import restored_model, restored_named_tuple, restored_record, restored_scalar
from ._text_forms import DECIMAL, TextForm, text_form
from ._types import (
    MAPPINGS,
    MODEL_ROOT,
    SCALARS,
    SEQUENCES,
    choices,
    class_of,
    fields,
    has_own_new,
    is_model,
    is_named_tuple,
    is_record,
    key_and_value,
    members,
    runs_own_code,
    scalar_base,
)
from ._unions import Decoder, first_that_fits, one_that_wrote

__all__ = ["Decoder", "Source", "decoded_classes", "decoder", "named_values"]

_SCALARS = {type(None): "null", bool: "true or false", int: "an integer", float: "a number", str: "a string"}
# From here on, a float stands for more than one integer.
_EXACT = 1 << 53
# A float keeps this many decimal digits, whatever they are.
_SURE_DIGITS = 15

_decoders: dict[tuple[Any, ...], Decoder] = {}


class Source(IntEnum):
    """Where data comes from."""

    OUTSIDE = auto()
    """A body, a result or a setting. Constructors have the last word."""
    KEPT = auto()
    """KV, or a dataclass given as `then`. It may have been stored as plain data, so constructors run."""
    CAPTURED = auto()
    """A step's values, which were checked against these types as they were stored."""


def decoder(kind: Any, source: Source = Source.OUTSIDE) -> Decoder:
    """It raises a Mismatch for data that does not fit."""
    # Unions with the same members are equal, though their order matters here.
    key = (kind, source) if isinstance(kind, type) else (kind, source, repr(kind))
    try:
        return _decoders[key]
    except KeyError:
        pass
    except TypeError:
        # The metadata of an `Annotated` need not be hashable.
        return _union(choices(kind), source)
    # A type that holds itself finds this while its decoder is built.
    _decoders[key] = lambda data: decoder(kind, source)(data)
    try:
        built = _decoders[key] = _union(choices(kind), source)
    except BaseException:
        del _decoders[key]
        raise
    return built


def decoded_classes() -> list[type]:
    """Those that have a decoder so far."""
    return [key[0] for key in _decoders if isinstance(key[0], type)]


def _union(kinds: list[Any], source: Source) -> Decoder:
    if len(kinds) == 1:
        return _one(kinds[0], source)
    decoders = [decoder(kind, source) for kind in kinds]
    if source is Source.OUTSIDE:
        return first_that_fits(kinds, decoders)
    return one_that_wrote(kinds, decoders, must_be_sure=source is Source.KEPT)


def _one(kind: Any, source: Source) -> Decoder:
    base = class_of(kind)
    if base is Any or base is object:
        return lambda data: data
    if allowed := members(kind):
        return _member(base, allowed)
    if is_model(kind):
        return _model(kind, source)
    if is_record(kind):
        return _record(kind, source)
    if is_named_tuple(kind):
        return _named_tuple(kind, source)
    if scalar := scalar_base(base):
        if source is Source.CAPTURED and has_own_new(base):
            read = _scalar(scalar, scalar)
            return lambda data: restored_scalar(base, scalar, read(data))
        return _scalar(base, scalar)
    if isinstance(base, type) and (form := text_form(base)):
        return _text(base, form)
    if base in SEQUENCES:
        return _items(base, get_args(kind) or (Any, ...), source)
    if base in MAPPINGS:
        return _entries(MAPPINGS[base], *(decoder(it, source) for it in key_and_value(kind)))

    def refuse(_: Any) -> Any:
        raise TypeError(f"JSON cannot be read as {kind}")

    return refuse


def _scalar(kind: Any, base: type) -> Decoder:
    def decode(data: Any) -> Any:
        found = type(data)
        if found is kind:
            return data
        # Arithmetic turns an integer into a float unasked, and nothing checks a dataclass as it is written.
        is_whole = base is int and found is float and data.is_integer() and abs(data) < _EXACT
        if found is base or is_whole or (base is float and found is int):
            return kind(data)
        raise expected(_SCALARS[base], data)

    return decode


def _text(kind: type, form: TextForm) -> Decoder:
    def decode(data: Any) -> Any:
        text = data
        if form is DECIMAL and type(data) in (int, float):
            if type(data) is float and float(f"{data:.{_SURE_DIGITS}g}") != data:
                raise expected(f"a string for a decimal number of over {_SURE_DIGITS} digits", data)
            text = repr(data)
        if isinstance(text, str):
            with suppress(ValueError, ArithmeticError, LookupError):
                return form.read(kind, text)
        raise expected(form.wanted, data)

    return decode


def _member(kind: Any, allowed: list[Any]) -> Decoder:
    def decode(data: Any) -> Any:
        for member in allowed:
            value = member.value if isinstance(member, Enum) else member
            if type(value) not in _SCALARS:
                value = json.loads(dumps(value))
            if type(value) is type(data) and value == data:
                return member
        if isinstance(kind, type) and issubclass(kind, Flag) and type(data) is int:
            with suppress(ValueError):
                return kind(data)
        raise expected(f"one of {dumps(allowed)}", data)

    return decode


def _as_it_is(kind: Any) -> type | None:
    """The type of the data that needs no decoder to be a `kind`, if there is one."""
    return kind if isinstance(kind, type) and kind in SCALARS else None


def named_values(wanted: list[tuple[str, Any, bool]], source: Source) -> Decoder:
    """Reads an object's members into a dict. Each is given as `(name, type, required)`."""
    plan = [
        (name, _as_it_is(kind), decoder(kind, source), required, type(None) in choices(kind))
        for name, kind, required in wanted
    ]

    def decode(data: Any) -> dict[str, Any]:
        if not isinstance(data, dict):
            raise expected("an object", data)
        values = {}
        for name, as_it_is, inner, required, admits_none in plan:
            if name in data:
                value = data[name]
                try:
                    values[name] = value if type(value) is as_it_is else inner(value)
                except Mismatch as why:
                    raise why.within(f".{name}") from None
            elif required and admits_none:
                values[name] = None
            elif required:
                raise Mismatch(Reason(f"missing field `{name}`"))
        return values

    return decode


def _record(kind: Any, source: Source) -> Decoder:
    record, read = class_of(kind), named_values([field[:3] for field in fields(kind)], source)
    reshape = record._from_json if issubclass(record, Shaped) else None
    set_later = [field.name for field in fields(kind) if not field.init]
    if source is Source.CAPTURED and not reshape and runs_own_code(record):
        return lambda data: restored_record(record, read(data))
    if source is Source.OUTSIDE and set_later and runs_own_code(record):
        # A sender must not overrule what the constructor works out.
        read, set_later = named_values([field[:3] for field in fields(kind) if field.init], source), []
    if not reshape and not set_later:
        return lambda data: record(**read(data))

    def decode(data: Any) -> Any:
        values = read(reshape(data) if reshape else data)
        later = {name: values.pop(name) for name in set_later if name in values}
        made = record(**values)
        for name, value in later.items():
            object.__setattr__(made, name, value)
        return made

    return decode


def _model(model: Any, source: Source) -> Decoder:
    plan = {field.name: decoder(field.kind, source) for field in fields(model)}
    required = [field.name for field in fields(model) if field.required]

    def convert(name: str, data: Any) -> Any:
        try:
            return plan[name](data) if name in plan else data
        except Ambiguous as why:
            raise why.within(f".{name}") from None
        except (Mismatch, TypeError):
            # What does not fit here is left to the model's own rules.
            return data

    def decode(data: Any) -> Any:
        members = {MODEL_ROOT: data} if MODEL_ROOT in plan else data
        if not isinstance(members, dict):
            raise expected("an object", data)
        values = {name: convert(name, inner) for name, inner in members.items()}
        if source is Source.CAPTURED:
            if missing := [name for name in required if name not in values]:
                raise Mismatch(Reason(f"missing field `{missing[0]}`"))
            return restored_model(model, values)
        try:
            return model(**values)
        except ValueError as why:
            raise Mismatch(Reason(" ".join(str(why).split()))) from None

    return decode


def _named_tuple(kind: Any, source: Source) -> Decoder:
    names = [field.name for field in fields(kind)]
    record, read = class_of(kind), named_values([field[:3] for field in fields(kind)], source)
    is_restored = source is Source.CAPTURED and has_own_new(record)

    def decode(data: Any) -> Any:
        if isinstance(data, list) and len(data) <= len(names):
            data = dict(zip(names, data, strict=False))
        if not isinstance(data, dict):
            raise expected(f"an array of {len(names)}", data)
        return restored_named_tuple(record, read(data)) if is_restored else record(**read(data))

    return decode


def _items(base: Any, kinds: tuple[Any, ...], source: Source) -> Decoder:
    is_fixed = base is tuple and kinds[-1] is not ...
    decoders, make = [decoder(it, source) for it in (kinds if is_fixed else kinds[:1])], SEQUENCES[base]
    as_it_is = _as_it_is(kinds[0])

    def decode(data: Any) -> Any:
        if not isinstance(data, list):
            raise expected("an array", data)
        if is_fixed and len(data) != len(decoders):
            raise expected(f"an array of {len(decoders)}", data)
        items = []
        try:
            if is_fixed:
                for inner, item in zip(decoders, data, strict=True):
                    items.append(inner(item))
            else:
                inner = decoders[0]
                for item in data:
                    items.append(item if type(item) is as_it_is else inner(item))
        except Mismatch as why:
            raise why.within(f"[{len(items)}]") from None
        return items if make is list else make(items)

    return decode


def _entries(make: Any, keys: Decoder, values: Decoder) -> Decoder:
    def key_of(text: str) -> Any:
        try:
            return keys(text)
        except Mismatch:
            # JSON writes a number or a boolean that is a key as a string.
            with suppress(ValueError, Mismatch):
                key = int(text) if text.removeprefix("-").isdecimal() else json.loads(text)
                if type(key) is not float or math.isfinite(key):
                    return keys(key)
            raise

    def decode(data: Any) -> Any:
        if not isinstance(data, dict):
            raise expected("an object", data)
        entries = {}
        for text, value in data.items():
            if (key := key_of(text)) in entries:
                raise expected("keys that differ once they are read", text)
            try:
                entries[key] = values(value)
            except Mismatch as why:
                raise why.within(f".{text}") from None
        return entries if make is dict else make(entries)

    return decode
