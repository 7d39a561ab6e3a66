"""Prints the steps a second of a chain through one Python worker, and the worker's processor time for a step.

Usage: scripts/bench-worker FLATRUN

The store is made under target/, since the system's temporary folder may be in memory, where a sync is free.
"""

import json
import os
import secrets
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

from flatrun_client import Client, Worker

HERE = Path(__file__).resolve().parent
TARGET = HERE.parents[2] / "target"
STEPS, ROUNDS = 1000, 3
CONFIG = f"""
durability = "sync"

[worker.bench]

[[mapper]]
name = "steps"
component = {json.dumps(str(HERE / "main.ts"), ensure_ascii=False)}
allow = ["bench_*"]
"""


def echo(input: int) -> int:
    return input


async def echo_async(input: int) -> int:
    return input


def chain(client: Client, steps: int) -> tuple[float, float]:
    """The steps a second, and this process's milliseconds of processor time for each."""
    began, used = time.perf_counter(), time.process_time()
    answer = client.session(secrets.token_hex(16)).send(steps)
    seconds, used = time.perf_counter() - began, time.process_time() - used
    if answer.reply != sum(range(steps)):
        sys.exit(f"bench-worker: the host gave a wrong answer: {answer}")
    return steps / seconds, 1000 * used / steps


def measure(url: str, client: Client, kind: str) -> None:
    worker = Worker(url, client.create_token("bench", can="work:bench").token, "bench")
    worker.task(echo if kind == "sync" else echo_async, name="echo")
    thread = threading.Thread(target=worker.run, daemon=True)
    thread.start()
    # Not timed: the first message waits for the program to be compiled.
    chain(client, 20)
    rates, costs = zip(*(chain(client, STEPS) for _ in range(ROUNDS)), strict=True)
    worker.stop()
    thread.join()
    rate, cost = round(statistics.median(rates)), round(statistics.median(costs), 3)
    print(json.dumps({"task": kind, "steps_per_second": rate, "worker_cpu_ms_per_step": cost}), flush=True)


def main() -> None:
    if len(sys.argv) != 2 or sys.argv[1].startswith("-"):
        sys.exit(__doc__)
    TARGET.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=TARGET) as folder:
        config, token = Path(folder, "flatrun.toml"), secrets.token_hex(16)
        config.write_text(CONFIG, "utf-8")
        serve = [sys.argv[1], "serve", "--json", "--config", str(config), "--listen", "127.0.0.1:0"]
        with subprocess.Popen(
            serve, env=os.environ | {"FLATRUN_TOKEN": token}, stdout=subprocess.PIPE
        ) as host:
            try:
                if not (host.stdout and (line := host.stdout.readline())):
                    sys.exit("bench-worker: the host did not start")
                url = json.loads(line)["url"]
                with Client(url, token) as client:
                    for kind in ("sync", "async"):
                        measure(url, client, kind)
            finally:
                host.kill()


if __name__ == "__main__":
    main()
