"""Does the I/O of plans with httpx, blocking or with `await`."""

import asyncio
import inspect
import ssl
import time
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Generator, Iterator
from contextlib import AsyncExitStack, ExitStack
from typing import Any

import httpx

from ._plans import Authorize, Broken, Emit, Plan, Read, Send, Sleep
from ._wire import Response, bearer, split_url
from .errors import Unreachable

Token = str | Callable[[], str]
AsyncToken = str | Callable[[], str | Awaitable[str]]

CONNECT_TIMEOUT = 10.0
# With a limit, waits and streams could take every connection and hold back a stop.
LIMITS = httpx.Limits(max_connections=None, max_keepalive_connections=32)
ENDED = Broken(EOFError("the stream ended"), sent=True)


def _request(http: httpx.Client | httpx.AsyncClient, url: str, send: Send) -> httpx.Request:
    timeout = httpx.Timeout(send.timeout, connect=min(send.timeout, CONNECT_TIMEOUT))
    headers = send.headers | ({"content-type": "application/json"} if send.body else {})
    return http.build_request(
        send.method, url + send.target, headers=headers, content=send.body, timeout=timeout
    )


def _broken(error: httpx.RequestError) -> Broken:
    cause: BaseException | None = error
    while cause:
        if isinstance(cause, ssl.SSLCertVerificationError):
            raise Unreachable(f"the host's certificate is not trusted: {cause}") from error
        cause = cause.__cause__ or cause.__context__
    unsent = isinstance(error, httpx.ConnectError | httpx.ConnectTimeout | httpx.ProxyError)
    return Broken(error, sent=not unsent, silent=isinstance(error, httpx.ReadTimeout))


def _response(response: httpx.Response, body: bytes) -> Response:
    return Response(response.status_code, body, response.headers.get("retry-after"))


class BlockingDriver:
    def __init__(self, url: str, token: Token, tls: ssl.SSLContext | None) -> None:
        self._url, self._token = split_url(url).geturl(), token
        self.http = httpx.Client(limits=LIMITS, verify=tls or True)

    def drive(self, plan: Plan[Any]) -> Generator[Emit, None, None]:
        """Gives what the plan emits, and last what it returns."""
        chunks: Iterator[bytes] = iter(())
        result: Any = None
        with ExitStack() as stream:
            while True:
                try:
                    step, result = plan.send(result), None
                except StopIteration as end:
                    stream.close()
                    yield Emit(end.value)
                    return
                if isinstance(step, Authorize):
                    result = bearer(self._token() if callable(self._token) else self._token)
                    continue
                try:
                    match step:
                        case Sleep():
                            time.sleep(step.seconds)
                        case Emit():
                            yield step
                        case Read():
                            result = next(chunks, ENDED)
                        case Send(stream=False):
                            response = self.http.send(_request(self.http, self._url, step))
                            result = _response(response, response.content)
                        case Send():
                            stream.close()
                            response = self.http.send(_request(self.http, self._url, step), stream=True)
                            stream.callback(response.close)
                            result = _response(response, b"" if response.is_success else response.read())
                            chunks = response.iter_bytes()
                except httpx.RequestError as error:
                    result = _broken(error)


class AsyncDriver:
    def __init__(self, url: str, token: AsyncToken, tls: ssl.SSLContext | None) -> None:
        self._url, self._token = split_url(url).geturl(), token
        self.http = httpx.AsyncClient(limits=LIMITS, verify=tls or True)

    async def drive(self, plan: Plan[Any]) -> AsyncGenerator[Emit, None]:
        """Gives what the plan emits, and last what it returns."""
        chunks: AsyncIterator[bytes] | None = None
        result: Any = None
        async with AsyncExitStack() as stream:
            while True:
                try:
                    step, result = plan.send(result), None
                except StopIteration as end:
                    await stream.aclose()
                    yield Emit(end.value)
                    return
                if isinstance(step, Authorize):
                    token = self._token() if callable(self._token) else self._token
                    result = bearer(await token if inspect.isawaitable(token) else token)
                    continue
                try:
                    match step:
                        case Sleep():
                            await asyncio.sleep(step.seconds)
                        case Emit():
                            yield step
                        case Read():
                            result = await anext(chunks, ENDED) if chunks else ENDED
                        case Send(stream=False):
                            response = await self.http.send(_request(self.http, self._url, step))
                            result = _response(response, response.content)
                        case Send():
                            await stream.aclose()
                            response = await self.http.send(_request(self.http, self._url, step), stream=True)
                            stream.push_async_callback(response.aclose)
                            body = b"" if response.is_success else await response.aread()
                            result, chunks = _response(response, body), response.aiter_bytes()
                except httpx.RequestError as error:
                    result = _broken(error)
