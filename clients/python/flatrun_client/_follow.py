"""Follows the streams through broken connections, and lists through their pages."""

import time
from collections import OrderedDict
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from ._plans import Broken, Emit, Plan, Read, Settings, Sleep
from ._requests import HELD, Backoff, Request, exchange, fetch
from ._sse import Parser
from ._wire import Response, parse
from .errors import UnexpectedResponse, Unreachable
from .events import Message, Progress, Questions, Reasoning, Text, TextDiscard, TextEnd, TurnEnding
from .models import Answer, Model, Record

M = TypeVar("M", bound=Model)


class Reader:
    """What is particular to one of the streams."""

    def __init__(self, kinds: Mapping[str, type[Model]], *, begins_with_id: bool = False) -> None:
        self.kinds = kinds
        self.begins_with_id = begins_with_id

    def connected(self) -> None:
        pass

    def is_new(self, event: Model) -> bool:
        return True

    def is_last(self, event: Model) -> bool:
        return False


def journal() -> Reader:
    return Reader({"record": Record, "progress": Progress, "reasoning": Reasoning})


class Conversation(Reader):
    def __init__(self, message: str | None) -> None:
        text: dict[str, type[Model]] = {"text": Text, "text-end": TextEnd, "text-discard": TextDiscard}
        super().__init__({"message": Message, "answer": Answer, "questions": Questions, **text})
        self._message = message
        self._questions: Questions | None = None

    def is_new(self, event: Model) -> bool:
        # Every connection brings the open questions again.
        if not isinstance(event, Questions):
            return True
        before, self._questions = self._questions, event
        return event != before

    def is_last(self, event: Model) -> bool:
        return bool(self._message) and isinstance(event, Answer) and event.message in (None, self._message)


class TurnEndings(Reader):
    # The host repeats the last minute. This leaves room for the clocks of several hosts.
    REMEMBERED_SECONDS = 600

    def __init__(self) -> None:
        super().__init__({"turn": TurnEnding}, begins_with_id=True)
        self._seen: OrderedDict[tuple[int, str, int], None] = OrderedDict()
        self.connected()

    def connected(self) -> None:
        self._connected_at = time.monotonic()

    def is_new(self, event: Model) -> bool:
        assert isinstance(event, TurnEnding)
        # `at` tells a repeat from the same turn of a session that was deleted and made again.
        key = (event.at, event.session, event.turn)
        if key in self._seen:
            return False
        self._seen[key] = None
        # A new connection brings the past in no order, so nothing is forgotten during that.
        if time.monotonic() - self._connected_at > self.REMEMBERED_SECONDS:
            while next(iter(self._seen))[0] < event.at - self.REMEMBERED_SECONDS * 1000:
                self._seen.popitem(last=False)
        return True


def follow(
    settings: Settings, path: str, query: dict[str, Any], after: str | None, reader: Reader
) -> Plan[None]:
    backoff = Backoff(settings.retry_for)
    while True:
        request = Request("GET", path, dict(query), headers={"accept": "text/event-stream"}, stream=True)
        if after is not None:
            request.headers["last-event-id"] = after
            request.query.pop("since", None)
        yield from exchange(settings, request, backoff)
        reader.connected()
        began, parser = time.monotonic(), Parser()
        if after is not None or not reader.begins_with_id:
            yield Emit(None, after)
        while not isinstance(chunk := (yield Read()), Broken):
            for sent in parser.feed(chunk):
                if sent.id not in (None, after):
                    after = sent.id
                    backoff.reset()
                kind = reader.kinds.get(sent.name)
                event = parse(kind, _json(sent.data)) if kind and sent.data else None
                yield Emit(event if event is not None and reader.is_new(event) else None, after)
                if event is not None and reader.is_last(event):
                    return
        if time.monotonic() - began >= HELD:
            backoff.reset()
        if (pause := backoff.next_pause()) is None:
            raise Unreachable(f"the stream broke off: {chunk.cause!r}") from chunk.cause
        yield Sleep(pause)


def _json(data: bytes) -> Any:
    return Response(200, data).json()


def read_list(settings: Settings, path: str, query: dict[str, Any], model: type[M]) -> Plan[list[M]]:
    items = yield from fetch(settings, Request("GET", path, query))
    if not isinstance(items, list):
        raise UnexpectedResponse(f"the server's answer to GET {path} is not a list")
    return [parse(model, item) for item in items]


def pages(
    settings: Settings, path: str, query: dict[str, Any], model: type[M], after: Callable[[M], dict[str, Any]]
) -> Plan[None]:
    while page := (yield from read_list(settings, path, query, model)):
        for item in page:
            yield Emit(item)
        query = query | after(page[-1])
