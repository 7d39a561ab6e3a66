"""Scoped tokens, and renewing one."""

import asyncio

import pytest
from relay import Fault, Relay
from rig import ASK, FOREVER, PATIENCE, Host, in_thread, until, work

import flatrun_client as fc
from flatrun_client import AsyncClient, Client, Session


def test_a_token_is_made_listed_used_and_revoked(host: Host, client: Client, session: Session) -> None:
    made = client.create_token("ada", can=["send", "read"], sessions=f"{session.id}*", expires="1h")
    assert made.token not in repr(made)
    [listed] = [it for it in client.tokens() if it.id == made.id]
    assert (listed.identity, listed.sessions) == ("ada", [f"{session.id}*"])
    assert (sorted(listed.can), listed.expires_at) == (["read", "send"], made.expires_at)
    with Client(host.url, made.token) as ada:
        own = ada.session(session.id)
        assert (own.send(2, topic="add").reply, own.status().state) == (2, "idle")
        assert [it.session for it in ada.sessions()] == [session.id]
        with pytest.raises(fc.Forbidden):
            ada.session("other").send(1, topic="add")
        with pytest.raises(fc.Forbidden):
            own.kv()
        client.revoke_token(made.id)
        with pytest.raises(fc.Unauthorized):
            own.status()
    assert made.id not in [it.id for it in client.tokens()]


def test_a_revocation_whose_answer_is_lost_succeeds(host: Host, client: Client, relay: Relay) -> None:
    made = client.create_token("ada", can="metrics", expires="never")
    relay.faults.append(Fault(b"DELETE"))
    with Client(relay.url, host.token) as relayed:
        relayed.revoke_token(made.id)
    assert made.id not in [it.id for it in client.tokens()]


def test_a_wait_and_a_stream_go_on_with_a_renewed_token(
    client: Client, session: Session, relay: Relay
) -> None:
    tokens = [client.create_token("ada", can=["send", "read"], sessions=session.id) for _ in range(2)]
    with Client(relay.url, lambda: tokens[0].token) as ada:
        own = ada.session(session.id)
        message = own.submit([FOREVER], topic="work").id
        waiting = in_thread(lambda: own.answer(message))
        with own.stream(message=message) as stream:
            streamed = in_thread(lambda: list(stream))
            until(lambda: relay.count(b"/answer"))
            client.revoke_token(tokens.pop(0).id)
            until(lambda: relay.count(tokens[0].token.encode()) >= 2)
            session.stop()
            last = streamed.result(PATIENCE)[-1]
        assert isinstance(last, fc.Answer) and last.status == waiting.result(PATIENCE).status == "stopped"


def test_a_function_that_gives_only_bad_tokens_is_given_up(host: Host) -> None:
    made: list[str] = []

    async def token() -> str:
        made.append(f"wrong-{len(made)}")
        return made[-1]

    async def main() -> None:
        async with AsyncClient(host.url, token) as client:
            await client.session("a").status()

    with pytest.raises(fc.Unauthorized):
        asyncio.run(main())
    assert len(made) == 3


def test_a_malformed_token_is_not_quoted(host: Host) -> None:
    with Client(host.url, "secret\nline") as client, pytest.raises(ValueError) as raised:
        client.session("a").status()
    assert "secret" not in str(raised.value)


def test_a_person_reads_and_answers_with_less_than_an_operator_sees(
    host: Host, client: Client, session: Session
) -> None:
    token = client.create_token("ada", can=["send", "read", "answer", "stop"], sessions=session.id).token
    with Client(host.url, token) as ada:
        own = ada.session(session.id)
        own.send(None, topic="abort")
        own.submit([ASK, FOREVER, work("jobs_absent")], topic="work")
        own.submit(1, topic="add", delivery="queue")
        until(own.questions)
        assert [it.sender for it in own.status().pending] == ["ada"]
        assert [it.session for it in ada.sessions()] == [session.id]
        assert (own.answer_question("yes").actor, own.stop().turn) == ("ada", 2)
