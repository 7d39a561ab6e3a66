"""The package installs from a git URL and from a built wheel, and works from there."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from rig import HERE, Host

from flatrun_client import Session

USE = """
import importlib.metadata, os, pathlib, sys, flatrun_client
from flatrun_client import Client
folder = pathlib.Path(flatrun_client.__file__).parent
print(folder.parent, (folder / "py.typed").exists(), importlib.metadata.version("flatrun-client"))
print(Client(sys.argv[1], os.environ["TOKEN"]).session(sys.argv[2]).send(2, topic="add").reply)
"""


def from_git(repository: Path) -> str:
    git = ["git", "-C", str(repository), "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for command in (["init", "--quiet"], ["add", "."], ["commit", "--quiet", "--no-gpg-sign", "-m", "Add"]):
        subprocess.run([*git, *command], check=True)
    return f"git+{repository.as_uri()}#subdirectory=clients/python"


def from_wheel(repository: Path) -> str:
    # This builds the wheel from a source distribution, and so tests both.
    project = repository / "clients/python"
    subprocess.run([sys.executable, "-m", "build", "--no-isolation", project], check=True)
    [wheel] = project.glob("dist/flatrun_client-*-py3-none-any.whl")
    return str(wheel)


@pytest.mark.parametrize("source", ["git", "wheel"])
def test_it_installs(host: Host, session: Session, tmp_path: Path, source: str) -> None:
    # A copy, so that it is the files as they stand that are tested, and not the last commit.
    repository, target = tmp_path / "repository", tmp_path / "site"
    shutil.copytree(HERE.parent, repository / "clients/python", ignore=shutil.ignore_patterns(".*", "dist"))
    requirement = from_git(repository) if source == "git" else from_wheel(repository)
    # The build's and the package's dependencies are the tests' own, so no registry is needed.
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--no-cache-dir"]
    subprocess.run(
        [sys.executable, "-m", "pip", "install", *offline, "--target", target, requirement], check=True
    )
    env = os.environ | {"PYTHONPATH": str(target), "TOKEN": host.token}
    used = subprocess.check_output([sys.executable, "-c", USE, host.url, session.id], cwd=tmp_path, env=env)
    assert used.decode() == f"{target} True 0.2.0\n2\n"
