"""Renews the leases of the running tasks, from a thread of its own so that a task may block."""

import threading

from .._encoding import encode, given
from .connection import Connection, Link, Outage
from .context import TaskContext
from .task import well_formed

LEASES_IN_A_CALL = 1000
# This many with the most progress still fit in a request's body.
REPORTS_IN_A_CALL = 32
SHORTEST_INTERVAL = 0.05


class Heartbeats:
    def __init__(self, link: Link) -> None:
        self._link = link
        self._connection = Connection(link)
        self._running: dict[str, TaskContext] = {}
        self._due = threading.Event()
        # Held while sending, so that progress arrives in order.
        self._sending = threading.Lock()

    def add(self, context: TaskContext) -> None:
        self._running[context._lease] = context

    def remove(self, context: TaskContext) -> None:
        del self._running[context._lease]

    def send_soon(self) -> None:
        self._due.set()

    def flush(self, context: TaskContext) -> None:
        """Sends the last of a task's progress, which the host would not take after the result."""
        if context._has_reported:
            with self._sending:
                if context._progress and not self._link.ended.is_set():
                    self._send({context: context._take_progress()})

    def cancel_all(self) -> None:
        for context in self._running.copy().values():
            context._cancel()

    def run(self) -> None:
        try:
            while not self._link.ended.wait(SHORTEST_INTERVAL):
                self._due.wait(self._link.heartbeat_seconds - SHORTEST_INTERVAL)
                self._due.clear()
                # A first failure may only be a connection that the host closed while it was idle.
                if not self._send_all():
                    self._send_all()
        finally:
            with self._sending:
                self._connection.close()

    def _send_all(self) -> bool:
        """Says whether every call was answered. One that fails keeps no other from being made."""
        quiet: list[TaskContext] = []
        reporting: list[TaskContext] = []
        for context in self._running.copy().values():
            if not context.cancelled:
                (reporting if context._progress else quiet).append(context)
        answered = True
        for start in range(0, len(quiet), LEASES_IN_A_CALL):
            with self._sending:
                answered &= self._send(dict.fromkeys(quiet[start : start + LEASES_IN_A_CALL], ""))
        for start in range(0, len(reporting), REPORTS_IN_A_CALL):
            with self._sending:
                some = reporting[start : start + REPORTS_IN_A_CALL]
                answered &= self._send({it: it._take_progress() for it in some})
        return answered

    def _send(self, progress: dict[TaskContext, str]) -> bool:
        leases = [
            given(session=context.session, lease=context._lease, progress=well_formed(text) or None)
            for context, text in progress.items()
        ]
        body = encode({"leases": leases})
        try:
            over = set(self._connection.try_once("POST", "/heartbeat", body, self._link.timeout)["over"])
        except Outage:
            for context, text in progress.items():
                context._return_progress(text)
            return False
        for context in progress:
            if context._lease in over:
                context._cancel()
        return True
