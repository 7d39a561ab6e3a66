"""From the host's JSON to our types. The host leaves out a member that has its default."""

from typing import Any

from .. import _cells, _events, effect
from .._context import Cost, Views
from .._continuation import Continuation
from .._json import parse
from .._outcomes import Abort, Control, Done, Outcome, Proposal
from .._work import First, Work

Object = dict[str, Any]


def views(it: Object, cost: object) -> Views:
    return Views(
        it["turn"],
        it.get("last_terminal"),
        it.get("open_work", 0),
        it.get("cells", 0),
        it.get("context_tokens", 0),
        it.get("context_window"),
        it.get("input_tokens", 0),
        it.get("output_tokens", 0),
        None if cost is None else parse(cost, Cost),
    )


def event(event: Object) -> _events.Event:
    [(kind, it)] = event.items()
    match kind:
        case "message":
            files, opens = _attachments(it), it.get("opens_turn", False)
            return _events.Message(
                it["body"], it["topic"], it["id"], it["sender"], files, it["delivery"], opens
            )
        case "joined":
            return _joined(it)
        case "settled":
            raised = _control(it["control"])
            return _events.Settled(raised.after, it["restart"], it["payload"], raised.condition, raised.meta)
    return _events.Signal(it["name"], it["payload"], it["source"])


def fold(it: Object) -> _events.Fold:
    cells, full = list(map(cell, it["cells"])), list(map(cell, it["full"]))
    joined = _joined(it["joined"]) if it["joined"] else None
    return _events.Fold(it["reason"], cells, full, it["focus"], it["tokens"], it["target_tokens"], joined)


def proposal(it: Object) -> Proposal:
    return Proposal(it["program"], _outcome(it["outcome"]))


def cell(cell: Object) -> _cells.Cell:
    [(kind, it)] = cell.items()
    match kind:
        case "user":
            return _cells.User(it["text"], _attachments(it))
        case "assistant":
            calls = [
                _cells.ToolCall(call["id"], call["name"], call["arguments"]) for call in it.get("calls", ())
            ]
            return _cells.Assistant(it["text"], calls, it.get("opaque"))
        case "tool-result":
            content = it["content"]
            return _cells.ToolResult(it["call_id"], content["text"], _attachments(content), it["failed"])
        case "card":
            return _cells.Card(it)
    return _cells.Notice(it)


def _attachments(it: Object) -> list[_cells.Attachment]:
    return [_cells.Attachment(file["media_type"], file["digest"]) for file in it.get("attachments", ())]


def _continuation(it: Object) -> Continuation:
    return Continuation(it["label"], it.get("captured"))


def _after(it: Object) -> Continuation | None:
    return _continuation(it["after"]) if "after" in it else None


def _joined(it: Object) -> _events.Joined:
    seals = [_seal(sealed["seal"], sealed["index"]) for sealed in it["seals"]]
    return _events.Joined(_continuation(it["after"]), seals, it["remaining"])


def _seal(seal: Any, index: int) -> _events.Seal:
    if isinstance(seal, str):
        return _events.Abandoned(index=index)
    if "ok" in seal:
        return _events.Ok(seal["ok"], index=index)
    if "failed" in seal:
        return _events.Failed(seal["failed"]["kind"], seal["failed"]["message"], index=index)
    return _events.Cancelled(seal["cancelled"], index=index)


def _control(it: Object) -> Control:
    return Control(it["condition"], it["meta"], after=_after(it))


def _outcome(outcome: Object) -> Outcome:
    if "done" in outcome:
        return Done(list(map(_effect, outcome["done"])))
    return _control(outcome["control"]) if "control" in outcome else Abort(outcome["abort"])


def _effect(change: Object) -> effect.Effect:
    [(kind, it)] = change.items()
    match kind:
        case "spawn":
            work = [Work(**item) for item in it["work"]]
            join = First(it["join"]["first"]) if isinstance(it["join"], dict) else it["join"]
            return effect.Spawn(work, join, _after(it), it.get("limit"), it.get("background", False))
        case "cancel":
            return effect.Cancel(it)
        case "kv-set":
            return effect.Set(**it)
        case "kv-delete":
            return effect.Delete(it)
        case "post":
            return effect.Post(**it)
        case "emit":
            return effect.Emit(**it)
        case "append":
            return effect.Append(cell(it))
        case "need-context":
            return effect.NeedContext(**it)
        case "reply":
            return effect.Reply(it)
        case "card":
            return effect.Card(it)
        case "accept":
            return effect.Accept(it)
    return effect.OnBehalfOf(it)
