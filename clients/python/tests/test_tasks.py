"""Tasks on a real host: results, failures, the context and cancellation."""

import asyncio
import math
import sys
import threading
import time
from dataclasses import dataclass
from datetime import date
from typing import Any

import pytest
from pydantic import BaseModel
from relay import Relay
from rig import PATIENCE, Host, finish, run, running, until, work

import flatrun_client as fc
from flatrun_client import AsyncClient, Client, Session, TaskContext, TaskError, Worker


@dataclass
class Paid:
    cents: int
    on: date


class Reading(BaseModel):
    value: Any


def test_a_model_calls_a_task_for_a_person(
    host: Host, client: Client, session: Session, worker: Worker
) -> None:
    @worker.task
    def record(customer: str, cents: int, cx: TaskContext) -> list[Any]:
        """Records a payment."""
        return [customer, cents, cx.sender, cx.session == session.id]

    token = client.create_token("grace", can=["send", "read"], sessions=session.id).token
    with running(worker), Client(host.url, token) as grace:
        # The tool is offered only once it is declared.
        run(session, work("jobs_record", {"customer": "", "cents": 0}))
        assert grace.session(session.id).send("record it").reply == 'I heard: ["ada",500,"grace",true]'


def test_work_waits_for_a_worker_and_takes_any_json(session: Session, worker: Worker) -> None:
    @worker.task
    async def echo(input: Any) -> Any:
        return input

    @worker.task(name="pay")
    def typed() -> list[object]:
        return [Paid(5, date(2030, 1, 2)), Reading(value={1})]

    values: list[Any] = [None, 0, "é\u2028🙂", [1.5], {"input": {}}]
    message = session.submit([*(work("jobs_echo", it) for it in values), work("jobs_pay")], topic="work").id
    with running(worker):
        assert finish(session, message) == [*values, [{"cents": 5, "on": "2030-01-02"}, {"value": [1]}]]


def test_failures_are_typed(session: Session, worker: Worker) -> None:
    attempts: list[TaskContext] = []

    @worker.task
    async def fail(how: str, cx: TaskContext) -> None:
        attempts.append(cx)
        if how == "exit":
            sys.exit(3)
        raise {
            "final": TaskError("declined", "no funds", retry=False),
            "passing": TaskError("busy", "later", retry_after=0.001),
            "bug": KeyError("x"),
            "cancelled": asyncio.CancelledError(),
            "bad text": ValueError("\udcff" + "x" * (30 << 20)),
        }[how]

    def failure(how: object, retries: int = 0) -> tuple[str, str, list[int]]:
        attempts.clear()
        failed = run(session, work("jobs_fail", {"how": how}, retries=retries))
        return failed["kind"], failed["message"][:40], [it.attempt for it in attempts]

    with running(worker):
        assert failure("final", retries=2) == ("declined", "no funds", [1])
        assert failure("passing", retries=2) == ("busy", "later", [1, 2, 3])
        assert len({it.idempotency_key for it in attempts}) == 1
        assert failure("bug") == ("error", "KeyError: 'x'", [1])
        assert failure("exit") == ("error", "SystemExit: 3", [1])
        assert failure("cancelled")[0] == "error"
        assert failure("bad text")[1].startswith("ValueError: ?xxx")
        assert failure(7, retries=2) == ("invalid-input", "how: Input should be a valid string", [])
        assert run(session, work("jobs_missing"))["kind"] == "unknown-task"


def test_output_that_cannot_be_stored_is_a_final_failure(session: Session, worker: Worker) -> None:
    deep: Any = []
    for _ in range(200):
        deep = [deep]
    circle: list[Any] = []
    circle.append(circle)
    outputs = [
        "x" * (30 << 20),
        math.nan,
        Reading(value=[math.inf]),
        b"bytes",
        object(),
        "\ud800",
        deep,
        circle,
    ]
    calls = []

    @worker.task
    def give(input: int) -> object:
        calls.append(input)
        return outputs[input]

    with running(worker):
        kinds = [run(session, work("jobs_give", it, retries=1))["kind"] for it in range(len(outputs))]
    assert kinds == ["too-large"] + ["invalid-output"] * 7
    assert calls == list(range(8))


def test_progress_arrives_in_order_and_whole(session: Session, worker: Worker) -> None:
    heard = threading.Event()

    @worker.task
    def report(cx: TaskContext) -> None:
        cx.progress("one ")
        heard.wait(PATIENCE)
        cx.progress("two ")
        cx.progress("three")

    session.submit([work("jobs_report")], topic="work")
    text = ""
    with session.events() as events, running(worker):
        for event in events:
            if isinstance(event, fc.Progress):
                text += event.text
                heard.set()
            elif isinstance(event, fc.Record) and event.kind == "turn-ended":
                break
    assert text == "one two three"


def test_a_stop_reaches_every_kind_of_task(session: Session, worker: Worker) -> None:
    started, ended = [], []

    @worker.task
    def waits(cx: TaskContext) -> None:
        started.append(cx)
        ended.append(cx.wait_cancelled(PATIENCE))

    @worker.task
    def checks(cx: TaskContext) -> None:
        started.append(cx)
        try:
            until(cx.raise_if_cancelled)
        except fc.TaskCancelled:
            ended.append(True)
            raise

    @worker.task
    async def sleeps(cx: TaskContext) -> None:
        started.append(cx)
        try:
            await asyncio.sleep(PATIENCE)
        except asyncio.CancelledError:
            await asyncio.sleep(0.01)
            ended.append(True)
            raise

    with running(worker):
        session.submit([work(f"jobs_{name}") for name in ("waits", "checks", "sleeps")], topic="work")
        until(lambda: len(started) == 3)
        session.stop()
    assert ended == [True] * 3


def test_a_late_result_is_refused_and_the_worker_goes_on(session: Session, host: Host, relay: Relay) -> None:
    worker = Worker(relay.url, host.token, "jobs", concurrency=1)

    @worker.task
    def stop_first(input: bool) -> str:
        if input:
            session.stop()
        return "late" if input else "in time"

    with running(worker):
        assert session.send([work("jobs_stop_first", True)], topic="work").status == "stopped"
        assert run(session, work("jobs_stop_first", False)) == ["in time"]
    assert "'late'" not in str([dict(it) for it in session.log()])


def test_heartbeats_go_on_while_a_task_blocks_the_loop(session: Session, host: Host, relay: Relay) -> None:
    worker = Worker(relay.url, host.token, "brief")

    @worker.task
    async def blocks(cx: TaskContext) -> int:
        time.sleep(4)
        return cx.attempt

    with running(worker):
        assert run(session, work("brief_blocks")) == [1]


def test_concurrency_is_reached_and_not_passed(session: Session, host: Host) -> None:
    worker = Worker(host.url, host.token, "jobs", concurrency=3)
    together, threads = threading.Barrier(3), set()

    @worker.task
    def meet() -> None:
        threads.add(threading.get_ident())
        together.wait(PATIENCE)

    with running(worker):
        assert run(session, *[work("jobs_meet")] * 9) == [None] * 9
    assert len(threads) == 3


def test_in_a_chain_a_result_brings_the_next_task(session: Session, host: Host, relay: Relay) -> None:
    worker = Worker(relay.url, host.token, "jobs")

    @worker.task
    def double(input: int) -> int:
        return 2 * input

    message = session.submit([work("jobs_double", it) for it in range(30)], topic="chain").id
    with running(worker):
        assert finish(session, message) == list(range(0, 60, 2))
    assert relay.count(b"/result") == relay.count(b'"next"') == 30
    # A busy host may answer a result before the next work exists, which then takes a start.
    assert relay.count(b"/start") < 30


def test_serve_runs_tasks_on_the_callers_loop(host: Host, session: Session, worker: Worker) -> None:
    loops = []

    @worker.task
    async def look() -> None:
        loops.append(asyncio.get_running_loop())

    async def main() -> None:
        serving = asyncio.create_task(worker.serve())
        async with AsyncClient(host.url, host.token) as client:
            await client.session(session.id).send([work("jobs_look")], topic="work")
        assert loops == [asyncio.get_running_loop()]
        serving.cancel()
        with pytest.raises(asyncio.CancelledError):
            await serving

    asyncio.run(main())
    until(lambda: not any(it.name.startswith("flatrun-") for it in threading.enumerate()))
