"""What a task is given, and what it raises."""

import threading
from collections.abc import Callable
from typing import Any

# Progress is not stored, so a task that writes faster than the host hears loses the oldest.
PROGRESS_LIMIT = 32 * 1024


class TaskError(Exception):
    """Fails a task with a `kind` that its program can match on.

    Args:
        retry: `False` makes the failure final, even if the work has retries left.
        retry_after: The seconds to wait before the next attempt.
    """

    def __init__(
        self, kind: str, message: str = "", *, retry: bool = True, retry_after: float | None = None
    ) -> None:
        if retry_after is not None and not 0 <= retry_after < float("inf"):
            raise ValueError("`retry_after` must be a number of seconds")
        super().__init__(kind, message)
        self.kind, self.message, self.retry, self.retry_after = kind, message, retry, retry_after

    def __str__(self) -> str:
        return f"{self.kind}: {self.message}"


class TaskCancelled(BaseException):
    """Raised by `TaskContext.raise_if_cancelled`. Like asyncio's own, `except Exception` lets it pass."""


class TaskContext:
    """One attempt at a task. A task gets it by having a parameter of this type."""

    def __init__(self, task: dict[str, Any], on_progress: Callable[[], None]) -> None:
        self.session: str = task["session"]
        self.sender: str | None = task.get("sender")
        """Who sent the message that led to this work. With a scoped token, that is its identity."""
        self.work: int = task["work"]
        self.attempt: int = task["attempt"]
        """It counts from 1."""
        self.idempotency_key: str = task["idempotency_key"]
        """The same for every attempt at this work."""
        self._lease: str = task["lease"]
        self._on_progress = on_progress
        self._on_cancel: Callable[[], object] | None = None
        self._cancelled = threading.Event()
        self._lock = threading.Lock()
        self._progress = ""
        self._has_reported = False

    def progress(self, text: str) -> None:
        """Adds text to what followers of the session's events see. It never waits."""
        with self._lock:
            self._progress = (self._progress + text)[-PROGRESS_LIMIT:]
            self._has_reported = True
        self._on_progress()

    @property
    def cancelled(self) -> bool:
        """Whether the work was stopped, cancelled, timed out or given up. No result is then taken."""
        return self._cancelled.is_set()

    def raise_if_cancelled(self) -> None:
        if self.cancelled:
            raise TaskCancelled

    def wait_cancelled(self, timeout: float | None = None) -> bool:
        """Blocks until the task is cancelled or `timeout` seconds pass, and gives `cancelled`."""
        return self._cancelled.wait(timeout)

    def _take_progress(self) -> str:
        with self._lock:
            text, self._progress = self._progress, ""
        return text

    def _return_progress(self, text: str) -> None:
        with self._lock:
            self._progress = (text + self._progress)[-PROGRESS_LIMIT:]

    def _cancel(self) -> None:
        with self._lock:
            if self.cancelled:
                return
            self._cancelled.set()
        if on_cancel := self._on_cancel:
            on_cancel()
