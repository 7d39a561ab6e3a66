"""What the SDK reads from type annotations."""

import dataclasses
import typing
from enum import EnumType
from functools import cache
from typing import Annotated, Any, Literal, NamedTuple, TypeAliasType, TypeVar, Union, get_args, get_origin

T = TypeVar("T", default=Any)
ANY: Any = Any


class Field(NamedTuple):
    name: str
    kind: Any
    required: bool


def resolve(kind: Any) -> Any:
    """The type behind an alias, an annotation, a NewType or a variable that was left open."""
    origin = get_origin(kind)
    if isinstance(kind, TypeAliasType):
        return resolve(kind.__value__)
    if isinstance(origin, TypeAliasType):
        return resolve(_filled(origin.__value__, origin.__type_params__, get_args(kind)))
    if isinstance(kind, TypeVar):
        return resolve(kind.__default__) if kind.has_default() else Any
    if isinstance(kind, typing.NewType):
        return resolve(kind.__supertype__)
    if origin is Annotated:
        return resolve(get_args(kind)[0])
    return type(None) if kind is None else kind


def choices(kind: Any) -> list[Any]:
    """The members of a union, or the one type."""
    kind = resolve(kind)
    if get_origin(kind) is Union:
        return [choice for member in get_args(kind) for choice in choices(member)]
    return [kind]


def class_of(kind: Any) -> Any:
    return get_origin(kind) or kind


def members(kind: Any) -> list[Any]:
    """Those of a Literal or an Enum. Any other type has none."""
    if get_origin(kind) is Literal:
        return list(get_args(kind))
    return list(kind) if isinstance(kind, EnumType) else []


def is_record(kind: Any) -> bool:
    return dataclasses.is_dataclass(class_of(kind)) or typing.is_typeddict(class_of(kind))


@cache
def fields(kind: Any) -> list[Field]:
    """Those of a dataclass or a TypedDict."""
    record = class_of(kind)
    if dataclasses.is_dataclass(record):
        required = {
            field.name: field.default is dataclasses.MISSING and field.default_factory is dataclasses.MISSING
            for field in dataclasses.fields(record)
            if field.init
        }
    else:
        required = {name: name in record.__required_keys__ for name in record.__annotations__}
    hints, variables = typing.get_type_hints(record), getattr(record, "__parameters__", ())
    return [Field(name, _filled(hints[name], variables, get_args(kind)), required[name]) for name in required]


def prepare(kind: Any, seen: set[Any]) -> None:
    """Reads every annotation within `kind` as the program is built, so that no run has to."""
    for choice in set(choices(kind)) - seen:
        seen.add(choice)
        for inner in [field.kind for field in fields(choice)] if is_record(choice) else get_args(choice):
            prepare(inner, seen)


def _filled(kind: Any, variables: tuple[Any, ...], arguments: tuple[Any, ...]) -> Any:
    given = dict(zip(variables, arguments, strict=False))
    if isinstance(kind, TypeVar):
        return given.get(kind, kind)
    wanted = getattr(kind, "__parameters__", ()) if get_origin(kind) else ()
    return kind[tuple(given.get(each, each) for each in wanted)] if wanted else kind
