"""A slot is a thread that has one task at a time: it starts it, runs it and sends its result."""

import asyncio
import secrets
from collections.abc import Mapping
from typing import Any

from .._encoding import encode
from ..errors import HostError, Invalid, TooLarge, UnknownSession
from .connection import Connection, Link
from .context import TaskContext, TaskError
from .heartbeats import Heartbeats
from .task import Task, failure, log

Started = dict[str, Any] | None


class Slot:
    def __init__(
        self, link: Link, tasks: Mapping[str, Task], heartbeats: Heartbeats, loop: asyncio.AbstractEventLoop
    ) -> None:
        self._link, self._tasks, self._heartbeats, self._loop = link, tasks, heartbeats, loop
        self._names = encode(list(tasks))
        self.connection = Connection(link)

    def take(self, session: str) -> None:
        """Starts an offer, and goes on for as long as each result brings the session's next task."""
        started = self._start(session, secrets.token_hex(16), may_exist=False)
        while started:
            self._link.take_terms(started)
            context = TaskContext(started, self._heartbeats.send_soon)
            self._heartbeats.add(context)
            try:
                if self._link.ended.is_set():
                    return
                result = self._tasks[started["name"]].attempt(started.get("input"), context, self._loop)
                self._heartbeats.flush(context)
                started = None if context.cancelled else self._finish(context, result)
            finally:
                self._heartbeats.remove(context)

    def _start(self, session: str, lease: str, *, may_exist: bool) -> Started:
        def needed() -> bool:
            # Work that a lost try has started would be abandoned if this gave up.
            return may_exist or self.connection.answer_lost or not self._link.draining.is_set()

        body = b'{"session":%b,"lease":"%b","tasks":%b}' % (encode(session), lease.encode(), self._names)
        try:
            answer = self.connection.call("POST", "/start", body, timeout=self._link.timeout, needed=needed)
        except UnknownSession:
            return None
        return answer.get("task")

    def _finish(self, context: TaskContext, result: bytes) -> Started:
        try:
            return self._send_result(context, result)
        except (Invalid, TooLarge) as refusal:
            # The lease stands, so the program can still be told why.
            kind = "too-large" if isinstance(refusal, TooLarge) else "invalid-output"
            message = f"the host refused the task's result: {refusal.message}"
            return self._send_result(context, failure(TaskError(kind, message, retry=False)))

    def _send_result(self, context: TaskContext, result: bytes) -> Started:
        following = None if self._link.draining.is_set() else secrets.token_hex(16)
        body = b'{"session":%b,"lease":"%b",%b' % (encode(context.session), context._lease.encode(), result)
        if following:
            body += b',"next":{"lease":"%b","tasks":%b}' % (following.encode(), self._names)
        try:
            timeout = self._link.timeout
            answer = self.connection.call(
                "POST", "/result", body + b"}", timeout=timeout, needed=lambda: True
            )
        except HostError as error:
            if error.error not in ("task-over", "unknown-session"):
                raise
            if not self.connection.answer_lost:
                log.info(
                    "a result came too late for work %s of the session %s", context.work, context.session
                )
                return None
            # The try that got no answer may have been stored, and have started the next task.
            return self._start(context.session, following, may_exist=True) if following else None
        return answer.get("task")
