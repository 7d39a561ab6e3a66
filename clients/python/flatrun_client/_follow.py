"""Follows the streams through broken connections, and lists through their pages."""

import time
from collections.abc import Callable
from typing import Any, TypeVar

from ._plans import Broken, Emit, Plan, Read, Settings, Sleep
from ._readers import Reader
from ._requests import HELD, Backoff, Request, exchange, fetch
from ._sse import Parser
from ._wire import Response, parse
from .errors import UnexpectedResponse, Unreachable
from .models import Model

M = TypeVar("M", bound=Model)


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
        yield from reader.connected(after)
        began, parser = time.monotonic(), Parser()
        if after is not None or not reader.begins_with_id:
            yield Emit(None, after)
        while not isinstance(chunk := (yield Read()), Broken):
            for sent in parser.feed(chunk):
                if sent.id not in (None, after):
                    after = sent.id
                    backoff.reset()
                kind = reader.kinds.get(sent.name)
                event = parse(kind, Response(200, sent.data).json()) if kind and sent.data else None
                yield Emit(event if event is not None and reader.is_new(event) else None, after)
                if event is not None and reader.is_last(event):
                    return
        if time.monotonic() - began >= HELD:
            backoff.reset()
        if (pause := backoff.next_pause()) is None:
            raise Unreachable(f"the stream broke off: {chunk.cause!r}") from chunk.cause
        yield Sleep(pause)


def read_list(settings: Settings, path: str, query: dict[str, Any], model: type[M]) -> Plan[list[M]]:
    return fetch_list(settings, Request("GET", path, query), model)


def fetch_list(settings: Settings, request: Request, model: type[M]) -> Plan[list[M]]:
    items = yield from fetch(settings, request)
    if not isinstance(items, list):
        raise UnexpectedResponse(f"the server's answer to {request.method} {request.path} is not a list")
    return [parse(model, item) for item in items]


def pages(
    settings: Settings, path: str, query: dict[str, Any], model: type[M], after: Callable[[M], dict[str, Any]]
) -> Plan[None]:
    while page := (yield from read_list(settings, path, query, model)):
        for item in page:
            yield Emit(item)
        query = query | after(page[-1])
