"""One run of a worker: the threads that poll, send heartbeats and fill the slots, and how they end."""

import asyncio
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from queue import SimpleQueue
from typing import Literal

from .._encoding import encode
from ..errors import HostError
from .connection import Connection, GaveUp, Link
from .heartbeats import Heartbeats
from .slot import Slot
from .task import Task, log

POLL_SECONDS = 25
MOST_OFFERS = 1000

# `drain` lets the running tasks finish, and `end` does not. An error ends the run and is raised from it.
Order = Literal["drain", "end"] | BaseException


class Run:
    def __init__(
        self,
        link: Link,
        tasks: Mapping[str, Task],
        concurrency: int,
        orders: SimpleQueue[Order],
        loop: asyncio.AbstractEventLoop,
    ) -> None:
        self._link, self._tasks, self._concurrency = link, tasks, concurrency
        self._orders, self._loop = orders, loop
        self._heartbeats = Heartbeats(link)
        self._polls = Connection(link)
        self._offers: SimpleQueue[str | None] = SimpleQueue()
        self._changed = threading.Condition()
        self._busy = self._slots = 0

    def supervise(self) -> BaseException | None:
        """Blocks until the run is over, and gives the error that ended it."""
        self._spawn("poll", self._poll)
        self._spawn("heartbeats", self._heartbeats.run)
        while (order := self._orders.get()) == "drain":
            if not self._link.draining.is_set():
                self._stop_polling()
                log.info("the worker takes no more work, and waits for %s tasks", self._busy)
                self._spawn("drain", self._end_when_idle)
        self._link.ended.set()
        self._stop_polling()
        self._heartbeats.cancel_all()
        self._heartbeats.send_soon()
        for _ in range(self._slots):
            self._offers.put(None)
        return order if isinstance(order, BaseException) else None

    def _spawn(self, name: str, body: Callable[[], None]) -> None:
        def guarded() -> None:
            try:
                body()
            except GaveUp:
                pass
            except BaseException as error:
                self._orders.put(error)

        # A daemon, so that a task which ignores its cancellation cannot keep the process alive.
        threading.Thread(target=guarded, name=f"flatrun-{name}", daemon=True).start()

    def _stop_polling(self) -> None:
        with self._changed:
            self._link.draining.set()
            self._changed.notify_all()
        self._polls.interrupt()

    def _end_when_idle(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self._busy == 0)
        self._orders.put("end")

    def _takes_work(self) -> bool:
        return not self._link.draining.is_set()

    def _declare(self) -> None:
        body = encode({"tasks": [task.declaration for task in self._tasks.values()]})
        terms = self._polls.call("PUT", "", body, timeout=self._link.timeout, needed=self._takes_work)
        self._link.take_terms(terms)
        self._link.declared = True
        log.info("the worker has declared %s", ", ".join(self._tasks))

    def _poll(self) -> None:
        with closing(self._polls):
            self._declare()
            while True:
                with self._changed:
                    self._changed.wait_for(lambda: self._busy < self._concurrency or not self._takes_work())
                    room = min(self._concurrency - self._busy, MOST_OFFERS)
                for session in self._wait_for_offers(room)[:room]:
                    self._assign(session)

    def _wait_for_offers(self, room: int) -> list[str]:
        body = encode({"tasks": list(self._tasks), "max": room, "wait_ms": POLL_SECONDS * 1000})
        began = time.monotonic()
        try:
            answer = self._polls.call(
                "POST", "/poll", body, timeout=POLL_SECONDS + 10, needed=self._takes_work
            )
        except HostError as error:
            if error.error != "undeclared":
                raise
            self._declare()
            answer = {"offers": []}
        offers: list[str] = answer["offers"]
        if not offers:
            # A host that is closing may answer at once, again and again.
            self._link.draining.wait(0.05 - (time.monotonic() - began))
        return offers

    def _assign(self, session: str) -> None:
        with self._changed:
            if not self._takes_work():
                return
            self._busy += 1
            if self._busy > self._slots:
                self._slots += 1
                self._spawn(f"slot-{self._slots}", self._fill_slot)
            self._offers.put(session)

    def _fill_slot(self) -> None:
        slot = Slot(self._link, self._tasks, self._heartbeats, self._loop)
        with closing(slot.connection):
            while (session := self._offers.get()) is not None:
                with suppress(GaveUp):
                    slot.take(session)
                with self._changed:
                    self._busy -= 1
                    self._changed.notify_all()
