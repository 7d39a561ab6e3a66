"""A worker's life: refusals, lost answers, kills and signals."""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import pytest
from relay import Fault, Relay, reply
from rig import HERE, PATIENCE, Host, finish, in_thread, run, running, until, work

import flatrun_client as fc
from flatrun_client import Client, Session, TaskContext, Worker


def echo(input: Any) -> Any:
    return input


@contextmanager
def process(host: Host) -> Iterator[subprocess.Popen[str]]:
    env = os.environ | {"WORKER_TOKEN": host.token, "PYTHONPATH": str(HERE.parent)}
    command = [sys.executable, "-B", str(HERE / "worker_process.py"), host.url]
    with subprocess.Popen(
        command, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as child:
        try:
            yield child
        finally:
            child.kill()


def printed(child: subprocess.Popen[str], text: str) -> str:
    assert child.stdout
    return next(line for line in child.stdout if text in line)


def test_a_refusal_ends_the_run(host: Host, client: Client) -> None:
    other = client.create_token("other", can="work:brief").token
    cases = [
        ("wrong", "jobs", fc.Unauthorized),
        (other, "jobs", fc.Forbidden),
        (host.token, "x", fc.UnknownWorker),
    ]
    for token, name, error in cases:
        worker = Worker(host.url, token, name)
        worker.task(echo)
        with pytest.raises(error):
            worker.run()


def test_a_token_is_renewed_and_a_revoked_one_ends_the_run(
    host: Host, client: Client, session: Session
) -> None:
    tokens = [client.create_token("worker", can="work:jobs") for _ in range(2)]
    worker = Worker(host.url, lambda: tokens[0].token, "jobs")
    worker.task(echo)
    ended = in_thread(worker.run)
    assert run(session, work("jobs_echo", 1)) == [1]
    client.revoke_token(tokens.pop(0).id)
    assert run(session, work("jobs_echo", 2)) == [2]
    client.revoke_token(tokens[0].id)
    assert isinstance(ended.exception(PATIENCE), fc.Unauthorized)


def test_lost_answers_lose_no_task_and_repeat_none(host: Host, session: Session, relay: Relay) -> None:
    worker = Worker(relay.url, host.token, "jobs")
    calls = []

    @worker.task
    def note(input: int) -> int:
        calls.append(input)
        return input

    relay.faults += [Fault(b"PUT "), Fault(b"/poll", reply=reply(409, "undeclared")), Fault(b"/start")]
    relay.faults += [Fault(b"/result"), Fault(b'"output":2'), Fault(b'"output":3')]
    relay.faults += [Fault(b"/result", reply=it) for it in (reply(404, ""), reply(503, "closing"))]
    message = session.submit([work("jobs_note", it) for it in range(4)], topic="chain").id
    with running(worker):
        assert finish(session, message) == calls == [0, 1, 2, 3]
    assert (relay.faults, relay.count(b"PUT ")) == ([], 3)


def test_a_proxys_own_framing_and_a_cut_answer_are_understood(
    host: Host, session: Session, relay: Relay
) -> None:
    worker = Worker(relay.url, host.token, "jobs")
    worker.task(echo)
    offer = f'{{"offers": ["{session.id}"]}}'.encode()
    chunked = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n%x\r\n%b\r\n0\r\n\r\n" % (
        len(offer),
        offer,
    )
    relay.faults += [Fault(b"/poll", reply=chunked), Fault(b"/start", let_through=200)]
    # No later poll gets an answer, so the work is found only through the relay's offer.
    relay.faults += [Fault(b"/poll", hang_up=False) for _ in range(5)]
    large = "é" * 500_000
    message = session.submit([work("jobs_echo", large)], topic="work").id
    until(lambda: session.status().open_work)
    with running(worker):
        assert finish(session, message) == [large]


def test_a_result_is_kept_through_a_kill_of_the_host(
    host: Host, session: Session, worker: Worker, caplog: pytest.LogCaptureFixture
) -> None:
    host_is_dead, calls = threading.Event(), []

    @worker.task
    def outlive(cx: TaskContext) -> str:
        calls.append(cx.attempt)
        host_is_dead.wait(PATIENCE)
        return "kept"

    with running(worker):
        message = session.submit([work("jobs_outlive")], topic="work").id
        until(lambda: calls)
        with host.killed():
            host_is_dead.set()
            until(lambda: "/result failed" in caplog.text)
            # Even a worker that is told to end first hands over what it has.
            worker.stop()
        assert (finish(session, message), calls) == (["kept"], [1])


def test_two_workers_share_the_work(host: Host, session: Session) -> None:
    together, calls = threading.Barrier(2), []

    def meet(name: str, input: int) -> str:
        calls.append(input)
        together.wait(PATIENCE)
        return name

    first, second = (Worker(host.url, host.token, "jobs", concurrency=1) for _ in range(2))
    first.task(partial(meet, "first"), name="meet")
    second.task(partial(meet, "second"), name="meet")
    with running(first), running(second):
        names = run(session, *(work("jobs_meet", it) for it in range(10)))
    assert (names.count("first"), names.count("second"), sorted(calls)) == (5, 5, list(range(10)))


def test_after_a_kill_of_the_worker_only_a_repeatable_task_runs_again(
    host: Host, client: Client, session: Session
) -> None:
    other = client.session(f"{session.id}/other")
    with process(host) as child:
        session.submit([work("brief_again")], topic="work", id="m")
        key = printed(child, "began").split()[1]
        other.submit([work("brief_once")], topic="work", id="m")
        printed(child, "began")
    successor = Worker(host.url, host.token, "brief")

    @successor.task(name="once")
    @successor.task(name="again", repeatable=True)
    def describe(cx: TaskContext) -> list[object]:
        return [cx.attempt, cx.idempotency_key]

    with running(successor):
        assert finish(session, "m") == [[2, key]]
        assert finish(other, "m")["kind"] == "abandoned"


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_lets_the_task_finish_and_starts_no_other(host: Host, session: Session, number: int) -> None:
    with process(host) as child:
        message = session.submit([work("brief_once")] * 2, topic="chain").id
        printed(child, "began")
        child.send_signal(number)
        printed(child, "takes no more work")
        child.communicate("finished", timeout=PATIENCE)
        assert child.returncode == 0
    successor = Worker(host.url, host.token, "brief")
    successor.task(lambda: "left over", name="once")
    with running(successor):
        assert finish(session, message) == ["finished", "left over"]


def test_a_second_signal_ends_the_process_at_once(host: Host, session: Session) -> None:
    with process(host) as child:
        session.submit([work("brief_once")], topic="work")
        printed(child, "began")
        child.terminate()
        printed(child, "takes no more work")
        child.terminate()
        assert child.wait(PATIENCE) == 0
    session.stop()
