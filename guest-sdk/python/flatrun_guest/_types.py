"""What the SDK reads from type annotations."""

import dataclasses
import inspect
import typing
from collections import Counter, OrderedDict, abc, deque
from enum import EnumType
from functools import cache
from types import GenericAlias
from typing import Annotated, Any, Literal, NamedTuple, TypeAliasType, TypeVar, Union, get_args, get_origin

T = TypeVar("T", default=Any)
ANY: Any = Any

SCALARS = frozenset([type(None), bool, int, float, str])
# Each container that an annotation may name, with the class that is made for it.
SEQUENCES: dict[Any, Any] = {
    **{kind: kind for kind in (list, tuple, set, frozenset, deque)},
    **dict.fromkeys((abc.Sequence, abc.MutableSequence, abc.Collection, abc.Iterable), list),
    **dict.fromkeys((abc.Set, abc.MutableSet), set),
}
MAPPINGS: dict[Any, Any] = {
    **{kind: kind for kind in (dict, OrderedDict, Counter)},
    **dict.fromkeys((abc.Mapping, abc.MutableMapping), dict),
}
# The one field of a pydantic model that stands for a bare value.
MODEL_ROOT = "__root__"


class Field(NamedTuple):
    name: str
    kind: Any
    required: bool
    init: bool = True
    """Whether the constructor takes it."""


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
    if isinstance(kind, type):
        return next((it.__base__ for it in kind.__mro__ if _is_constraint(it)), kind)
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


def scalar_base(kind: Any) -> type | None:
    """The type of JSON's own that `kind` is, or is derived from."""
    bases = (type(None), bool, int, float, str) if isinstance(kind, type) else ()
    return next((base for base in bases if issubclass(kind, base)), None)


def key_and_value(mapping: Any) -> tuple[Any, ...]:
    if class_of(mapping) is Counter:
        return (*(get_args(mapping) or [str]), int)
    return get_args(mapping) or (str, Any)


def is_model(kind: Any) -> bool:
    """Whether it is a model of pydantic 1. Later versions have native code, and cannot be loaded."""
    return isinstance(kind, type) and hasattr(kind, "__config__") and hasattr(kind, "__fields__")


def is_named_tuple(kind: Any) -> bool:
    base = class_of(kind)
    return isinstance(base, type) and issubclass(base, tuple) and hasattr(base, "_fields")


def is_record(kind: Any) -> bool:
    return dataclasses.is_dataclass(class_of(kind)) or typing.is_typeddict(class_of(kind)) or is_model(kind)


def runs_own_code(record: type) -> bool:
    """Whether making a dataclass or a model may do more than store its arguments."""
    if not dataclasses.is_dataclass(record):
        return is_model(record)
    # The methods that `dataclass` writes come from no file.
    codes = (
        getattr(getattr(record, name), "__code__", None) for name in ("__new__", "__init__", "__setattr__")
    )
    defaults = (inspect.getattr_static(record, it.name, None) for it in dataclasses.fields(record))
    return (
        hasattr(record, "__post_init__")
        or any(code and code.co_filename != "<string>" for code in codes)
        or any(inspect.isdatadescriptor(it) and not inspect.ismemberdescriptor(it) for it in defaults)
    )


@cache
def has_own_new(kind: type) -> bool:
    """Whether it is a subclass of a number, a string or a named tuple, and its `__new__` may convert."""
    if isinstance(kind, EnumType) or not (scalar_base(kind) or is_named_tuple(kind)):
        return False
    code = getattr(kind.__new__, "__code__", None)
    # The method that `namedtuple` writes comes from no file.
    return code is not None and code.co_filename != "<string>"


@cache
def field_names(kind: type) -> tuple[str, ...] | None:
    """None unless it is a dataclass."""
    return tuple(it.name for it in dataclasses.fields(kind)) if dataclasses.is_dataclass(kind) else None


def fields(kind: Any) -> list[Field]:
    """Those of a record or a named tuple."""
    record = class_of(kind)
    if is_model(record):
        hints = typing.get_type_hints(record)
        known = record.__fields__.values()
        return [Field(it.alias, _model_type(it, hints), bool(it.required)) for it in known]
    if dataclasses.is_dataclass(record):
        found = [(it.name, it.init and _has_no_default(it), it.init) for it in dataclasses.fields(record)]
    elif is_named_tuple(record):
        found = [(name, name not in record._field_defaults, True) for name in record._fields]
    else:
        found = [(name, name in record.__required_keys__, True) for name in record.__annotations__]
    hints, variables = typing.get_type_hints(record), getattr(record, "__parameters__", ())
    return [
        Field(name, _filled(hints.get(name, Any), variables, get_args(kind)), required, init)
        for name, required, init in found
    ]


def _has_no_default(field: dataclasses.Field[Any]) -> bool:
    return field.default is dataclasses.MISSING and field.default_factory is dataclasses.MISSING


def _model_type(field: Any, hints: dict[str, Any]) -> Any:
    kind = hints.get(field.name, field.outer_type_)
    # `conlist` and `conset` make a class of their own.
    if hasattr(kind, "item_type"):
        kind = GenericAlias(list, kind.item_type)
    return kind | None if field.allow_none else kind


def _is_constraint(kind: type) -> bool:
    """Whether it is pydantic's, and only limits the values of its base, as `conint` and `UUID4` do."""
    is_named_so = kind.__name__.startswith(("Constrained", "UUID", "FilePath", "DirectoryPath"))
    is_container = issubclass(kind, list | set | frozenset)
    return is_named_so and not is_container and _is_pydantic(kind) and not _is_pydantic(kind.__bases__[0])


def _is_pydantic(kind: type) -> bool:
    return kind.__module__.startswith("pydantic.")


def _filled(kind: Any, variables: tuple[Any, ...], arguments: tuple[Any, ...]) -> Any:
    given = dict(zip(variables, arguments, strict=False))
    if isinstance(kind, TypeVar):
        return given.get(kind, kind)
    wanted = getattr(kind, "__parameters__", ()) if get_origin(kind) else ()
    return kind[tuple(given.get(each, each) for each in wanted)] if wanted else kind
