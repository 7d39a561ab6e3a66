"""Messages, reads and errors."""

import asyncio
import math
import pickle

import pytest
from rig import FOREVER, Host
from typing_extensions import assert_type

import flatrun_client as fc
from flatrun_client import AsyncClient, Client, Session


def test_a_message_is_answered_and_leaves_state(session: Session) -> None:
    assert assert_type(session.send(2, topic="add"), fc.Answer).reply == 2
    receipt = session.submit(3, topic="add")
    assert (session.answer(receipt.id).reply, session.answer(turn=1).reply) == (5, 2)
    status = session.status()
    assert (status.state, status.turn, status.last_turn and status.last_turn.status) == ("idle", 2, "done")
    assert session.kv() == session.kv("total") == [fc.KvEntry(program="main", key="total", value=5)]
    log = list(assert_type(session.log(), fc.Stream[fc.Record]))
    assert [it["reply"] for it in log if it.kind == "turn-ended"] == [2, 5]
    assert list(session.log(after=log[-2].seq)) == log[-1:]
    assert session.delete() == 1
    with pytest.raises(fc.UnknownSession):
        session.status()


def test_the_async_client_does_the_same(host: Host, session: Session) -> None:
    async def main() -> None:
        async with AsyncClient(host.url, host.token) as client:
            own = client.session(session.id)
            answers = await asyncio.gather(*(own.send(1, topic="add", delivery="queue") for _ in range(5)))
            assert sorted(it.reply for it in answers) == [1, 2, 3, 4, 5]
            assert assert_type(await own.status(), fc.Status) == session.status()
            assert [it async for it in own.log()] == list(session.log())
            assert [it.session async for it in client.sessions(contains=own.id)] == [own.id]
            with pytest.raises(fc.Rejected, match="turn-over"):
                await own.stop(turn=1)

    asyncio.run(main())


def test_an_id_is_taken_once(session: Session) -> None:
    assert [session.submit(1, topic="add", id="a b&c").duplicate for _ in range(2)] == [False, True]
    assert session.answer("a b&c").reply == 1
    with pytest.raises(fc.Conflict) as raised:
        session.send(2, topic="add", id="a b&c")
    assert (raised.value.error, raised.value.status, raised.value.message_id) == ("conflict", 409, "a b&c")
    assert str(pickle.loads(pickle.dumps(raised.value))) == str(raised.value)


@pytest.mark.parametrize("id", ["a/b", "/", "a/../b", "x/stop", "%2F 100%", "?q#f+", "日本語 🙂", "..."])
def test_a_session_id_is_any_text(client: Client, id: str) -> None:
    assert client.session(id).send(1, topic="add").session == id
    assert id in [it.session for it in client.sessions(contains=id)]


@pytest.mark.parametrize("id", ["", ".", "..", "a\nb"])
def test_an_id_that_cannot_be_one_is_invalid(client: Client, id: str) -> None:
    with pytest.raises(fc.Invalid):
        client.session(id).send(1, topic="add")


def test_lists_go_through_every_page(client: Client, session: Session) -> None:
    ids = [f"{session.id}/{number}" for number in range(5)]
    for id in ids:
        assert client.session(id).send(None, topic="abort").status == "aborted"
    assert [it.session for it in client.sessions(contains=session.id, page_size=2)] == ids
    failed = client.sessions(contains=session.id, failed=True, since="1h", page_size=2)
    assert sorted(it.session for it in failed) == ids
    assert list(client.sessions(contains=session.id, state=["blocked", "paused"])) == []
    assert len(list(client.sessions(contains=session.id, state="idle"))) == 5
    assert "program-adopted" in {it.kind for it in client.log()}


def test_attachments_and_the_transcript(session: Session) -> None:
    attachment = fc.Attachment("application/octet-stream", b"\x00\xff")
    assert session.send(None, topic="attached", attachments=[attachment]).reply == [[0, 255]]
    assert session.send("hello").reply == "I heard: hello"
    assert [next(iter(cell)) for cell in session.transcript(full=True)] == ["user", "assistant"]


def test_a_wait_that_times_out_names_its_message(session: Session) -> None:
    with pytest.raises(fc.WaitTimeout) as raised:
        session.send([FOREVER], topic="work", timeout=0.2)
    id = raised.value.message_id
    session.submit([FOREVER], topic="work", id=id)
    session.stop()
    assert (session.answer(id).status, session.status().turn) == ("stopped", 1)


def test_what_cannot_be_sent_is_refused(session: Session) -> None:
    with pytest.raises(ValueError, match="JSON"):
        session.send(math.nan)
    for megabytes in (9, 21):
        with pytest.raises(fc.TooLarge):
            session.send("x" * (megabytes << 20))


def test_any_other_route_can_be_called(client: Client, session: Session) -> None:
    session.send(1, topic="add")
    assert client.request("GET", "/healthz") == {"status": "ok"}
    with pytest.raises(fc.NotFound):
        client.request("POST", "/v1/nothing", {})


@pytest.mark.parametrize(
    "url", ["127.0.0.1:7070", "ftp://127.0.0.1", "http://127.0.0.1:x", "http://127.0.0.1?a"]
)
def test_a_wrong_url_is_refused_at_once(url: str) -> None:
    with pytest.raises(ValueError):
        Client(url, "token")
