"""A handle on one session."""

import base64
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from . import _follow, _readers
from ._controls import Controls
from ._drivers import AsyncDriver, BlockingDriver
from ._encoding import given
from ._methods import Async, Blocking, Items, call, iterate
from ._plans import Plan, Settings
from ._requests import Request, fetch
from ._wire import parse, segment
from .errors import FlatrunError
from .events import JournalEvent, StreamEvent
from .models import Answer, Grant, KvEntry, OpenProgram, Question, Receipt, Record, Status

Delivery = Literal["queue", "steer", "interrupt_immediate"]


@dataclass(frozen=True)
class Attachment:
    media_type: str
    data: bytes = field(repr=False)


class _Session(Controls):
    @call
    def send(
        self,
        body: Any,
        *,
        topic: str | None = None,
        delivery: Delivery | None = None,
        id: str | None = None,
        attachments: Sequence[Attachment] = (),
        cwd: str | None = None,
        timeout: float | None = None,
    ) -> Plan[Answer]:
        """Sends a message, and waits until its turn ends or can go no further by itself."""
        fields = given(topic=topic, delivery=delivery, id=id, cwd=cwd, wait=True)
        return parse(Answer, (yield from self._post(body, fields, attachments, timeout)))

    @call
    def submit(
        self,
        body: Any,
        *,
        topic: str | None = None,
        delivery: Delivery | None = None,
        id: str | None = None,
        attachments: Sequence[Attachment] = (),
        cwd: str | None = None,
    ) -> Plan[Receipt]:
        """Sends a message, and returns once it is stored."""
        fields = given(topic=topic, delivery=delivery, id=id, cwd=cwd)
        receipt = parse(Receipt, (yield from self._post(body, fields, attachments, None)))
        # An id that was made here can only be a duplicate of this call's own earlier try.
        return receipt.model_copy(update={"duplicate": False}) if id is None else receipt

    @call
    def answer(
        self, message: str | None = None, *, turn: int | None = None, timeout: float | None = None
    ) -> Plan[Answer]:
        """Waits for the answer to the message with this id, or to a turn."""
        query = given(message=message, turn=turn)
        request = Request("GET", f"{self._path}/answer", query, waits=True, timeout=timeout)
        return parse(Answer, (yield from fetch(self._settings, request)))

    @call
    def fold(self, command: str, *, timeout: float | None = None) -> Plan[Record | None]:
        """Waits for the last record of a `compact`. `None` if the session can go no further by itself."""
        request = Request("GET", f"{self._path}/fold", {"command": command}, waits=True, timeout=timeout)
        record = yield from fetch(self._settings, request)
        return None if record is None else parse(Record, record)

    @call
    def status(self) -> Plan[Status]:
        return self._status()

    @call
    def questions(self) -> Plan[list[Question]]:
        """The open conditions and approvals, those of child sessions included."""
        status = yield from self._status()
        return status.obligations + status.approvals

    @call
    def grants(self) -> Plan[list[Grant]]:
        return _follow.read_list(self._settings, f"{self._path}/grants", {}, Grant)

    @call
    def programs(self) -> Plan[list[OpenProgram]]:
        """The programs that it has started and that have not ended, without their sources."""
        return _follow.read_list(self._settings, f"{self._path}/programs", {}, OpenProgram)

    @call
    def program(self, name: str) -> Plan[OpenProgram]:
        """One of them, with its source."""
        request = Request("GET", f"{self._path}/programs/{segment(name)}")
        return parse(OpenProgram, (yield from fetch(self._settings, request)))

    @call
    def kv(self, key: str | None = None) -> Plan[list[KvEntry]]:
        """The entries of every program, or only those under one key."""
        return _follow.read_list(self._settings, f"{self._path}/kv", given(key=key), KvEntry)

    @call
    def transcript(self, *, full: bool = False) -> Plan[list[dict[str, Any]]]:
        """The cells that a model would see. With `full`, also those that are folded away."""
        return fetch(self._settings, Request("GET", f"{self._path}/transcript", {"full": str(full).lower()}))

    @call
    def delete(self) -> Plan[int]:
        """Stops the session, and erases it with its children. Gives how many sessions that was."""
        # A repeat could erase a new session that has taken the id.
        deleted = yield from fetch(self._settings, Request("DELETE", self._path, repeatable=False))
        return int(deleted["sessions"])

    @iterate
    def log(self, *, after: int = 0) -> Plan[Items[Record] | None]:
        """The journal as it stands, from the record after this `seq`."""
        path = f"{self._path}/log"
        return _follow.pages(self._settings, path, {"after": after}, Record, lambda it: {"after": it.seq})

    @iterate
    def events(self, *, after: int | str | None = None) -> Plan[Items[JournalEvent] | None]:
        """The journal and then each new record, with the progress of work."""
        cursor = None if after is None else str(after)
        reader = _readers.Journal(self._settings, f"{self._path}/log")
        return _follow.follow(self._settings, f"{self._path}/events", {}, cursor, reader)

    @iterate
    def stream(
        self, *, message: str | None = None, after: str | None = None
    ) -> Plan[Items[StreamEvent] | None]:
        """The conversation, for end users. With `message`, what follows from that one, up to its answer."""
        reader = _readers.Conversation(message)
        return _follow.follow(self._settings, f"{self._path}/stream", given(message=message), after, reader)

    def _post(
        self, body: Any, fields: dict[str, Any], attachments: Sequence[Attachment], timeout: float | None
    ) -> Plan[Any]:
        attached = [
            {"media_type": it.media_type, "data": base64.b64encode(it.data).decode()} for it in attachments
        ]
        message = {"id": secrets.token_hex(16), **fields, "body": body, "attachments": attached}
        path = f"{self._path}/messages"
        request = Request("POST", path, body=message, waits="wait" in fields, timeout=timeout)
        try:
            return (yield from fetch(self._settings, request))
        except FlatrunError as error:
            error.message_id = message["id"]
            raise


class Session(_Session, Blocking):
    """Get one from `Client.session`. The session begins with its first message."""

    def __init__(self, id: str, settings: Settings, driver: BlockingDriver) -> None:
        super().__init__(id, settings)
        self._driver = driver


class AsyncSession(_Session, Async):
    """Get one from `AsyncClient.session`. The session begins with its first message."""

    def __init__(self, id: str, settings: Settings, driver: AsyncDriver) -> None:
        super().__init__(id, settings)
        self._driver = driver
