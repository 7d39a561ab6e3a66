"""A session's controls. A control has no id, so each is repeated only in a form that cannot apply twice."""

import secrets
from collections.abc import Callable
from typing import Any

from ._encoding import given
from ._methods import call
from ._plans import Plan, Settings
from ._requests import Request, fetch
from ._wire import parse, segment
from .errors import FlatrunError, Forbidden, OutcomeUnknown, Rejected, UnknownSession
from .models import Answer, ControlOutcome, Question, Status


class Controls:
    """Each control raises `Rejected` if the host rejects it, and `OutcomeUnknown` if nobody can tell."""

    def __init__(self, id: str, settings: Settings) -> None:
        self.id = id
        self._path = f"/v1/sessions/{segment(id)}"
        self._settings = settings

    @call
    def stop(
        self, *, turn: int | None = None, reason: str | None = None, hold: bool = False
    ) -> Plan[ControlOutcome]:
        """Ends the turn and all that the session has started. With `turn`, only if that one is open."""
        body = given(reason=reason, hold=hold)
        if turn is not None:
            return (yield from self._stop_turn(turn, body))
        status = yield from self._status_if_allowed()
        if status and status.state != "idle":
            try:
                return (yield from self._stop_turn(status.turn, body))
            except Rejected as rejected:
                if rejected.outcome not in ("turn-over", "unknown-turn"):
                    raise
        return (yield from self._control("stop", body, repeatable=False))

    @call
    def withdraw(self, message: str) -> Plan[ControlOutcome]:
        """Takes back the pending message with this id."""
        return self._control("withdraw", {"id": message}, repeatable=True)

    @call
    def settle(
        self, restart: str, payload: Any = None, *, question: str | None = None
    ) -> Plan[ControlOutcome]:
        """Settles a condition with one of its restarts. `question` may be left out when only one fits."""
        return self._settle(restart, payload, question)

    @call
    def answer_question(self, payload: Any, *, question: str | None = None) -> Plan[ControlOutcome]:
        """Answers what a program asked a person."""
        return self._settle("answer", payload, question)

    @call
    def approve(self, question: str | None = None, *, always: bool = False) -> Plan[ControlOutcome]:
        """Lets work start. With `always`, the session gains the grants in the question's `meta`."""
        return self._decide("approve", {"always": always}, question, lambda it: it.condition is None)

    @call
    def deny(self, question: str | None = None, *, reason: str | None = None) -> Plan[ControlOutcome]:
        """Seals work as `denied`."""
        return self._decide("deny", given(reason=reason), question, lambda it: it.condition is None)

    @call
    def resume(self, question: str | None = None, *, fuel: int | None = None) -> Plan[ControlOutcome]:
        """Lifts a pause."""
        return self._decide("resume", given(fuel=fuel), question, lambda it: "manual-resume" in it.restarts)

    @call
    def compact(self, *, focus: str | None = None, id: str | None = None) -> Plan[ControlOutcome]:
        """Asks for a fold. `fold(outcome.id)` waits for it."""
        command = secrets.token_hex(16) if id is None else id
        body = given(focus=focus, id=command)
        outcome = yield from self._control("compact", body, repeatable=True, achieved="duplicate")
        return outcome.model_copy(update={"id": command})

    @call
    def retry(self, *, turn: int | None = None) -> Plan[ControlOutcome]:
        """Begins to run again what failed. `answer(turn=outcome.turn)` waits for that."""
        return self._control("retry", given(turn=turn), repeatable=turn is not None)

    @call
    def dismiss(self) -> Plan[ControlOutcome]:
        """Takes the session's aborted turns and rejected messages off the list of failures."""
        return self._control("dismiss", {}, repeatable=False)

    @call
    def revoke(self, grant: str | None = None) -> Plan[ControlOutcome]:
        """Removes one grant, or all of them."""
        return self._control("revoke", given(grant=grant), repeatable=True, achieved="no-grant")

    @call
    def end_program(self, name: str) -> Plan[ControlOutcome]:
        """Ends one of the session's programs, and all that it has started."""
        # A repeat could end a new program that has taken the name.
        return self._control("end-program", {"name": name}, repeatable=False)

    def _control(
        self, method: str, body: dict[str, Any], *, repeatable: bool, achieved: str | None = None
    ) -> Plan[ControlOutcome]:
        """After a lost answer, the rejection `achieved` shows that what the caller wanted now holds."""
        request = Request("POST", f"{self._path}/{method}", body=body, repeatable=repeatable)
        try:
            return parse(ControlOutcome, (yield from fetch(self._settings, request)))
        except FlatrunError as error:
            if not request.answer_lost or isinstance(error, OutcomeUnknown):
                raise
            if isinstance(error, Rejected) and error.outcome == achieved:
                return _accepted(error)
            raise OutcomeUnknown(f"`{method}` got no answer, and then: {error}") from error

    def _stop_turn(self, turn: int, body: dict[str, Any]) -> Plan[ControlOutcome]:
        try:
            return (yield from self._control("stop", body | {"turn": turn}, repeatable=True))
        except OutcomeUnknown as unknown:
            rejected = unknown.__cause__
            if not (isinstance(rejected, Rejected) and rejected.outcome == "turn-over"):
                raise
            # How the turn ended says whether the try that got no answer had stopped it.
            try:
                request = Request("GET", f"{self._path}/answer", {"turn": turn})
                ending = parse(Answer, (yield from fetch(self._settings, request)))
            except FlatrunError:
                raise unknown from rejected
            if ending.status != "stopped":
                raise rejected from None
            return _accepted(rejected, outcome="stopped", turn=turn, reason=body.get("reason"))

    def _settle(self, restart: str, payload: Any, question: str | None) -> Plan[ControlOutcome]:
        body = given(restart=restart, payload=payload)
        return self._decide("settle", body, question, lambda it: restart in it.restarts)

    def _decide(
        self, method: str, body: dict[str, Any], question: str | None, fits: Callable[[Question], bool]
    ) -> Plan[ControlOutcome]:
        """Names the question if it can, so that a repeat cannot decide the next one."""
        if question is None and (status := (yield from self._status_if_allowed())):
            fitting = [it.id for it in status.obligations + status.approvals if fits(it)]
            question = fitting[0] if len(fitting) == 1 else None
        return (yield from self._control(method, body | given(id=question), repeatable=question is not None))

    def _status(self) -> Plan[Status]:
        return parse(Status, (yield from fetch(self._settings, Request("GET", self._path))))

    def _status_if_allowed(self) -> Plan[Status | None]:
        try:
            return (yield from self._status())
        except (Forbidden, UnknownSession):
            return None


def _accepted(rejected: Rejected, **fields: Any) -> ControlOutcome:
    return rejected.control.model_copy(update={"status": "accepted", "reason": None, **fields})
