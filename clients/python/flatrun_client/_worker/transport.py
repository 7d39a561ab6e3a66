"""One kept-alive HTTP connection, made to cost little processor time, since a chain waits for it each step.

`http.client` connects, and reads any answer but the host's usual one. For that one it is left out, as
reading the headers its way takes longer than all the rest of a step.
"""

import http.client
import re
import socket
import ssl
from contextlib import suppress
from io import BufferedReader
from types import SimpleNamespace
from typing import Any
from urllib.parse import SplitResult

from .._wire import Response

# A whole head of a 200 that has a length, and nothing else that bears on the body or the connection.
USUAL_HEAD = re.compile(
    rb"HTTP/1\.1 200 OK\r\n"
    rb"(?:content-length: (\d{1,9})\r\n|(?!content-length:|transfer-encoding:|connection:)[^\r\n]+\r\n)+\r\n",
    re.IGNORECASE,
)


class Transport:
    """Its methods raise `OSError` or `HTTPException`, after which it must be closed."""

    def __init__(self, url: SplitResult, tls: ssl.SSLContext | None) -> None:
        self._host = url.netloc.encode("idna").decode()
        self._http = (
            http.client.HTTPSConnection(self._host, context=tls)
            if url.scheme == "https"
            else http.client.HTTPConnection(self._host)
        )

    def connect(self, timeout: float) -> None:
        if self._http.sock is None:
            self._http.timeout = timeout
            self._http.connect()

    def exchange(self, method: str, path: str, authorization: str, body: bytes, timeout: float) -> Response:
        sock = self._http.sock
        if sock.gettimeout() != timeout:
            sock.settimeout(timeout)
        head = (
            f"{method} {path} HTTP/1.1\r\nhost: {self._host}\r\nauthorization: {authorization}\r\n"
            f"content-type: application/json\r\ncontent-length: {len(body)}\r\n\r\n"
        )
        sock.sendall(head.encode() + body)
        with sock.makefile("rb") as reader:
            usual = USUAL_HEAD.match(reader.peek())
            if not (usual and usual[1]):
                return self._read_any(reader)
            reader.read(usual.end())
            answer = reader.read(length := int(usual[1]))
        if len(answer) < length:
            raise http.client.IncompleteRead(answer, length - len(answer))
        return Response(200, answer)

    def _read_any(self, reader: BufferedReader) -> Response:
        source: Any = SimpleNamespace(makefile=lambda _: reader)
        with http.client.HTTPResponse(source) as response:
            response.begin()
            body = response.read()
        if response.will_close:
            self.close()
        return Response(response.status, body, response.getheader("retry-after"))

    def interrupt(self) -> None:
        """Ends the exchange that another thread is blocked in."""
        if sock := self._http.sock:
            with suppress(OSError):
                socket.socket.shutdown(sock, socket.SHUT_RDWR)

    def close(self) -> None:
        self._http.close()
