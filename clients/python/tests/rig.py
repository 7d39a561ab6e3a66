"""A real host, and what the tests do with it."""

import json
import os
import secrets
import shutil
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from flatrun_client import Session, Worker

T = TypeVar("T")

HERE = Path(__file__).resolve().parent
# Only so that a broken test ends. No test depends on how long something takes.
PATIENCE = 120


class Host:
    def __init__(self, folder: Path) -> None:
        shutil.copytree(HERE / "project", folder, dirs_exist_ok=True)
        self._folder = folder
        self.token, self.port = secrets.token_hex(16), 0
        self.start()

    def start(self) -> None:
        """After `kill` it listens on the same port again."""
        binary = Path(os.environ["FLATRUN"]).resolve()
        self._process = subprocess.Popen(
            [binary, "serve", "--json", "--listen", f"127.0.0.1:{self.port}"],
            cwd=self._folder,
            env=os.environ | {"FLATRUN_TOKEN": self.token},
            stdout=subprocess.PIPE,
        )
        assert self._process.stdout
        started = json.loads(self._process.stdout.readline())
        assert "url" in started, started
        self.url: str = started["url"]
        self.port = int(self.url.rpartition(":")[2])

    def kill(self) -> None:
        self._process.kill()
        self._process.communicate()

    @contextmanager
    def killed(self) -> Iterator[None]:
        self.kill()
        try:
            yield
        finally:
            self.start()


def until(look: Callable[[], T | None]) -> T:
    deadline = time.monotonic() + PATIENCE
    while not (found := look()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return found


def in_thread(function: Callable[[], T]) -> Future[T]:
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(function())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


@contextmanager
def running(worker: Worker) -> Iterator[None]:
    ended = in_thread(worker.run)
    try:
        yield
    except BaseException:
        worker.stop(now=True)
        raise
    else:
        worker.stop()
    finally:
        ended.result(PATIENCE)


def work(executor: str, input: Any = None, **options: Any) -> dict[str, Any]:
    return {"executor": executor, "input": input, **options}


def run(session: Session, *items: dict[str, Any]) -> Any:
    """The results of a batch, or the `kind` and `message` of its first failure."""
    return finish(session, session.submit(items, topic="work").id)


def finish(session: Session, message: str) -> Any:
    answer = session.answer(message, timeout=PATIENCE)
    assert answer.status == "done", answer
    return answer.reply


def records(session: Session, kind: str) -> list[dict[str, Any]]:
    return [dict(record) for record in session.log() if record.kind == kind]


FOREVER = work("timer", {"ms": 3_600_000})
ASK = work("ask", {"question": "Ship it?"})
