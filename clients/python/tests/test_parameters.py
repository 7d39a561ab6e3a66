"""How a function's hints and docstring become a tool, and input becomes its arguments."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import date
from enum import Enum
from typing import Annotated, Any, Literal, TypedDict

import pytest
from jsonschema import Draft202012Validator
from pydantic import BaseModel, Field

from flatrun_client import TaskContext, TaskError, Worker
from flatrun_client._worker.parameters import Parameters
from flatrun_client._worker.task import Task

CONTEXT = TaskContext({"session": "s", "work": 1, "attempt": 1, "idempotency_key": "k", "lease": "l"}, print)


class Colour(Enum):
    RED = "red"


class Tree(TypedDict, total=False):
    name: str
    children: list[Tree]


@dataclass
class Line:
    item: str
    tree: Tree | None = None
    tags: list[str] = field(default_factory=list)


class Customer(BaseModel):
    name: str = Field(alias="fullName")
    born: date | None = None


def order(
    customer: Customer,
    lines: list[Line],
    cx: TaskContext,
    *,
    cents: Annotated[int, Field(gt=0)] = 1,
    schema: Literal["a", "b"] = "a",
    colour: Colour = Colour.RED,
    due: date | None = None,
) -> None:
    """Places an order.

    It is final.

    Args:
        customer: Who pays.
        cents (int): The price, as in
            this: 500.

    Returns:
        Nothing.
    """


def test_hints_and_the_docstring_become_the_declaration() -> None:
    declared = Task(order, "order", None, True).declaration
    assert declared["description"] == "Places an order.\n\nIt is final.\n\nReturns:\n    Nothing."
    schema = declared["parameters"]
    assert (schema["type"], schema["required"]) == ("object", ["customer", "lines"])
    assert set(schema["properties"]) == {"customer", "lines", "cents", "schema", "colour", "due"}
    cents = {
        "type": "integer",
        "exclusiveMinimum": 0,
        "default": 1,
        "description": "The price, as in this: 500.",
    }
    assert schema["properties"]["cents"] == cents
    assert schema["properties"]["customer"]["description"] == "Who pays."


GOOD = {"customer": {"fullName": "Ada"}, "lines": [{"item": "tea", "tree": {"children": [{"name": "a"}]}}]}


def test_input_becomes_typed_arguments() -> None:
    parameters = Parameters(order, {})
    input = GOOD | {"cents": 5.0, "colour": "red", "due": "2030-01-02"}
    assert parameters.schema and Draft202012Validator(parameters.schema).is_valid(input)
    arguments = parameters.arguments(input, CONTEXT)
    assert type(arguments["cents"]) is int
    assert arguments == {
        "customer": Customer(fullName="Ada"),
        "lines": [Line("tea", {"children": [{"name": "a"}]})],
        "cents": 5,
        "colour": Colour.RED,
        "due": date(2030, 1, 2),
        "cx": CONTEXT,
    }


@pytest.mark.parametrize(
    ("input", "place"),
    [
        (GOOD | {"cents": "5"}, "cents"),
        (GOOD | {"cents": True}, "cents"),
        (GOOD | {"cents": 0}, "cents"),
        (GOOD | {"cents": 1.5}, "cents"),
        (GOOD | {"schema": "c"}, "schema"),
        (GOOD | {"cx": {}}, "cx"),
        (
            GOOD | {"lines": [{"item": "a", "tree": {"children": [{"name": 1}]}}]},
            "lines.0.tree.children.0.name",
        ),
        (GOOD | {"customer": {}}, "customer.fullName"),
        (None, "customer"),
        ([], "the input"),
    ],
)
def test_what_the_schema_refuses_is_invalid_input(input: Any, place: str) -> None:
    parameters = Parameters(order, {})
    assert parameters.schema and not Draft202012Validator(parameters.schema).is_valid(input)
    with pytest.raises(TaskError, match=f"invalid-input: {place}: ") as raised:
        parameters.arguments(input, CONTEXT)
    assert not raised.value.retry


@pytest.mark.parametrize(
    ("hint", "input", "argument", "is_tool"),
    [
        (dict, {"a": [1.0]}, {"a": [1.0]}, True),
        (Any, None, None, True),
        (Any, 2**70, 2**70, True),
        (Line, {"item": "tea"}, Line("tea"), True),
        (Tree, {"children": [{}]}, {"children": [{}]}, True),
        (Customer | Line | None, {"fullName": "Ada"}, Customer(fullName="Ada"), True),
        (int, 3, 3, False),
        (tuple[int, str], [1, "a"], (1, "a"), False),
    ],
)
def test_a_parameter_named_input_takes_the_whole(hint: Any, input: Any, argument: Any, is_tool: bool) -> None:
    def task(cx: TaskContext, input: Any) -> None: ...

    task.__annotations__ = {"cx": TaskContext, "input": hint}
    parameters = Parameters(task, {})
    assert parameters.arguments(input, CONTEXT) == {"input": argument, "cx": CONTEXT}
    assert (parameters.schema is not None) == is_tool
    if parameters.schema:
        assert parameters.schema["type"] == "object"
        assert hint is Any or Draft202012Validator(parameters.schema).is_valid(input)


class Lenient(BaseModel):
    count: int


def test_a_pydantic_model_keeps_its_own_config() -> None:
    def task(input: Lenient) -> None: ...

    assert Parameters(task, {}).arguments({"count": "5", "other": 1}, CONTEXT) == {"input": Lenient(count=5)}


def starred(*numbers: int) -> None: ...
def opaque(worker: Worker) -> None: ...
def callback(then: Callable[[], None]) -> None: ...
def generator() -> Iterator[int]:
    yield 1


@pytest.mark.parametrize("function", [starred, opaque, callback, generator])
def test_a_function_that_cannot_be_a_task_is_refused(function: Callable[..., Any]) -> None:
    with pytest.raises(TypeError):
        Worker("http://127.0.0.1", "token", "jobs").task(function)


def test_a_name_must_be_valid_and_new() -> None:
    worker = Worker("http://127.0.0.1", "token", "jobs")
    assert worker.task(order) is order
    for name in ("order", "two words", "x" * 60):
        with pytest.raises(ValueError):
            worker.task(name=name)(order)
