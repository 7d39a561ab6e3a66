"""Calls a guardrail's functions, and checks what they return."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from .._cells import ToolCall, User
from .._context import Context
from .._functions import place
from .._json import Misfit, dumps, loads
from .._work import Work
from ._view import ModelCall, NamedResult, model_call, model_input

T = TypeVar("T")


class Refuse(Exception):
    """Raise it to turn down what a guardrail's function was given. The reason is shown in its place."""

    def __init__(self, reason: str) -> None:
        if not isinstance(reason, str):
            raise TypeError(f"`reason` must be a string, not {reason!r:.60}")
        super().__init__(reason)
        self.reason = reason


@dataclass(frozen=True)
class Checks:
    on_user_message: Callable[[Context, User], str] | None
    on_model_call: Callable[[Context, ModelCall], ModelCall | None] | None
    on_tool_call: Callable[[Context, ToolCall], ToolCall | None] | None
    on_tool_result: Callable[[Context, NamedResult], str] | None
    on_text: Callable[[Context, str], str] | None


class Checker:
    """The functions in one run. Each method gives what is let through."""

    def __init__(self, checks: Checks, cx: Context) -> None:
        self._checks, self._cx = checks, cx
        # A reply usually repeats its assistant cell, and a function that counts must count it once.
        self._texts = {"": ""}

    def user_message(self, message: User) -> str:
        function = self._checks.on_user_message
        return self._text_from(function, message) if function else message.text

    def tool_result(self, result: NamedResult) -> str:
        function = self._checks.on_tool_result
        return self._text_from(function, result) if function else result.text

    def tool_input(self, work: Work) -> Any:
        function = self._checks.on_tool_call
        if not function:
            return work.input
        call_id, before = work.call_id or "", dumps(work.input)
        call = self._call_from(function, ToolCall(call_id, work.executor, loads(before)))
        if (call.id, call.name) != (call_id, work.executor):
            raise Misfit(f"{place(function)} may change a call's arguments, but not its id or name")
        return work.input if dumps(call.arguments) == before else call.arguments

    def model_input(self, work: Work) -> Any:
        function = self._checks.on_model_call
        if not function or work.executor != "model":
            return work.input
        call = model_call(work)
        before = dumps(model_input(call, work))
        after = model_input(self._call_from(function, call), work)
        return work.input if dumps(after) == before else after

    def text(self, text: str) -> str:
        function = self._checks.on_text
        if function and text not in self._texts:
            try:
                self._texts[text] = self._text_from(function, text)
            except Refuse as refusal:
                self._texts[text] = refusal.reason
        return self._texts.get(text, text)

    def value(self, value: Any) -> Any:
        """Checks each string, key and number in JSON data. It gives `value` itself if none has changed."""
        if not self._checks.on_text:
            return value
        checked = self._rewritten(value)
        return value if checked == value else checked

    def _rewritten(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self._rewritten(item) for item in value]
        if isinstance(value, dict):
            members: dict[str, Any] = {}
            for key, item in value.items():
                name = checked = self.text(key)
                # Two keys can become the same, and neither's value may be lost.
                count = 1
                while name in members:
                    count += 1
                    name = f"{checked} ({count})"
                members[name] = self._rewritten(item)
            return members
        if value is None or isinstance(value, bool):
            return value
        text = value if isinstance(value, str) else dumps(value)
        return value if self.text(text) == text else self.text(text)

    def _text_from(self, function: Callable[[Context, T], str], given: T) -> str:
        text = function(self._cx, given)
        if not isinstance(text, str):
            advice = "must return the text to let through, or raise `Refuse`"
            raise Misfit(f"{place(function)} returned {type(text).__name__}, and {advice}")
        return text

    def _call_from(self, function: Callable[[Context, T], T | None], given: T) -> T:
        call = function(self._cx, given)
        if call is not None and not isinstance(call, type(given)):
            advice = f"must return a {type(given).__name__} or None, or raise `Refuse`"
            raise Misfit(f"{place(function)} returned {type(call).__name__}, and {advice}")
        return given if call is None else call
