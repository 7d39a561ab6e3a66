"""Sends one request, and sends it again where that is safe."""

import math
import random
import time
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlencode

from ._encoding import encode
from ._plans import Authorize, Broken, Plan, Send, Settings, Sleep
from ._wire import Response
from .errors import FlatrunError, OutcomeUnknown, Overloaded, Rejected, TooLarge, Unreachable, WaitTimeout

BODY_LIMIT = 20 << 20
# Enough for a component at its limit, in base64.
ADOPTION_LIMIT = 24 << 20
FIRST_PAUSE, LONGEST_PAUSE = 0.05, 2.0
# A wait or a stream that stayed open for this many seconds had reached a host.
HELD = 1.0
# For how many seconds a slow request may get no byte.
SLOW_SILENCE = 3600.0


class Backoff:
    """The pauses between the tries of one outage."""

    def __init__(self, retry_for: float) -> None:
        self._retry_for = retry_for
        self.reset()

    def reset(self) -> None:
        self._pause = FIRST_PAUSE
        self._give_up_at: float | None = None

    def next_pause(self, asked: float = 0) -> float | None:
        """`None` once the outage has lasted too long."""
        now = time.monotonic()
        if self._give_up_at is None:
            self._give_up_at = now + self._retry_for
        left = self._give_up_at - now
        if left <= asked:
            return None
        pause = self._pause * random.uniform(0.5, 1)
        self._pause = min(self._pause * 2, LONGEST_PAUSE)
        return min(asked + pause, left)


@dataclass
class Request:
    method: str
    path: str
    query: dict[str, Any] = field(default_factory=dict)
    body: Any = None
    headers: dict[str, str] = field(default_factory=dict)
    repeatable: bool = True
    """Whether it does no harm if the host carries it out twice."""
    waits: bool = False
    """Whether the host holds it open until something happens."""
    slow: bool = False
    """Whether the host may rightly take longer over it than `max_silence`."""
    timeout: float | None = None
    stream: bool = False
    body_limit: int = BODY_LIMIT
    answer_lost: bool = False
    """Set once a try may have been carried out, but gave no answer."""


def fetch(settings: Settings, request: Request) -> Plan[Any]:
    response = yield from exchange(settings, request, Backoff(settings.retry_for))
    return response.json() if response.body else None


def exchange(settings: Settings, request: Request, backoff: Backoff) -> Plan[Response]:
    """Gives a 2xx, or raises."""
    target = f"{request.path}?{urlencode(request.query, doseq=True)}" if request.query else request.path
    body = None if request.body is None else encode(request.body)
    if body and len(body) > request.body_limit:
        # The host would hang up while it is being sent, which looks like an outage.
        why = f"the request's body is over the limit of {request.body_limit} bytes"
        raise TooLarge("too-large", why, 413)
    deadline = math.inf if request.timeout is None else time.monotonic() + request.timeout
    silence = max(settings.max_silence, SLOW_SILENCE) if request.slow else settings.max_silence
    authorization, just_renewed = (yield Authorize()), False
    while True:
        began = time.monotonic()
        if began >= deadline:
            raise WaitTimeout(f"no answer came within {request.timeout} s")
        headers = {**request.headers, "authorization": authorization}
        timeout = min(silence, deadline - began)
        result = yield Send(request.method, target, headers, body, timeout, request.stream)
        if isinstance(result, Response) and 200 <= result.status < 300:
            return result
        held = request.waits and time.monotonic() - began >= HELD

        if isinstance(result, Response) and result.status == 401:
            refused, authorization = authorization, (yield Authorize())
            if authorization == refused or (just_renewed and not held):
                raise result.error()
            just_renewed = True
            continue

        error, lost = _judge(result)
        request.answer_lost |= lost
        if lost and not request.repeatable:
            raise OutcomeUnknown(f"{request.method} {request.path} may have taken effect: {error}") from error
        # A wait has no keep-alive. Asking again after a silence is how a dead connection is left behind.
        silent = request.waits and isinstance(result, Broken) and result.silent
        if not silent:
            if held and (result.sent if isinstance(result, Broken) else result.status == 504):
                backoff.reset()
            pause = backoff.next_pause(result.asked_pause() if isinstance(result, Response) else 0)
            if pause is None:
                raise error
            yield Sleep(max(0, min(pause, deadline - time.monotonic())))
        else:
            backoff.reset()
        authorization, just_renewed = (yield Authorize()), False


def _judge(result: Response | Broken) -> tuple[FlatrunError, bool]:
    """Raises an error that is final. Otherwise gives it, and whether the request may have taken effect."""
    if isinstance(result, Broken):
        error: FlatrunError = Unreachable(f"no host answered: {result.cause!r}")
        error.__cause__ = result.cause
        return error, result.sent
    error = result.error()
    if isinstance(error, Rejected) or result.status not in (429, 502, 503, 504):
        raise error
    return error, result.status != 429 and not isinstance(error, Overloaded)
