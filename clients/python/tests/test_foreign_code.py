"""Adoptions, and the programs that a session starts."""

import hashlib

import pytest
from relay import Fault, Relay
from rig import Host, run, work

from flatrun_client import (
    Client,
    CodeRefused,
    Invalid,
    NotFound,
    OutcomeUnknown,
    Rejected,
    Session,
    TooLarge,
)

WAITING = """
import { onMessage } from "flatrun-guest";
import { timer } from "flatrun-guest/executor";
export const start = onMessage((cx) => cx.spawn(timer({ ms: 3_600_000 })));
"""


def adding(statement: str) -> str:
    handler = f'export const add = onMessage("add", (cx) => {{ {statement}; }});'
    return f'import {{ onMessage }} from "flatrun-guest";\n{handler}'


def add(session: Session) -> object:
    return session.send(1, topic="add").reply


def test_code_is_tried_adopted_and_taken_back(client: Client, session: Session) -> None:
    first, second = adding('cx.reply("first")'), adding('cx.reply("second")')
    assert add(session) == 1
    tried = client.adopt_code("main", session.id, source=first, dry_run=True)
    assert tried.report and (tried.status, tried.report.changed, add(session)) == ("tried", 1, 2)

    adopted = client.adopt_code("main", session.id, source=first)
    assert adopted.adoption and adopted.adoption.digest == hashlib.sha256(first.encode()).hexdigest()
    assert (adopted.status, add(session)) == ("adopted", "first")
    assert adopted.adoption in client.adoptions()

    client.adopt_code("main", session.id, component=second.encode())
    assert add(session) == "second"
    client.adopt_code("main", session.id, previous=True)
    assert add(session) == "first"
    assert client.adopt_code("main", session.id, remove=True).adoption is None
    assert add(session) == 3
    assert session.id not in [it.sessions for it in client.adoptions()]


def test_code_that_would_fault_is_refused_unless_it_is_forced(client: Client, session: Session) -> None:
    broken = adding('throw new Error("a bug")')
    add(session)
    for dry_run in (True, False):
        with pytest.raises(CodeRefused, match="a bug") as raised:
            client.adopt_code("main", session.id, source=broken, dry_run=dry_run)
        [finding] = raised.value.report.findings
        assert (finding.kind, finding.sessions) == ("fault", [session.id])
        assert raised.value.adoption and raised.value.adoption.sessions == session.id
    assert add(session) == 2
    forced = client.adopt_code("main", session.id, source=broken, force=True)
    assert (forced.status, forced.report) == ("adopted", None)


def test_an_adoption_takes_one_kind_of_code_within_the_limit(client: Client, session: Session) -> None:
    with pytest.raises(Invalid, match="give one of"):
        client.adopt_code("main", session.id, source="", remove=True)
    # One at the host's limit reaches the host, though its base64 is longer than any other request may be.
    with pytest.raises(Invalid):
        client.adopt_code("no-such-mapper", session.id, component=b"\0asm".ljust(16 << 20, b"\0"))
    with pytest.raises(TooLarge, match="the request's body"):
        client.adopt_code("main", session.id, component=bytes(18 << 20))


def test_only_a_dry_run_is_repeated(host: Host, relay: Relay, session: Session) -> None:
    source = adding("cx.reply(0)")
    with Client(relay.url, host.token) as client:
        relay.faults.append(Fault(b"/adoptions"))
        assert client.adopt_code("main", session.id, source=source, dry_run=True).status == "tried"
        relay.faults.append(Fault(b"/adoptions"))
        with pytest.raises(OutcomeUnknown):
            client.adopt_code("main", session.id, source=source)
    assert relay.count(b"/adoptions") == 3


def test_programs_are_listed_read_and_ended(session: Session, relayed: Session, relay: Relay) -> None:
    for name in ("watch", "other"):
        start = {"action": "start", "name": name, "source": WAITING, "allow": ["ask"], "standing": True}
        assert run(session, work("program", start)) == [{"state": "running"}]
    listed, _ = session.programs()
    assert (listed.name, listed.standing, listed.allow, listed.source) == ("watch", True, ["ask"], None)
    assert session.program("watch").source == WAITING

    assert session.end_program("watch").outcome == "ended"
    with pytest.raises(NotFound):
        session.program("watch")
    with pytest.raises(Rejected, match="unknown-program"):
        session.end_program("watch")

    relay.faults.append(Fault(b"/end-program"))
    with pytest.raises(OutcomeUnknown):
        relayed.end_program("other")
    assert (relay.count(b"/end-program"), session.programs()) == (1, [])
