"""Makes a JSON Schema from a function's parameters, and reads input into its arguments."""

import inspect
import json
import typing
from collections.abc import Callable
from contextlib import suppress
from types import SimpleNamespace
from typing import Annotated, Any

from pydantic import ConfigDict, PydanticUndefinedAnnotation, PydanticUserError, TypeAdapter, ValidationError
from pydantic.fields import FieldInfo
from pydantic.json_schema import GenerateJsonSchema
from typing_extensions import NotRequired

from .._encoding import encode
from . import typed_dicts
from .context import TaskContext, TaskError

WHOLE_INPUT = "input"
SHOWN_MISTAKES = 20


class Parameters:
    def __init__(self, function: Callable[..., Any], descriptions: dict[str, str]) -> None:
        self._contexts: list[str] = []
        fields: dict[str, Any] = {}
        defaults: dict[str, Any] = {}
        for name, parameter in inspect.signature(function).parameters.items():
            if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
                raise TypeError(f"a task takes its arguments by name, so it cannot have `{parameter}`")
            hint = _hint(function, parameter)
            if hint in (TaskContext, TaskContext | None):
                self._contexts.append(name)
                continue
            typed_dicts.adapt(hint)
            if isinstance(parameter.default, FieldInfo):
                hint = Annotated[hint, parameter.default]
            elif parameter.default is not parameter.empty:
                hint, defaults[name] = NotRequired[hint], parameter.default
            fields[name] = hint
        self._takes_whole = list(fields) == [WHOLE_INPUT]
        self._has_default = WHOLE_INPUT in defaults

        arguments = typed_dicts.make("Arguments", fields)
        # A pydantic model within keeps its own config.
        arguments.__pydantic_config__ = ConfigDict(strict=True, extra="forbid")
        try:
            self._adapter: TypeAdapter[dict[str, Any]] = TypeAdapter(arguments)
            schema = self._adapter.json_schema(schema_generator=_Untitled)
        except (PydanticUserError, PydanticUndefinedAnnotation) as why:
            raise TypeError(f"a parameter of the task cannot be read from JSON: {why}") from why
        schema.pop("title", None)
        for name, described in schema["properties"].items():
            if descriptions.get(name):
                described.setdefault("description", descriptions[name])
            if name in defaults:
                with suppress(TypeError, ValueError):
                    described["default"] = json.loads(encode(defaults[name]))
        self.schema = _of_whole_input(schema) if self._takes_whole else schema
        """`None` if the input cannot be an object, and so the task is no tool."""

    def arguments(self, input: Any, context: TaskContext) -> dict[str, Any]:
        if input is None and (self._has_default or not self._takes_whole):
            input = {}
        elif self._takes_whole:
            input = {WHOLE_INPUT: input}
        # Only for JSON text does strict pydantic take an object as a dataclass, or a string as a date.
        text = json.dumps(input)
        try:
            arguments = self._adapter.validate_json(text)
        except ValidationError:
            try:
                # To JSON Schema 5.0 is an integer.
                arguments = self._adapter.validate_json(json.dumps(json.loads(text, parse_float=_number)))
            except ValidationError as why:
                raise TaskError("invalid-input", _explain(why), retry=False) from None
        for name in self._contexts:
            arguments[name] = context
        return arguments


class _Untitled(GenerateJsonSchema):
    """A title that repeats a field's name only costs a model tokens."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def _hint(function: Callable[..., Any], parameter: inspect.Parameter) -> Any:
    if parameter.annotation is parameter.empty:
        return Any
    # One at a time, since the return type may be a name that only a type checker imports.
    holder = SimpleNamespace(__annotations__={"hint": parameter.annotation})
    inner = inspect.unwrap(getattr(function, "func", function))
    names = getattr(inner, "__globals__", None) or vars(inspect.getmodule(inner) or holder)
    try:
        return typing.get_type_hints(holder, names, include_extras=True)["hint"]
    except NameError as why:
        raise TypeError(f"the type of `{parameter.name}` must be defined in its module: {why}") from why


def _of_whole_input(wrapper: dict[str, Any]) -> dict[str, Any] | None:
    definitions = wrapper.get("$defs", {})

    def objects(schema: dict[str, Any]) -> list[dict[str, Any]]:
        if "$ref" in schema:
            return objects(definitions[schema["$ref"].rpartition("/")[2]])
        if branches := schema.get("anyOf") or schema.get("oneOf"):
            return [found for branch in branches for found in objects(branch)]
        is_object = schema.get("type", "object") == "object" and not {"enum", "const"} & set(schema)
        return [{"type": "object", **schema}] if is_object else []

    if not (found := objects(wrapper["properties"][WHOLE_INPUT])):
        return None
    schema = found[0] if len(found) == 1 else {"type": "object", "anyOf": found}
    return schema | ({"$defs": definitions} if '"$ref"' in json.dumps(schema) else {})


def _number(text: str) -> int | float:
    number = float(text)
    return int(number) if number.is_integer() and abs(number) <= 2**53 else number


def _explain(error: ValidationError) -> str:
    mistakes = error.errors(include_url=False, include_input=False)[:SHOWN_MISTAKES]
    return "; ".join(f"{'.'.join(map(str, it['loc'])) or 'the input'}: {it['msg']}" for it in mistakes)
