"""How modules are imported: from bytecode that the host keeps, and never from native code."""

import marshal
import os
import sys
from collections.abc import Sequence
from importlib.machinery import SourceFileLoader
from types import CodeType

from _flatrun import ask

from . import top_level

PACKAGES = "/program/.packages"

_IN_PLACE_OF = {
    "numpy": "`statistics`, `math` and lists",
    "orjson": "`json`",
    "pandas": "`csv` and lists",
    "pydantic_core": "pydantic 1, which is pure (`pip install 'pydantic<2'`), or dataclasses",
    "regex": "`re`",
    "rpds": "fastjsonschema, or `jsonschema<4.18`",
    "lxml": "`xml.etree` or `html.parser`",
    "cryptography": "`hashlib` and `hmac`",
}


def compile_file(path: str) -> str:
    """The file's bytecode in hexadecimal, or nothing if it does not compile."""
    try:
        return marshal.dumps(_compile(path)).hex()
    except Exception:
        return ""


def _compile(path: str) -> CodeType:
    with open(path, "rb") as source:
        return compile(source.read(), path, "exec", dont_inherit=True)


def _get_code(loader: SourceFileLoader, name: str) -> CodeType:
    bytecode = ask("bytecode", loader.path)
    code: CodeType = _compile(loader.path) if bytecode is None else marshal.loads(bytecode)
    top_level.watch(code)
    return code


class _NativeModules:
    """The last finder. The host leaves a `.native` file in place of each native module."""

    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, target: object = None) -> None:
        marker = f"{name.rpartition('.')[2]}.native"
        if any(ask("size", f"{folder}/{marker}") is not None for folder in path or sys.path):
            package = name.partition(".")[0]
            advice = _IN_PLACE_OF.get(package, "a package in pure Python")
            raise ModuleNotFoundError(
                f"`{package}` has native code ({name}), which a program cannot load: use {advice}, "
                "or do that part in a command or a plugin",
                name=name,
            )


def install(folder: str) -> None:
    """Makes the author's `folder` and packages importable."""
    setattr(SourceFileLoader, "get_code", _get_code)  # noqa: B010
    sys.meta_path.append(_NativeModules)
    sys.path[:] = [folder, *sys.path, PACKAGES]
    # As in CPython, the author's own module wins over one of the standard library's that has its name.
    for name in os.listdir(folder):
        if name.endswith(".py") or os.path.exists(f"{folder}/{name}/__init__.py"):
            own = name.removesuffix(".py")
            if getattr(getattr(sys.modules.get(own), "__spec__", None), "has_location", False):
                for module in [it for it in sys.modules if it.partition(".")[0] == own]:
                    del sys.modules[module]
