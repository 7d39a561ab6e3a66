"""From our types to the host's JSON text.

Each effect is checked and written as it is asked for. So an exception has the author's frames, and a later
change to a value does not reach the effect.
"""

from collections.abc import Callable, Iterable
from json.encoder import encode_basestring
from typing import Any

from .. import _cells, effect
from .._continuation import Continuation
from .._json import dumps
from .._numbers import count
from .._outcomes import Control
from .._work import First, Join, Work


def checked_text(value: object, name: str) -> str:
    if not isinstance(value, str):
        raise TypeError(f"`{name}` must be a string, not {value!r:.60}")
    return value


def text(value: object, name: str) -> str:
    return encode_basestring(value if type(value) is str else checked_text(value, name))


def optional_text(value: object, name: str) -> str:
    return "null" if value is None else text(value, name)


def control(it: Control) -> str:
    members = _object(condition=text(it.condition, "condition"), meta=dumps(it.meta), after=_after(it.after))
    return _case("control", members)


def change(change: effect.Effect) -> str:
    for kind in type(change).__mro__:
        if kind in _CHANGES:
            name, write = _CHANGES[kind]
            return f'{{"{name}":{write(change)}}}'
    raise TypeError(f"{change!r:.60} is not an effect")


def _spawn(it: effect.Spawn) -> str:
    members = f'"work":[{",".join([_work(item) for item in it.work])}],"join":{_join(it.join)}'
    if it.after:
        members += f',"after":{_after(it.after)}'
    if it.limit is not None:
        members += f',"limit":{count(it.limit, "limit")}'
    if it.background:
        members += ',"background":true'
    return f"{{{members}}}"


def _set(it: effect.Set) -> str:
    return f'{{"key":{text(it.key, "key")},"value":{dumps(it.value)}}}'


def _post(it: effect.Post) -> str:
    return _object(session=text(it.session, "session"), topic=text(it.topic, "topic"), body=dumps(it.body))


def _need_context(it: effect.NeedContext) -> str:
    keep_turns = None if it.keep_turns is None else str(count(it.keep_turns, "keep_turns"))
    return _object(keep_turns=keep_turns, focus=optional_text(it.focus, "focus"))


# Each effect's name in the host's JSON, and what writes its value.
_CHANGES: dict[type, tuple[str, Callable[[Any], str]]] = {
    effect.Spawn: ("spawn", _spawn),
    effect.Cancel: ("cancel", lambda it: text(it.label, "label")),
    effect.Set: ("kv-set", _set),
    effect.Delete: ("kv-delete", lambda it: text(it.key, "key")),
    effect.Post: ("post", _post),
    effect.Emit: ("emit", lambda it: _object(name=text(it.name, "name"), payload=dumps(it.payload))),
    effect.Append: ("append", lambda it: _cell(it.cell)),
    effect.NeedContext: ("need-context", _need_context),
    effect.Reply: ("reply", lambda it: dumps(it.value)),
    effect.Card: ("card", lambda it: text(it.text, "text")),
    effect.Accept: ("accept", lambda it: str(count(it.index, "index"))),
    effect.OnBehalfOf: ("on-behalf-of", lambda it: text(it.program, "program")),
}


def _case(name: str, value: str) -> str:
    return f'{{"{name}":{value}}}'


def _object(**members: str | None) -> str:
    return "{" + ",".join([f'"{name}":{value}' for name, value in members.items() if value is not None]) + "}"


def _array(items: Iterable[str]) -> str:
    return f"[{','.join(items)}]"


def _after(it: Continuation | None) -> str | None:
    return f'{{"label":{text(it.label, "label")},"captured":{dumps(it.captured)}}}' if it else None


def _work(it: Work) -> str:
    if not isinstance(it, Work):
        raise TypeError(f"{it!r:.60} is not Work")
    members = f'{{"executor":{text(it.executor, "executor")},"input":{dumps(it.input)}'
    if it.call_id is not None:
        members += f',"call_id":{text(it.call_id, "call_id")}'
    if it.timeout_ms is not None:
        members += f',"timeout_ms":{it.timeout_ms}'
    if it.retries:
        members += f',"retries":{it.retries}'
    if it.extra is not None:
        members += f',"extra":{dumps(it.extra)}'
    return members + "}"


def _join(join: Join) -> str:
    match join:
        case "all" | "each":
            return f'"{join}"'
        case First(needed):
            return _case("first", str(count(needed, "count")))
    raise ValueError(f'`join` must be "all", "each" or First(n), not {join!r:.60}')


def _cell(cell: _cells.Cell) -> str:
    match cell:
        case _cells.User(said, attachments):
            return _case("user", _content(said, attachments))
        case _cells.Assistant(said, calls, opaque):
            asked = (
                _object(id=text(it.id, "id"), name=text(it.name, "name"), arguments=dumps(it.arguments))
                for it in calls
            )
            kept = None if opaque is None else dumps(opaque)
            return _case("assistant", _object(text=text(said, "text"), calls=_array(asked), opaque=kept))
        case _cells.ToolResult(call_id, said, attachments, failed):
            content, flag = _content(said, attachments), "true" if failed else "false"
            return _case(
                "tool-result", _object(call_id=text(call_id, "call_id"), content=content, failed=flag)
            )
        case _cells.Card(said):
            return _case("card", text(said, "text"))
        case _cells.Notice(said):
            return _case("notice", text(said, "text"))
    raise TypeError(f"{cell!r:.60} is not a cell")


def _content(said: str, attachments: Iterable[_cells.Attachment]) -> str:
    files = (
        _object(media_type=text(it.media_type, "media_type"), digest=text(it.digest, "digest"))
        for it in attachments
    )
    return _object(text=text(said, "text"), attachments=_array(files))
