"""One thread's calls to the host, which are tried again until a host answers."""

import http.client
import math
import ssl
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import SplitResult

from .._drivers import Token
from .._requests import LONGEST_PAUSE, Backoff
from .._wire import Response, bearer
from ..errors import HostError, TooLarge, UnexpectedResponse, Unreachable
from .task import log
from .transport import Transport

LONGEST_TIMEOUT = 120.0


class GaveUp(Exception):
    """The worker is ending, so the call is not tried again."""


class Outage(Exception):
    """One try failed in a way that may pass."""

    def __init__(self, why: object, *, sent: bool, pause: float = 0) -> None:
        super().__init__(why)
        self.sent, self.pause = sent, pause


@dataclass
class Link:
    """What the connections of one run share."""

    url: SplitResult
    path: str
    token: Token = field(repr=False)
    tls: ssl.SSLContext | None
    declared: bool = False
    lease_seconds: float = 30
    heartbeat_seconds: float = 1
    draining: threading.Event = field(default_factory=threading.Event)
    """Set once no more work is to be taken."""
    ended: threading.Event = field(default_factory=threading.Event)

    def take_terms(self, terms: dict[str, Any]) -> None:
        self.lease_seconds, self.heartbeat_seconds = terms["lease_ms"] / 1000, terms["heartbeat_ms"] / 1000

    @property
    def timeout(self) -> float:
        """Short enough that a dead connection is replaced while a lease still holds."""
        return min(max(self.lease_seconds / 3, 1), 10)


class Connection:
    def __init__(self, link: Link) -> None:
        self._link = link
        self._transport = Transport(link.url, link.tls)
        self.answer_lost = False
        """Whether a try of the last call may have been carried out, but gave no answer."""

    def call(
        self, method: str, route: str, body: bytes, *, timeout: float, needed: Callable[[], bool]
    ) -> dict[str, Any]:
        """Tries until a host answers, or the call is no longer `needed`. A refusal is raised."""
        self.answer_lost, backoff, tries = False, None, 0
        while not self._link.ended.is_set() and needed():
            began = time.monotonic()
            try:
                return self.try_once(method, route, body, timeout)
            except Outage as outage:
                self.answer_lost |= outage.sent
                tries += 1
                # One failure is usual: the host closes a connection that was idle.
                if tries == 2 and needed():
                    log.warning("%s %s failed, and is being tried again: %s", method, route or "/", outage)
                if time.monotonic() - began >= timeout:
                    # The host or the network may only be slow.
                    timeout = min(timeout * 2, LONGEST_TIMEOUT)
                backoff = backoff or Backoff(math.inf)
                self._link.ended.wait(min(backoff.next_pause(outage.pause) or 0, LONGEST_PAUSE))
        raise GaveUp

    def try_once(self, method: str, route: str, body: bytes, timeout: float) -> dict[str, Any]:
        authorization = self._authorization()
        response = self._exchange(method, route, body, timeout, authorization)
        if response.status == 401 and (renewed := self._authorization()) != authorization:
            response = self._exchange(method, route, body, timeout, renewed)
        try:
            if response.status != 200:
                raise response.error()
            if not isinstance(answer := response.json(), dict):
                raise UnexpectedResponse("the server's answer is not an object")
            return answer
        except (HostError, UnexpectedResponse) as error:
            if response.status == 413:
                raise TooLarge("too-large", getattr(error, "message", str(error)), 413) from None
            # A proxy answers in its own way, even with 404, while it has no host behind it.
            from_proxy = self._link.declared and isinstance(error, UnexpectedResponse)
            if from_proxy or response.status == 429 or response.status >= 500:
                raise Outage(error, sent=True, pause=response.asked_pause()) from error
            raise

    def interrupt(self) -> None:
        """Ends the try that another thread is blocked in."""
        self._transport.interrupt()

    def close(self) -> None:
        self._transport.close()

    def _authorization(self) -> str:
        token = self._link.token
        try:
            return bearer(token() if callable(token) else token)
        except Exception as error:
            # A function that has worked before may depend on a service that is away for now.
            if self._link.declared:
                raise Outage(f"the token's function failed: {error!r}", sent=False) from error
            raise

    def _exchange(self, method: str, route: str, body: bytes, timeout: float, authorization: str) -> Response:
        sent = False
        try:
            self._transport.connect(self._link.timeout)
            sent = True
            return self._transport.exchange(method, self._link.path + route, authorization, body, timeout)
        except (OSError, http.client.HTTPException) as error:
            self.close()
            if isinstance(error, ssl.SSLCertVerificationError) and not self._link.declared:
                raise Unreachable(f"the host's certificate is not trusted: {error}") from error
            raise Outage(repr(error), sent=sent) from error
