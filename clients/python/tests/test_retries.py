"""Trying again."""

import math
import time
from email.utils import formatdate

import pytest
from relay import Fault, Relay, reply
from rig import PATIENCE, Host, in_thread, records, until, work

import flatrun_client as fc
from flatrun_client import Client, Session
from flatrun_client._requests import LONGEST_PAUSE, Backoff


def test_a_message_whose_answer_is_lost_counts_once(relayed: Session, relay: Relay) -> None:
    relay.faults += [Fault(b"/messages"), Fault(b"/messages", let_through=130)]
    assert relayed.send(1, topic="add").reply == 1
    relay.faults.append(Fault(b"/messages"))
    receipt = relayed.submit(1, topic="add")
    assert (receipt.duplicate, relayed.answer(receipt.id).reply, relay.count(b"/messages")) == (False, 2, 5)


def test_a_wait_rides_out_a_kill_of_the_host(host: Host, session: Session) -> None:
    session.send(1, topic="add")
    waiting = in_thread(lambda: session.send([work("timer", {"ms": 1500})], topic="work"))
    until(lambda: session.status().turn == 2)
    with host.killed():
        sent_meanwhile = in_thread(lambda: session.send(1, topic="add", delivery="queue"))
        with Client(host.url, host.token, retry_for=0.1) as hasty, pytest.raises(fc.Unreachable):
            # It is known not to have arrived, so its outcome is not in doubt.
            hasty.session(session.id).dismiss()
    assert (waiting.result(PATIENCE).status, sent_meanwhile.result(PATIENCE).reply) == ("done", 2)
    assert len(records(session, "turn-ended")) == 3


def test_a_wait_leaves_a_dead_connection(host: Host, session: Session, relay: Relay) -> None:
    relay.faults.append(Fault(b"/messages", hang_up=False))
    with Client(relay.url, host.token, max_silence=0.5, retry_for=0) as client:
        assert client.session(session.id).send(1, topic="add").reply == 1


def test_refusals_that_pass_are_tried_again(relayed: Session, relay: Relay) -> None:
    replies = [reply(429, "overloaded", "retry-after: 0"), reply(503, "closing"), reply(502, "")]
    relay.faults += [Fault(b"/messages", reply=it) for it in replies]
    assert relayed.send(None, topic="abort").turn == 1
    relay.faults.append(Fault(b"/dismiss", reply=reply(503, "too-many-connections")))
    assert relayed.dismiss().outcome == "dismissed"


@pytest.mark.parametrize(
    "when", ["3600", formatdate(time.time() + 7200, usegmt=True)], ids=["seconds", "date"]
)
def test_a_retry_after_past_the_bound_is_not_waited_for(relayed: Session, relay: Relay, when: str) -> None:
    relay.faults.append(Fault(b"/messages", reply=reply(429, "overloaded", f"retry-after: {when}")))
    with pytest.raises(fc.Overloaded):
        relayed.send(1, topic="add")
    assert relay.count(b"/messages") == 1


def test_pauses_grow_and_honour_what_is_asked() -> None:
    backoff = Backoff(math.inf)
    pauses = [backoff.next_pause() or 0 for _ in range(10)]
    assert pauses[0] <= 0.05 and LONGEST_PAUSE / 2 <= pauses[-1] <= LONGEST_PAUSE
    assert (backoff.next_pause(30) or 0) >= 30
    assert Backoff(0).next_pause() is None


@pytest.mark.parametrize(
    ("answer", "error"),
    [
        (reply(500, "store"), fc.HostFailure),
        (reply(418, "new-name"), fc.HostError),
        (reply(200, ""), fc.UnexpectedResponse),
        (reply(301, "", "location: /healthz"), fc.UnexpectedResponse),
    ],
    ids=["store", "new name", "html", "redirect"],
)
def test_other_answers_are_final(
    relayed: Session, relay: Relay, answer: bytes, error: type[Exception]
) -> None:
    relay.faults.append(Fault(b"/messages", reply=answer))
    with pytest.raises(error) as raised:
        relayed.send(1, topic="add")
    assert (type(raised.value), relay.count(b"HTTP/1.1")) == (error, 1)
