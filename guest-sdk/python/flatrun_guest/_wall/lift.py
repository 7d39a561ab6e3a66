"""From the world's types to ours."""

from typing import Any, get_args

from flatrun_program_wit.imports import types as wit

from .. import _cells, _events, effect
from .._context import Cost, Views
from .._continuation import Continuation
from .._json import loads, parse
from .._outcomes import Abort, Condition, Control, Done, Outcome, Proposal
from .._work import First, Join, Work

# Each literal lists its cases in the order of the world's enum.
CONDITIONS: tuple[Condition, ...] = get_args(Condition)
_DELIVERIES: tuple[_events.Delivery, ...] = get_args(_events.Delivery)
_REASONS: tuple[_events.Reason, ...] = get_args(_events.Reason)


def views(it: wit.Views, cost: object) -> Views:
    return Views(**vars(it), cost=None if cost is None else parse(cost, Cost))


def event(event: wit.Event) -> _events.Event:
    match event:
        case wit.Event_Message(it):
            files, delivery = _attachments(it.attachments), _DELIVERIES[it.delivery.value]
            return _events.Message(loads(it.body), it.topic, it.id, it.sender, files, delivery, it.opens_turn)
        case wit.Event_Joined(joined):
            return _joined(joined)
        case wit.Event_Settled(wit.Settlement(control, restart, payload)):
            raised = _control(control)
            return _events.Settled(raised.after, restart, loads(payload), raised.condition, raised.meta)
        case wit.Event_Signal(signal):
            return _events.Signal(signal.name, loads(signal.payload), signal.source)


def fold(it: wit.Fold) -> _events.Fold:
    cells, full = list(map(cell, it.cells)), list(map(cell, it.full))
    joined = _joined(it.joined) if it.joined else None
    return _events.Fold(_REASONS[it.reason.value], cells, full, it.focus, it.tokens, it.target_tokens, joined)


def proposal(it: wit.Proposal) -> Proposal:
    return Proposal(it.program, _outcome(it.outcome))


def cell(cell: wit.Cell) -> _cells.Cell:
    match cell:
        case wit.Cell_User(content):
            return _cells.User(content.text, _attachments(content.attachments))
        case wit.Cell_Assistant(said):
            calls = [_cells.ToolCall(call.id, call.name, loads(call.arguments)) for call in said.calls]
            return _cells.Assistant(said.text, calls, _optional_json(said.opaque))
        case wit.Cell_ToolResult(wit.ToolResult(call_id, content, failed)):
            return _cells.ToolResult(call_id, content.text, _attachments(content.attachments), failed)
        case wit.Cell_Card(text):
            return _cells.Card(text)
        case wit.Cell_Notice(text):
            return _cells.Notice(text)


def _optional_json(text: str | None) -> Any:
    return None if text is None else loads(text)


def _attachments(attachments: list[wit.Attachment]) -> list[_cells.Attachment]:
    return [_cells.Attachment(it.media_type, it.digest) for it in attachments]


def _continuation(it: wit.Continuation) -> Continuation:
    return Continuation(it.label, loads(it.captured))


def _after(it: wit.Continuation | None) -> Continuation | None:
    return _continuation(it) if it else None


def _joined(it: wit.Joined) -> _events.Joined:
    seals = [_seal(sealed.seal, sealed.index) for sealed in it.seals]
    return _events.Joined(_continuation(it.after), seals, it.remaining)


def _seal(seal: wit.Seal, index: int) -> _events.Seal:
    match seal:
        case wit.Seal_Ok(result):
            return _events.Ok(loads(result), index=index)
        case wit.Seal_Failed(failure):
            return _events.Failed(failure.kind, failure.message, index=index)
        case wit.Seal_Cancelled(reason):
            return _events.Cancelled(reason, index=index)
        case wit.Seal_Abandoned():
            return _events.Abandoned(index=index)


def _control(it: wit.Control) -> Control:
    return Control(CONDITIONS[it.condition.value], loads(it.meta), after=_after(it.after))


def _outcome(outcome: wit.Outcome) -> Outcome:
    match outcome:
        case wit.Outcome_Done(effects):
            return Done(list(map(_effect, effects)))
        case wit.Outcome_Control(control):
            return _control(control)
        case wit.Outcome_Abort(reason):
            return Abort(reason)


def _effect(change: wit.Effect) -> effect.Effect:
    match change:
        case wit.Effect_Spawn(it):
            after = _after(it.after)
            return effect.Spawn(list(map(_work, it.work)), _join(it.join), after, it.limit, it.background)
        case wit.Effect_Cancel(label):
            return effect.Cancel(label)
        case wit.Effect_KvSet(entry):
            return effect.Set(entry.key, loads(entry.value))
        case wit.Effect_KvDelete(key):
            return effect.Delete(key)
        case wit.Effect_Post(post):
            return effect.Post(post.session, post.topic, loads(post.body))
        case wit.Effect_Emit(emission):
            return effect.Emit(emission.name, loads(emission.payload))
        case wit.Effect_Append(appended):
            return effect.Append(cell(appended))
        case wit.Effect_NeedContext(need):
            return effect.NeedContext(need.keep_turns, need.focus)
        case wit.Effect_Reply(value):
            return effect.Reply(loads(value))
        case wit.Effect_Card(text):
            return effect.Card(text)
        case wit.Effect_Accept(index):
            return effect.Accept(index)
        case wit.Effect_OnBehalfOf(program):
            return effect.OnBehalfOf(program)


def _work(it: wit.Work) -> Work:
    return Work(**{**vars(it), "input": loads(it.input), "extra": _optional_json(it.extra)})


def _join(join: wit.Join) -> Join:
    match join:
        case wit.Join_All():
            return "all"
        case wit.Join_Each():
            return "each"
        case wit.Join_First(count):
            return First(count)
