"""Searches, calls on all the sessions that a filter means, and schedules."""

import asyncio
import time
from collections.abc import Callable, Iterable
from typing import Any

import pytest
from relay import Fault, Relay, reply
from rig import FOREVER, Host, records, until, work
from typing_extensions import assert_type

import flatrun_client as fc
from flatrun_client import AsyncClient, Client, Session


@pytest.fixture
def ids(client: Client, session: Session) -> list[str]:
    """Sessions with the totals 30, 10, 40 and 20. The last one's last turn has aborted."""
    ids = [f"{session.id}/{number}" for number in range(4)]
    for id, total in zip(ids, (30, 10, 40, 20), strict=True):
        client.session(id).send(total, topic="add")
    client.session(ids[3]).send(None, topic="abort")
    return ids


def outcomes(results: Iterable[fc.Affected | fc.Retried]) -> list[tuple[str, str]]:
    return sorted((it.session, it.status) for it in results)


def test_a_search_goes_through_every_page(client: Client, session: Session, ids: list[str]) -> None:
    def totals(**options: Any) -> list[int]:
        return [it.keys["total"] for it in client.sessions(contains=session.id, page_size=1, **options)]

    assert totals(where="total>10") == [20, 30, 40]
    assert totals(where=["total>10", "total<=30"]) == [20, 30]
    assert totals(sort="total", descending=True) == [40, 30, 20, 10]
    assert totals(last_turn=["done", "stopped"]) == [30, 10, 40]
    assert totals(last_turn="aborted") == totals(where="total>0", failed=True, since="1h") == [20]
    first = next(client.sessions(contains=session.id, sort="total"))
    assert (first.session, totals(sort="total", cursor=first.cursor)) == (ids[1], [20, 30, 40])
    plain = next(client.sessions(contains=session.id))
    assert (plain.keys, plain.cursor) == ({}, None)
    with pytest.raises(fc.Invalid, match="not indexed"):
        totals(where="colour=red")


def test_a_filter_stops_and_deletes(client: Client, session: Session, ids: list[str]) -> None:
    for id in ids[:2]:
        assert client.session(id).submit([FOREVER], topic="work").warning is None
    until(lambda: all(client.session(id).status().turn == 2 for id in ids[:2]))
    small = client.stop_where(contains=session.id, where="total<20", dry_run=True)
    assert outcomes(assert_type(small, list[fc.Affected])) == [(ids[1], "selected")]
    assert client.session(ids[1]).status().state != "idle"
    assert outcomes(client.stop_where(contains=session.id, where="total<20")) == [(ids[1], "done")]
    assert client.session(ids[1]).answer(turn=2).status == "stopped"

    assert len(client.delete_where(contains=session.id, dry_run=True)) == 4
    deleted = client.delete_where(contains=session.id, state="idle", last_turn=["stopped", "aborted"])
    assert outcomes(deleted) == [(ids[1], "done"), (ids[3], "done")]
    assert [it.session for it in client.sessions(contains=session.id)] == [ids[0], ids[2]]


def test_a_filter_retries(client: Client, session: Session, ids: list[str]) -> None:
    assert client.retry_where(contains=session.id, where="total>20") == []
    assert client.retry_where(contains=session.id, since=int(time.time() + 3600) * 1000) == []
    assert outcomes(client.retry_where(contains=session.id, since="1h", dry_run=True)) == [
        (ids[3], "selected")
    ]
    assert client.session(ids[3]).status().turn == 2
    [retried] = assert_type(client.retry_where(contains=session.id), list[fc.Retried])
    assert (retried.session, retried.status, retried.retries) == (ids[3], "failed", 1)
    assert client.session(ids[3]).status().turn == 3


@pytest.mark.parametrize(
    "options",
    [{}, {"where": ""}, {"since": "1h"}, {"failed": True, "since": 3600}, {"failed": True, "since": "0h"}],
    ids=str,
)
def test_a_filter_that_is_empty_or_wrong_is_refused(client: Client, options: dict[str, Any]) -> None:
    with pytest.raises(fc.Invalid):
        client.delete_where(**options, dry_run=True)


def test_only_a_dry_run_is_repeated(host: Host, relay: Relay, session: Session) -> None:
    session.send(None, topic="abort")
    with Client(relay.url, host.token) as client:
        acts: list[tuple[bytes, Callable[..., Iterable[fc.Affected | fc.Retried]]]] = [
            (b"/retry-all", client.retry_where),
            (b"/stop-all", client.stop_where),
            (b"/delete-all", client.delete_where),
        ]
        for marker, act in acts:
            relay.faults.append(Fault(marker))
            assert outcomes(act(contains=session.id, dry_run=True)) == [(session.id, "selected")]
            # A refusal that is known to have done nothing is tried again.
            relay.faults += [Fault(marker, reply=reply(429, "overloaded")), Fault(marker)]
            with pytest.raises(fc.OutcomeUnknown):
                act(contains=session.id)
            assert relay.count(marker) == 4
        assert list(client.sessions(contains=session.id)) == []


def test_a_call_on_many_sessions_outlasts_the_usual_silence(host: Host, session: Session) -> None:
    session.send([work("timer", {"ms": 1200})], topic="work-then-abort")
    with Client(host.url, host.token, max_silence=0.5) as client:
        assert outcomes(client.retry_where(contains=session.id)) == [(session.id, "failed")]
    assert len(records(session, "turn-ended")) == 2


def test_the_async_client_does_the_same(host: Host, session: Session, ids: list[str]) -> None:
    async def main() -> None:
        async with AsyncClient(host.url, host.token) as client:
            found = client.sessions(contains=session.id, where="total>=30", page_size=1)
            assert [it.session async for it in found] == [ids[0], ids[2]]
            assert outcomes(await client.retry_where(contains=session.id)) == [(ids[3], "failed")]
            assert len(await client.stop_where(contains=session.id, dry_run=True)) == 4
            deleted = await client.delete_where(contains=session.id, failed=True, since="1h")
            assert outcomes(deleted) == [(ids[3], "done")]
            assert [it.schedule for it in await client.schedules()] == ["leap"]

    asyncio.run(main())


def test_schedules(client: Client) -> None:
    [leap] = assert_type(client.schedules(), list[fc.ScheduleSummary])
    assert (leap.cron, leap.zone, leap.session, leap.topic) == ("0 0 29 2 *", "Asia/Tokyo", "leap", "add")
    assert [it.local[4:] for it in leap.next] == ["-02-29T00:00:00+09:00"] * 5
    assert (leap.last, leap.last_skipped) == (None, None)


def test_a_receipt_warns_of_a_topic_that_nothing_takes(session: Session) -> None:
    assert "no mapper takes the topic `typo`" in (session.submit(1, topic="typo").warning or "")
