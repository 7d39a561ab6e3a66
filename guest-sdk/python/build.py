"""Builds src/main.py into a component: `build.py program|plugin OUT`.

It runs in the project's folder, on the Python that has requirements.txt installed.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

SDK = Path(__file__).absolute().parent


def build(world: str, out: str, sources: Path) -> "subprocess.CompletedProcess[str]":
    # From a copy, since the componentizer leaves bytecode beside what it imports.
    for folder, place in [(Path("src"), sources), (SDK / "flatrun_guest", sources / "flatrun_guest")]:
        shutil.copytree(folder, place, ignore=shutil.ignore_patterns("__pycache__", ".*"))
    # With no environment named, it would take packages from the system's Python.
    packages = Path(".venv").absolute() if Path(".venv").is_dir() else Path(sys.prefix)
    command = [str(Path(sys.executable).with_name("componentize-py")), "--quiet"]
    command += ["--wit-path", str(SDK.parent / "wit" / world), "--world", world]
    command += ["--world-module", f"flatrun_{world}_wit", "componentize", "--python-path", str(sources)]
    command += ["--output", out, f"flatrun_guest._wall.{world}"]
    environment = {**os.environ, "VIRTUAL_ENV": str(packages), "RUST_BACKTRACE": "0"}
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)


def authors_part(report: str) -> str:
    """The program's own error, without the frames of the componentizer and the SDK around it."""
    report = report.split("AssertionError: ", 1)[-1].split("\nCaused by:")[0]
    report = re.sub(r'  File "/\d+/flatrun_guest/.*\n(    .*\n)*', "", report)
    return re.sub(r'File "/0/', 'File "src/', report).strip()


def main() -> None:
    world, out = sys.argv[1:]
    if not Path("src/main.py").is_file():
        sys.exit("there is no src/main.py")
    with tempfile.TemporaryDirectory() as scratch:
        built = build(world, out, Path(scratch, "src"))
    if built.returncode != 0:
        sys.exit(authors_part(built.stderr) or f"componentize-py ended with status {built.returncode}")


if __name__ == "__main__":
    main()
