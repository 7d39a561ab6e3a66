"""examples/billing as its README runs it: a real host, its worker, and the stand-in for the payment API."""

import contextlib
import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path
from typing import IO

import pytest

EXAMPLE = Path(__file__).parents[3] / "examples/billing"


@pytest.mark.parametrize("program", ["main.py", "main.ts"])
def test_the_billing_example_charges_chases_and_refunds(program: str, tmp_path: Path) -> None:
    flatrun = os.environ["FLATRUN"]
    env = os.environ | {"FLATRUN_TOKEN": "t" * 32, "SIGNUP_SECRET": "whsec_c2VjcmV0", "SHOP_PORT": "0"}
    env["PYTHONPATH"] = str(Path(__file__).parents[1])

    def run(*command: str | Path) -> str:
        return subprocess.run(
            command, cwd=tmp_path, env=env, check=True, capture_output=True, text=True
        ).stdout

    def having(status: str) -> list[str]:
        found = run(flatrun, "sessions", "--json", "--where", f"status={status}")
        return [json.loads(line)["session"] for line in found.splitlines()]

    with contextlib.ExitStack() as stack:

        def start(*command: str | Path) -> IO[str]:
            process = subprocess.Popen(command, cwd=tmp_path, env=env, stdout=subprocess.PIPE, text=True)
            stack.enter_context(process)
            stack.callback(process.kill)
            assert process.stdout
            return process.stdout

        calls = start(sys.executable, "-B", EXAMPLE / "shop.py", "api")
        config = (EXAMPLE / "flatrun.toml").read_text().replace("7071", calls.readline().split()[-1])
        config = re.sub('component = ".*"', f"component = {json.dumps(str(EXAMPLE / program))}", config)
        (tmp_path / "flatrun.toml").write_text(config)
        ready = start(flatrun, "--json", "serve", "--listen", "127.0.0.1:0").readline()
        env["FLATRUN_URL"] = json.loads(ready)["url"]
        start(sys.executable, "-B", EXAMPLE / "worker.py")
        for customer, plan in [("ada", "pro"), ("broke", "pro"), ("bo", "retired")]:
            run(sys.executable, "-B", EXAMPLE / "shop.py", "signup", customer, plan)

        keys: dict[tuple[str, str], str] = {}
        answered: set[str] = set()
        while len(answered) < 5:
            path, customer, status, key = calls.readline().split()
            assert keys.setdefault((path, customer), key) == key
            if status not in ("429", "500"):
                answered.add(f"{path} {customer} {status}")
        assert answered == {
            "/charges ada 201",
            "/charges broke 402",
            "/mails broke 201",
            "/charges bo 201",
            "/refunds bo 201",
        }
        gives_up = time.monotonic() + 120
        while not having("refunded"):
            assert time.monotonic() < gives_up
        assert [having(it) for it in ("paid", "overdue", "refunded")] == [
            ["customer-ada"],
            ["customer-broke"],
            ["customer-bo"],
        ]
