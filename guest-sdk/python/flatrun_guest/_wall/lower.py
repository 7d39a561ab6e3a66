"""From our types to the host's JSON text.

Each effect is checked and written as it is asked for. So an exception has the author's frames, and a later
change to a value does not reach the effect.
"""

from collections.abc import Iterable
from json.encoder import encode_basestring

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
    return encode_basestring(checked_text(value, name))


def optional_text(value: object, name: str) -> str:
    return "null" if value is None else text(value, name)


def control(it: Control) -> str:
    members = _object(condition=text(it.condition, "condition"), meta=dumps(it.meta), after=_after(it.after))
    return _case("control", members)


def change(change: effect.Effect) -> str:
    match change:
        case effect.Spawn(work, join, after, limit, background):
            batch = _object(
                work=_array(map(_work, work)),
                join=_join(join),
                after=_after(after),
                limit=_optional_count(limit, "limit"),
                background="true" if background else None,
            )
            return _case("spawn", batch)
        case effect.Cancel(label):
            return _case("cancel", text(label, "label"))
        case effect.Set(key, value):
            return _case("kv-set", _object(key=text(key, "key"), value=dumps(value)))
        case effect.Delete(key):
            return _case("kv-delete", text(key, "key"))
        case effect.Post(session, topic, body):
            post = _object(session=text(session, "session"), topic=text(topic, "topic"), body=dumps(body))
            return _case("post", post)
        case effect.Emit(name, payload):
            return _case("emit", _object(name=text(name, "name"), payload=dumps(payload)))
        case effect.Append(cell):
            return _case("append", _cell(cell))
        case effect.NeedContext(keep_turns, focus):
            need = _object(
                keep_turns=_optional_count(keep_turns, "keep_turns"), focus=optional_text(focus, "focus")
            )
            return _case("need-context", need)
        case effect.Reply(value):
            return _case("reply", dumps(value))
        case effect.Card(card):
            return _case("card", text(card, "text"))
        case effect.Accept(index):
            return _case("accept", str(count(index, "index")))
        case effect.OnBehalfOf(program):
            return _case("on-behalf-of", text(program, "program"))
    raise TypeError(f"{change!r:.60} is not an effect")


def _case(name: str, value: str) -> str:
    return f'{{"{name}":{value}}}'


def _object(**members: str | None) -> str:
    return "{" + ",".join([f'"{name}":{value}' for name, value in members.items() if value is not None]) + "}"


def _array(items: Iterable[str]) -> str:
    return f"[{','.join(items)}]"


def _optional_count(value: object, name: str) -> str | None:
    return None if value is None else str(count(value, name))


def _after(it: Continuation | None) -> str | None:
    return _object(label=text(it.label, "label"), captured=dumps(it.captured)) if it else None


def _work(it: Work) -> str:
    if not isinstance(it, Work):
        raise TypeError(f"{it!r:.60} is not Work")
    return _object(
        executor=text(it.executor, "executor"),
        input=dumps(it.input),
        call_id=None if it.call_id is None else text(it.call_id, "call_id"),
        timeout_ms=None if it.timeout_ms is None else str(it.timeout_ms),
        retries=str(it.retries) if it.retries else None,
        extra=None if it.extra is None else dumps(it.extra),
    )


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
