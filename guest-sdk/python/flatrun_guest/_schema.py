"""The JSON Schema of a type that `parse` can read."""

from collections.abc import Mapping, Sequence
from typing import Any, get_args

from ._types import choices, class_of, fields, is_record, members

_NAMES = {type(None): "null", bool: "boolean", int: "integer", float: "number", str: "string"}


def schema(kind: Any, within: tuple[Any, ...] = ()) -> dict[str, Any]:
    schemas = [_schema_of_one(choice, within) for choice in choices(kind)]
    return schemas[0] if len(schemas) == 1 else {"anyOf": schemas}


def _schema_of_one(kind: Any, within: tuple[Any, ...]) -> dict[str, Any]:
    base, arguments = class_of(kind), get_args(kind)
    # A type that holds itself is described down to its first return.
    if base is Any or base is object or kind in within:
        return {}
    within = (*within, kind)
    if base in _NAMES:
        return {"type": _NAMES[base]}
    if allowed := members(kind):
        return {"enum": allowed}
    if is_record(kind):
        properties = {field.name: schema(field.kind, within) for field in fields(kind)}
        required = [field.name for field in fields(kind) if field.required]
        return {"type": "object", "properties": properties, "required": required}
    if base is tuple and arguments and arguments[-1] is not ...:
        items = [schema(argument, within) for argument in arguments]
        return {"type": "array", "prefixItems": items, "minItems": len(items), "maxItems": len(items)}
    if base in (list, Sequence, tuple, set, frozenset):
        return {"type": "array", "items": schema(arguments[0] if arguments else Any, within)}
    if base in (dict, Mapping):
        return {"type": "object", "additionalProperties": schema(arguments[1] if arguments else Any, within)}
    raise TypeError(f"JSON cannot be read as {kind}")
