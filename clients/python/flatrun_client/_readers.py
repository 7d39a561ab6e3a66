"""What differs between the three streams."""

import time
from collections import OrderedDict
from collections.abc import Mapping

from ._plans import Plan, Settings
from ._requests import Request, fetch
from ._wire import parse
from .errors import UnknownSession
from .events import Message, Progress, Questions, Reasoning, Text, TextDiscard, TextEnd, TurnEnding
from .models import Answer, Model, Record


class Reader:
    def __init__(self, kinds: Mapping[str, type[Model]], *, begins_with_id: bool = False) -> None:
        self.kinds = kinds
        self.begins_with_id = begins_with_id

    def connected(self, after: str | None) -> Plan[None]:
        yield from ()

    def is_new(self, event: Model) -> bool:
        return True

    def is_last(self, event: Model) -> bool:
        return False


class Journal(Reader):
    def __init__(self, settings: Settings, log_path: str | None) -> None:
        """`log_path` is given for a session's journal, which unlike the host's can be deleted."""
        super().__init__({"record": Record, "progress": Progress, "reasoning": Reasoning})
        self._settings, self._log_path = settings, log_path
        self._last: Record | None = None

    def connected(self, after: str | None) -> Plan[None]:
        # The host takes any position, even in a session that was deleted and perhaps made again.
        if not (self._log_path and after and int(after)):
            return
        page = yield from fetch(self._settings, Request("GET", self._log_path, {"after": int(after) - 1}))
        found = parse(Record, page[0]) if page else None
        if found is None or self._last not in (None, found):
            raise UnknownSession("unknown-session", f"the session's record {after} is gone", 404)
        self._last = found

    def is_new(self, event: Model) -> bool:
        if isinstance(event, Record):
            self._last = event
        return True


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
        self._connected_at = time.monotonic()

    def connected(self, after: str | None) -> Plan[None]:
        self._connected_at = time.monotonic()
        return super().connected(after)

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
