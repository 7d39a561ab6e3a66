"""A process that carries out a host's work."""

import asyncio
import re
import signal
import ssl
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from queue import SimpleQueue
from typing import Any, TypeVar, overload
from urllib.parse import quote

from ._drivers import Token
from ._wire import segment, split_url
from ._worker.connection import Link
from ._worker.run import Order, Run
from ._worker.task import Task

F = TypeVar("F", bound=Callable[..., Any])

EXECUTOR_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")


class Worker:
    """Offers functions to a host as tasks.

    Args:
        url: The host, as in `http://127.0.0.1:7070`.
        token: A token that has `work:NAME`, or a function that gives the current one.
        name: The `NAME` of `[worker.NAME]` in the host's config.
        concurrency: How many tasks may run at once.
        tls: The certificates to trust or to present, in place of the usual ones.
    """

    def __init__(
        self, url: str, token: Token, name: str, *, concurrency: int = 8, tls: ssl.SSLContext | None = None
    ) -> None:
        if concurrency < 1:
            raise ValueError("`concurrency` must be at least 1")
        self.name = name
        self._url, self._token, self._concurrency, self._tls = split_url(url), token, concurrency, tls
        self._path = f"{quote(self._url.path, safe='/%')}/v1/workers/{segment(name)}"
        self._tasks: dict[str, Task] = {}
        # A signal's handler may put to this kind of queue, whatever lock its thread holds.
        self._orders: SimpleQueue[Order] = SimpleQueue()
        self._running = threading.Lock()

    @overload
    def task(
        self, function: F, /, *, name: str | None = ..., description: str | None = ..., repeatable: bool = ...
    ) -> F: ...
    @overload
    def task(
        self, /, *, name: str | None = ..., description: str | None = ..., repeatable: bool = ...
    ) -> Callable[[F], F]: ...
    def task(
        self,
        function: Callable[..., Any] | None = None,
        /,
        *,
        name: str | None = None,
        description: str | None = None,
        repeatable: bool = False,
    ) -> Any:
        """Declares a function as a task, and gives it back unchanged.

        Args:
            name: In place of the function's name.
            description: In place of its docstring.
            repeatable: Whether it is safe to run again after a worker vanished in the middle of it.
        """

        def declare(function: F) -> F:
            task = name or getattr(function, "__name__", "")
            if self._running.locked():
                raise RuntimeError("tasks must be declared before the worker runs")
            if not task or not EXECUTOR_NAME.fullmatch(f"{self.name}_{task}"):
                raise ValueError(f"`{self.name}_{task}` must be at most 64 letters, digits, `_` and `-`")
            if task in self._tasks:
                raise ValueError(f"the worker has a task `{task}` already")
            self._tasks[task] = Task(function, task, description, repeatable)
            return function

        return declare if function is None else declare(function)

    def run(self) -> None:
        """Carries out work until `stop`, SIGTERM or SIGINT. A second signal ends it at once.

        It waits for a host that is away. It raises `Unauthorized`, `Forbidden` or `UnknownWorker`.
        """
        with self._stopping_on_signals():
            asyncio.run(self.serve())

    async def serve(self) -> None:
        """As `run`, with async tasks on the caller's loop. It handles no signal; cancelling it ends it."""
        if not self._tasks:
            raise ValueError("the worker has no tasks")
        if not self._running.acquire(blocking=False):
            raise RuntimeError("the worker is running already")
        link, orders = Link(self._url, self._path, self._token, self._tls), self._orders
        try:
            run = Run(link, self._tasks, self._concurrency, orders, asyncio.get_running_loop())
            ended: Future[BaseException | None] = Future()
            ended.set_running_or_notify_cancel()
            threading.Thread(target=lambda: ended.set_result(run.supervise()), daemon=True).start()
            if error := await asyncio.wrap_future(ended):
                raise error
        finally:
            # Before the loop cancels the async tasks, so that this is not sent as their failure.
            link.ended.set()
            orders.put("end")
            self._orders = SimpleQueue()
            self._running.release()

    def stop(self, *, now: bool = False) -> None:
        """Has the worker take no more work, and end once the host has the result of each running task.

        With `now` it cancels them, and leaves their leases to run out. Any thread may call it.
        """
        self._orders.put("end" if now else "drain")

    @contextmanager
    def _stopping_on_signals(self) -> Iterator[None]:
        signalled = False

        def restore() -> None:
            for number, handler in before.items():
                signal.signal(number, signal.SIG_DFL if handler is None else handler)

        def handle(*_: object) -> None:
            nonlocal signalled
            self.stop(now=signalled)
            if signalled:
                # An async task that blocks the loop can still hold the process. A third signal ends it.
                restore()
            signalled = True

        is_main = threading.current_thread() is threading.main_thread()
        before = {it: signal.signal(it, handle) for it in (signal.SIGTERM, signal.SIGINT) if is_main}
        try:
            yield
        finally:
            restore()
