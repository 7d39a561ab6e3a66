"""The three streams, through cuts, silence and a kill of the host."""

import asyncio
from collections.abc import Iterable, Iterator
from itertools import islice

import pytest
from relay import Fault, Relay
from rig import ASK, Host

import flatrun_client as fc
from flatrun_client import AsyncClient, Client, Session
from flatrun_client._sse import Event, Parser

COUNTED = "one two three four five six seven eight nine ten eleven twelve"


def drafts(events: Iterable[fc.StreamEvent]) -> list[str]:
    whole, draft = [], ""
    for event in events:
        match event:
            case fc.Text(text=text):
                draft += text
            case fc.TextEnd():
                whole.append(draft)
                draft = ""
            case fc.TextDiscard():
                draft = ""
    return whole


def through_answer(stream: Iterator[fc.StreamEvent]) -> Iterator[fc.StreamEvent]:
    for event in stream:
        yield event
        if isinstance(event, fc.Answer):
            return


def test_the_stream_of_one_message_ends_with_its_answer(session: Session) -> None:
    session.send("before")
    text = "a\u2028b\x85c\nd 🙂"
    events = list(session.stream(message=session.submit(text).id))
    assert drafts(events) == [f"I heard: {text}"]
    assert isinstance(events[-1], fc.Answer) and events[-1].reply == f"I heard: {text}"


def test_a_stream_has_the_past_and_the_questions(session: Session) -> None:
    session.send("hello", id="first")
    with session.stream() as stream:
        past = list(through_answer(stream))
        after = stream.last_event_id
    assert [(it.id, it.body) for it in past if isinstance(it, fc.Message)] == [("first", "hello")]
    session.submit([ASK], topic="work")
    with session.stream(after=after) as stream:
        asked = next(it for it in stream if isinstance(it, fc.Questions) and it.questions)
        session.answer_question("yes", question=asked.questions[0].id)
        *_, answer = through_answer(stream)
    assert isinstance(answer, fc.Answer) and answer.turn == 2


def test_cuts_in_the_middle_of_an_answer_lose_no_letter(relayed: Session, relay: Relay) -> None:
    relay.faults += [Fault(b"/stream", let_through=bytes) for bytes in (20, 450, 333, 301)]
    with relayed.stream() as stream:
        relayed.submit("count")
        assert drafts(through_answer(stream)) == [COUNTED]
    assert relay.count(b"/stream") >= 3 and relay.count(b"last-event-id")


def test_the_async_stream_leaves_a_dead_connection(host: Host, session: Session, relay: Relay) -> None:
    relay.faults.append(Fault(b"/stream", let_through=450, hang_up=False))
    message = session.submit("count").id

    async def main() -> list[fc.StreamEvent]:
        async with (
            AsyncClient(relay.url, host.token, max_silence=1) as client,
            client.session(session.id).stream(message=message) as stream,
        ):
            return [event async for event in stream]

    assert drafts(asyncio.run(main())) == [COUNTED]
    assert relay.count(b"/stream") >= 2


def test_every_stream_rides_out_a_kill_of_the_host(host: Host, client: Client, session: Session) -> None:
    with client.turns() as all_turns:
        turns = (it.turn for it in all_turns if it.session == session.id)
        session.send(1, topic="add")
        assert next(turns) == 1
        with session.stream(message=session.submit("count").id) as stream, session.events() as events:
            seen = [next(it for it in stream if isinstance(it, fc.Text))]
            with host.killed():
                pass
            assert drafts([*seen, *stream]) == [COUNTED]
            log = list(session.log())
            assert list(islice((it for it in events if isinstance(it, fc.Record)), len(log))) == log
        assert next(turns) == 2
        session.send(1, topic="add")
        assert next(turns) == 3


def test_journal_events_come_once_through_cuts(session: Session, relayed: Session, relay: Relay) -> None:
    session.send("hello")
    log = list(session.log())
    relay.faults += [Fault(b"/events", let_through=600) for _ in range(2)]
    with relayed.events(after=log[0].seq) as events:
        assert list(islice(events, len(log) - 1)) == log[1:]
        session.submit("count")
        assert next(it for it in events if isinstance(it, fc.Progress)).text.strip() in COUNTED
    assert relay.count(b"/events") == 3


def test_turn_endings_can_begin_in_the_past(client: Client, session: Session) -> None:
    session.send(7, topic="add")
    with client.turns(since="1h") as turns:
        ending = next(it for it in turns if it.session == session.id)
    assert (ending.turn, ending.status, ending.reply) == (1, "done", 7)


def test_a_stream_gives_up_at_the_bound(host: Host, session: Session, relay: Relay) -> None:
    with Client(relay.url, host.token, retry_for=0) as client, pytest.raises(fc.Unreachable):
        relay.faults.append(Fault(b"/events", let_through=300))
        session.send("hello")
        list(client.session(session.id).events())


@pytest.mark.parametrize("turns_made_again", [0, 5])
def test_the_events_of_a_deleted_session_end_with_an_error(session: Session, turns_made_again: int) -> None:
    session.send(1, topic="add")
    with session.events() as events:
        next(events)
        session.delete()
        for _ in range(turns_made_again):
            session.send(2, topic="add")
        with pytest.raises(fc.UnknownSession):
            list(events)


def test_events_are_read_wherever_the_bytes_are_split() -> None:
    sent = ": alive\n\nevent: a\r\ndata: é\r\ndata:2\r\nid: 7\r\n\r\n".encode()
    sent += b"id: 8\nevent: ready\n\nid: 9\ndata: cut"
    for at in range(len(sent)):
        parser = Parser()
        events = parser.feed(sent[:at]) + parser.feed(sent[at:])
        assert events == [Event("a", "é\n2".encode(), "7"), Event("ready", b"", "8")]
