"""Controls and questions, also when an answer is lost."""

import pytest
from relay import Fault, Relay
from rig import ASK, FOREVER, finish, records, until, work

from flatrun_client import Client, OutcomeUnknown, Rejected, Session

COMMAND = work("shell", {"command": "echo hello"})


def test_stop_and_withdraw(session: Session) -> None:
    first, second = (session.submit([FOREVER], topic="work", delivery="queue").id for _ in range(2))
    assert session.withdraw(second).outcome == "withdrawn"
    assert session.stop(reason="enough").outcome == "stopped"
    assert (session.answer(first).status, session.answer(first).reason) == ("stopped", "enough")
    assert session.stop().outcome == "idle"
    with pytest.raises(Rejected) as raised:
        session.withdraw(second)
    assert raised.value.outcome == "not-pending"


def test_a_control_for_no_session_is_rejected(session: Session) -> None:
    with pytest.raises(Rejected, match="unknown-session"):
        session.stop()


def test_a_question_is_answered(session: Session) -> None:
    assert session.send([ASK, ASK], topic="work", id="m").status == "blocked"
    first, second = session.questions()
    assert (first.condition, first.meta["question"]) == ("need-elicit", "Ship it?")
    with pytest.raises(Rejected, match="ambiguous"):
        session.answer_question("yes")
    session.settle("reject", question=second.id)
    assert session.answer_question(False).id == first.id
    settled = [{"restart": "answer", "payload": False}, {"restart": "reject", "payload": None}]
    assert finish(session, "m") == settled


def test_approvals_and_grants(session: Session) -> None:
    session.send([COMMAND], topic="work", id="denied")
    session.deny(reason="not now")
    assert finish(session, "denied")["kind"] == "denied"
    session.send([COMMAND], topic="work", id="approved")
    session.approve(always=True)
    assert finish(session, "approved")[0]["stdout"] == "hello\n"
    [grant] = session.grants()
    session.revoke(grant.grant)
    assert session.grants() == []


def test_retry_and_dismiss(session: Session) -> None:
    session.send(None, topic="abort")
    assert session.answer(turn=session.retry().turn).turn == 2
    session.dismiss()
    assert session.status().failed is None


def test_resume(session: Session) -> None:
    assert session.send(None, topic="spin").status == "paused"
    [pause] = session.questions()
    assert session.resume(fuel=1000).id == pause.id
    session.stop()


def test_a_repeated_compact_folds_once(session: Session, relayed: Session, relay: Relay) -> None:
    session.send("hello")
    relay.faults.append(Fault(b"/compact"))
    command = relayed.compact(focus="greetings").id
    assert command and session.fold(command)
    assert [it["status"] for it in records(session, "control-outcome")] == ["accepted", "rejected"]


def test_a_repeated_stop_spares_the_next_turn(session: Session, relayed: Session, relay: Relay) -> None:
    for _ in range(2):
        session.submit([FOREVER], topic="work", delivery="queue")
    relay.faults.append(Fault(b"/stop"))
    outcome = relayed.stop()
    assert (outcome.outcome, outcome.turn, relay.count(b"/stop")) == ("stopped", 1, 2)
    until(lambda: session.status().turn == 2)
    assert session.status().state == "running"
    session.stop()


def test_a_stop_that_never_arrived_is_made_again(session: Session, relayed: Session, relay: Relay) -> None:
    message = session.submit([FOREVER], topic="work").id
    relay.faults.append(Fault(b"/stop", reply=b""))
    relayed.stop()
    assert session.answer(message).status == "stopped"


def test_a_stop_that_cannot_name_its_turn_is_not_repeated(
    client: Client, session: Session, relay: Relay
) -> None:
    session.submit([FOREVER], topic="work")
    token = client.create_token("ada", can="stop", sessions=session.id).token
    relay.faults.append(Fault(b"/stop"))
    with Client(relay.url, token) as blind, pytest.raises(OutcomeUnknown):
        blind.session(session.id).stop()
    assert relay.count(b"/stop") == 1


def test_a_repeated_approval_spares_the_next_question(
    session: Session, relayed: Session, relay: Relay
) -> None:
    session.send([COMMAND, COMMAND], topic="chain", id="m")
    [first] = session.questions()
    relay.faults.append(Fault(b"/approve", before_cut=lambda: session.answer("m")))
    with pytest.raises(OutcomeUnknown):
        relayed.approve()
    [second] = session.questions()
    assert second.id != first.id

    relay.faults.append(Fault(b"/approve", reply=b""))
    assert relayed.approve().id == second.id
    assert len(finish(session, "m")) == 2


@pytest.mark.parametrize("control", ["retry", "dismiss"])
def test_a_control_with_no_target_is_not_repeated(
    session: Session, relayed: Session, relay: Relay, control: str
) -> None:
    session.send(None, topic="abort")
    relay.faults.append(Fault(f"/{control}".encode()))
    with pytest.raises(OutcomeUnknown):
        getattr(relayed, control)()
    assert len(records(session, "control-outcome")) == 1
