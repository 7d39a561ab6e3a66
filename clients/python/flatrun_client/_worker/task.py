"""Declares one task, and makes one attempt at it."""

import asyncio
import inspect
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from queue import SimpleQueue
from typing import Any

from .._encoding import encode, given
from . import docstrings
from .context import TaskContext, TaskError
from .parameters import Parameters

log = logging.getLogger("flatrun_client.worker")

OUTPUT_LIMIT = 8 << 20
MESSAGE_LIMIT = 32 << 10


class Task:
    def __init__(
        self, function: Callable[..., Any], name: str, description: str | None, repeatable: bool
    ) -> None:
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise TypeError("a task returns one result, so it cannot be a generator")
        text, descriptions = docstrings.split(inspect.getdoc(getattr(function, "func", function)) or "")
        self._function, self._name = function, name
        self._parameters = Parameters(function, descriptions)
        self.declaration = given(
            name=name,
            description=(text or None) if description is None else description,
            parameters=self._parameters.schema,
            repeatable=repeatable,
        )

    def attempt(self, input: Any, context: TaskContext, loop: asyncio.AbstractEventLoop) -> bytes:
        """Gives the `output` or the `failure` of the result, as a member of a JSON object."""
        try:
            output = self._function(**self._parameters.arguments(input, context))
            if inspect.isawaitable(output):
                output = _await_on(loop, output, context)
            return _output(output)
        except TaskError as error:
            return failure(error)
        except BaseException as error:
            if not context.cancelled:
                log.exception("the task %s failed in the session %s", self._name, context.session)
            return failure(TaskError("error", _describe(error)))


def failure(error: TaskError) -> bytes:
    wait = None if error.retry_after is None else round(error.retry_after * 1000)
    kind, message = (well_formed(str(text)[:MESSAGE_LIMIT]) for text in (error.kind, error.message))
    fields = given(kind=kind, message=message, retry=bool(error.retry), retry_after_ms=wait)
    return b'"failure":' + encode(fields)


def well_formed(text: str) -> str:
    """A file name that is not UTF-8 holds half of a surrogate pair, which cannot be sent."""
    return text.encode(errors="replace").decode()


def _describe(error: BaseException) -> str:
    with suppress(Exception):
        return f"{type(error).__name__}: {error}"
    return type(error).__name__


def _output(value: Any) -> bytes:
    try:
        text = encode(value)
    except (TypeError, ValueError, RecursionError) as why:
        raise TaskError("invalid-output", f"the task's result is not JSON: {why}", retry=False) from None
    if len(text) > OUTPUT_LIMIT:
        message = f"the task's result has {len(text)} bytes, and the limit is {OUTPUT_LIMIT}"
        raise TaskError("too-large", message, retry=False)
    return b'"output":' + text


def _await_on(loop: asyncio.AbstractEventLoop, awaitable: Awaitable[Any], context: TaskContext) -> Any:
    """Blocks until the awaitable has ended, which after a cancellation includes its clean-up."""
    ended: SimpleQueue[tuple[Any, BaseException | None]] = SimpleQueue()

    async def run() -> None:
        try:
            task = asyncio.current_task()
            assert task
            context._on_cancel = lambda: loop.is_closed() or loop.call_soon_threadsafe(task.cancel)
            if context.cancelled:
                task.cancel()
            ended.put((await awaitable, None))
        except BaseException as error:
            # Even `SystemExit`, which would otherwise end the loop and every other task.
            ended.put((None, error))

    asyncio.run_coroutine_threadsafe(run(), loop)
    output, error = ended.get()
    if error is not None:
        raise error
    return output
