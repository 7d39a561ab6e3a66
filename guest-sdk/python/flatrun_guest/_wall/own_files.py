"""Keeps the author's code from being told that a file is missing when the program only lacks it."""

import builtins
import functools
import io
import os
from collections.abc import Callable
from typing import Any

from .errors import shown
from .frames import calling_author

_stat = os.stat
# Each path that the host took whole or found missing.
_looked_at: list[str] = []
_has_grants = False


def guard(folder: str) -> None:
    """`folder` is that of the entry."""
    with open("/program/.looked-at", encoding="utf-8") as paths:
        _looked_at.extend(os.path.normpath(f"{folder}/{path}") for path in paths.read().split("\n"))
    _looked_at.extend(["/program/.packages", "/runtime", "/usr/share/zoneinfo"])
    for name in ["stat", "lstat", "access"]:
        setattr(os, name, _guarded(getattr(os, name), lists=False))
    for name in ["listdir", "scandir"]:
        setattr(os, name, _guarded(getattr(os, name), lists=True))
    vars(builtins)["open"] = vars(io)["open"] = _guarded(open, lists=False)


def grant() -> None:
    """From now on, what lies outside the program is real."""
    global _has_grants
    _has_grants = True


def _guarded(function: Callable[..., Any], *, lists: bool) -> Callable[..., Any]:
    @functools.wraps(function)
    def guarded(*arguments: Any, **options: Any) -> Any:
        path = arguments[0] if arguments else options.get("path", options.get("file", "."))
        if isinstance(path, str | os.PathLike) and options.get("dir_fd") is None:
            _check(os.path.abspath(os.fsdecode(path)), lists)
        return function(*arguments, **options)

    return guarded


def _check(path: str, lists: bool) -> None:
    if _has_grants and not f"{path}/".startswith("/program/"):
        return
    if any(f"{path}/".startswith(f"{known}/") for known in _looked_at) or not calling_author():
        return
    if not lists and (path == "/" or _exists(path)):
        return
    if f"{path}/".startswith("/program/"):
        name = shown(f"{path}/").rstrip("/") or "."
        raise RuntimeError(
            f"the program does not hold all of `{name}`: put such files in a folder, "
            'and name that folder in full, as in Path(__file__).parent / "data" / name'
        )
    raise RuntimeError(
        f"there is no `{path}` here: a program has only the files beside it that it names from `__file__`, "
        "and a plugin has its granted folders only in a call"
    )


def _exists(path: str) -> bool:
    try:
        _stat(path)
    except OSError:
        return False
    return True
