"""A TCP relay in front of the host, which breaks connections when a test says so."""

import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from rig import in_thread


@dataclass
class Fault:
    """It strikes the next request that holds `marker`."""

    marker: bytes
    reply: bytes | None = None
    """The relay gives this in place of the host, and hangs up."""
    let_through: int = 0
    """Otherwise the host gets the request, and this many bytes of its answer pass."""
    hang_up: bool = True
    """Whether the connection is then cut, or goes silent."""
    before_cut: Callable[[], object] = lambda: None


class Relay:
    def __init__(self, port: int) -> None:
        self._port = port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}"
        self.faults: list[Fault] = []
        self._sent: list[bytes] = []
        self._sockets: list[socket.socket] = []
        self._lock = threading.Lock()
        in_thread(self._accept)

    def count(self, marker: bytes) -> int:
        """How often clients have sent this."""
        return b"".join(self._sent).count(marker)

    def close(self) -> None:
        _cut(self._listener, *self._sockets)
        for each in (self._listener, *self._sockets):
            each.close()

    def _accept(self) -> None:
        while True:
            client, _ = self._listener.accept()
            host = socket.create_connection(("127.0.0.1", self._port))
            for each in (client, host):
                each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self._sockets.append(each)
            struck: list[Fault] = []
            in_thread(partial(self._requests, client, host, struck))
            in_thread(partial(self._answers, client, host, struck))

    def _requests(self, client: socket.socket, host: socket.socket, struck: list[Fault]) -> None:
        with suppress(OSError):
            while data := client.recv(65536):
                self._sent.append(data)
                with self._lock:
                    if fault := next((it for it in self.faults if it.marker in data), None):
                        self.faults.remove(fault)
                        struck.append(fault)
                if fault and fault.reply is not None:
                    client.sendall(fault.reply)
                    client.shutdown(socket.SHUT_WR)
                    while client.recv(65536):
                        pass
                    break
                host.sendall(data)
        _cut(client, host)

    def _answers(self, client: socket.socket, host: socket.socket, struck: list[Fault]) -> None:
        passed = 0
        with suppress(OSError):
            while data := host.recv(65536):
                if not struck:
                    client.sendall(data)
                    continue
                fault = struck[0]
                client.sendall(data[: max(0, fault.let_through - passed)])
                passed += len(data)
                if passed >= fault.let_through and fault.hang_up:
                    fault.before_cut()
                    break
        _cut(client, host)


def _cut(*sockets: socket.socket) -> None:
    for each in sockets:
        with suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)


def reply(status: int, error: str, *headers: str) -> bytes:
    body = f'{{"error": "{error}", "message": "from the relay"}}' if error else "<html></html>"
    head = [f"HTTP/1.1 {status} X", "connection: close", f"content-length: {len(body)}", *headers]
    return "\r\n".join([*head, "", body]).encode()
