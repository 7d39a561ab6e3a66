"""Answers each of the host's calls. The interpreter imports this once, before it has any program."""

import importlib
import importlib.util
import os
import sys

from .._functions import end_loading
from .._json import dumps, loads
from .._seats import Program, has_functions
from ..plugin import _tools
from . import image, imports, own_files, plugin, program, top_level, warm_up
from .errors import describe

# The standard library imports these on first use, which would then be in every run.
for _module in ["_strptime", "zoneinfo", "decimal", "uuid", "secrets", "base64"]:
    importlib.import_module(_module)
for _codec in ["ascii", "latin_1", "unicode_escape", "utf_8_sig", "utf_16"]:
    importlib.import_module(f"encodings.{_codec}")

_program: Program | None = None


def call(name: str, argument: str) -> str:
    match name:
        case "run" if _program:
            return program.run(_program, argument)
        case "tools":
            return plugin.described()
        case "call":
            return plugin.call(argument)
        case "compile":
            return imports.compile_file(argument)
        case "load":
            try:
                return dumps({"ok": _load(loads(argument)["entry"])})
            except BaseException as error:
                return dumps({"error": describe(error)})
    raise ValueError(f"there is no call `{name}`")


def _load(entry: str) -> dict[str, bool]:
    global _program
    path = f"/program/{entry}"
    imports.install(os.path.dirname(path))
    name = os.path.basename(path).removesuffix(".py")
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec and spec.loader
    sys.modules[name] = importlib.util.module_from_spec(spec)
    own_files.guard(os.path.dirname(path))
    top_level.begin()
    spec.loader.exec_module(sys.modules[name])
    top_level.end(is_plugin=bool(_tools))
    image.end_top_level()
    if not has_functions() and not _tools:
        raise TypeError(f"{entry} has no function under @on_message, @mapper, @reducer, @strategy or @tool()")
    _program = Program() if has_functions() else None
    end_loading()
    plugin.prepare()
    parts = _program.parts() if _program else []
    top_level.seed_on_first_use()
    image.end_load(parts)
    return {"program": bool(_program), "plugin": bool(_tools)}


warm_up.run()
image.end_boot()
