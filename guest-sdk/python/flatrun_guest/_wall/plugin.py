"""A plugin's tools, as the host lists and calls them."""

import binascii
import gc
import inspect
import io
import os
import sys
from collections.abc import Callable
from typing import Any, get_type_hints

from _flatrun import arguments, environ

from .._json import Misfit, dumps, loads, parse
from .._schema import schema
from .._types import is_record
from ..plugin import InvalidInput, Output, Request, _tools
from . import own_files
from .errors import describe, whole
from .top_level import set_seed


class _Tool:
    def __init__(self, name: str, function: Callable[..., object], regeneratable: bool) -> None:
        names = list(inspect.signature(function).parameters)
        self.kind: Any = get_type_hints(function).get(names[0]) if names else None
        if self.kind is None or not is_record(self.kind):
            raise TypeError(
                f"the first parameter of `{name}` must be annotated with a dataclass or a TypedDict"
            )
        self.function, self.takes_request = function, len(names) > 1
        self.described = {
            "name": name,
            "description": inspect.getdoc(function) or "",
            "parameters": schema(self.kind),
            "regeneratable": bool(regeneratable),
        }

    def call(self, request: dict[str, Any]) -> object:
        try:
            given = parse(request["input"], self.kind)
        except Misfit as why:
            raise InvalidInput(str(why)) from None
        more = [Request(request["session"], request["idempotency_key"])] if self.takes_request else []
        try:
            result = self.function(given, *more)
        finally:
            _close_files()
        output = result if isinstance(result, Output) else Output(result)
        attachments = [
            {
                "media_type": str(media_type),
                "base64": binascii.b2a_base64(bytes(data), newline=False).decode(),
            }
            for media_type, data in output.attachments
        ]
        return {"value": output.value, "attachments": attachments}


def _close_files() -> None:
    """The instance is dropped with no exit, at which Python would write what its open files still hold."""
    # The newest come first, since they may write to older ones. What the top level made is not listed.
    for made in reversed(gc.get_objects()):
        is_open = (
            isinstance(made, io.IOBase) and not isinstance(made, io.StringIO | io.BytesIO) and not made.closed
        )
        if is_open and made.writable():
            made.close()


_prepared: dict[str, _Tool] = {}


def prepare() -> None:
    _prepared.update({name: _Tool(name, *exported) for name, exported in _tools.items()})


def described() -> str:
    return whole(dumps([tool.described for tool in _prepared.values()]))


def call(argument: str) -> str:
    set_seed(None)
    own_files.grant()
    os.environ.update(os.fsdecode(variable).partition("=")[::2] for variable in environ())
    sys.argv = arguments()
    request = loads(argument)
    try:
        return whole(dumps({"ok": _prepared[request["tool"]].call(request)}))
    except InvalidInput as why:
        return whole(dumps({"invalid-input": str(why)}))
    except BaseException as error:
        return dumps({"error": describe(error)})
