"""The JSON Schema of a type that `parse` can read."""

from typing import Any, get_args

from ._text_forms import text_form
from ._types import (
    MAPPINGS,
    MODEL_ROOT,
    SEQUENCES,
    choices,
    class_of,
    fields,
    is_named_tuple,
    is_record,
    key_and_value,
    members,
    scalar_base,
)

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
    if allowed := members(kind):
        return {"enum": allowed}
    if is_record(kind):
        properties = {field.name: schema(field.kind, within) for field in fields(kind)}
        if MODEL_ROOT in properties:
            return properties[MODEL_ROOT]
        required = [field.name for field in fields(kind) if field.required]
        return {"type": "object", "properties": properties, "required": required}
    if scalar := scalar_base(base):
        return {"type": _NAMES[scalar]}
    if isinstance(base, type) and (form := text_form(base)):
        return {"type": "string", **form.schema}
    if is_named_tuple(kind):
        base, arguments = tuple, tuple(field.kind for field in fields(kind))
    if base is tuple and arguments and arguments[-1] is not ...:
        items = [schema(argument, within) for argument in arguments]
        return {"type": "array", "prefixItems": items, "minItems": len(items), "maxItems": len(items)}
    if base in SEQUENCES:
        return {"type": "array", "items": schema(arguments[0] if arguments else Any, within)}
    if base in MAPPINGS:
        return {"type": "object", "additionalProperties": schema(key_and_value(kind)[1], within)}
    raise TypeError(f"JSON cannot be read as {kind}")
