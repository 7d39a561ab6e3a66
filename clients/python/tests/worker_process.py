"""A worker for the tests that send signals. Its task says that it has begun, and gives a line of stdin."""

import logging
import os
import sys

from flatrun_client import TaskContext, Worker

logging.basicConfig(level=logging.INFO, stream=sys.stdout, format="%(message)s")
worker = Worker(sys.argv[1], os.environ["WORKER_TOKEN"], "brief")


@worker.task(name="once")
@worker.task(name="again", repeatable=True)
def read(cx: TaskContext) -> str:
    os.write(1, f"began {cx.idempotency_key}\n".encode())
    return os.read(0, 100).decode()


worker.run()
