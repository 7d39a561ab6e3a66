"""Rewrites each proposal by what a guardrail's functions let through."""

from dataclasses import replace
from typing import Any

from .._cells import Assistant, Cell, Notice, ToolCall, ToolResult, User
from .._context import Context
from .._events import Event, Message
from .._json import dumps
from .._outcomes import Abort, Control, Proposal
from .._work import Work
from ..effect import Append, Effect, Reply, Spawn
from ._checks import Checker, Checks, Refuse
from ._view import is_tool_call, named, tool_names

# No executor has this name, so its work fails at once. It holds a refused call's place in the batch, which
# keeps the other items' indexes and the count in `First(n)` right.
_REFUSED = "refused-by-guardrail"


def screen(checks: Checks, cx: Context, event: Event, proposals: list[Proposal]) -> None:
    if cx.is_unscreened and (checks.on_tool_result or checks.on_text):
        raise RuntimeError("this guardrail checks results or text, so it needs `screen = true` in [reducer]")
    check, refusal = Checker(checks, cx), None
    for index, proposal in enumerate(proposals):
        _check_ending(check, proposal)
        rewrite = _Rewrite(check, proposal.program, tool_names(event, proposal))
        try:
            effects = rewrite.effects(proposal)
        except Refuse as refused:
            refusal = refused.reason
            # The turn goes on after a steer, and its later reply replaces this one.
            if isinstance(event, Message) and not event.opens_turn:
                cx.on_behalf_of(proposal.program, [Append(Notice(refusal))])
            continue
        if effects == list(proposal.effects) and not rewrite.has_changed_work:
            cx.accept(index)
        else:
            cx.on_behalf_of(proposal.program, effects)
        refusal = refusal if rewrite.refusal is None else rewrite.refusal
    if refusal is not None:
        cx.reply(refusal)


def _check_ending(check: Checker, proposal: Proposal) -> None:
    """A reducer cannot abort or ask in a mapper's name, so text that must change here ends the turn."""
    match proposal.outcome:
        case Abort(reason) if check.text(reason) != reason:
            raise Abort(check.text(reason))
        case Control("need-elicit", meta) if check.value(meta) is not meta:
            raise Abort(f"the guardrail stopped a question: {dumps(check.value(meta))}")


class _Rewrite:
    """Of one proposal."""

    def __init__(self, check: Checker, program: str, tools: dict[str, str]) -> None:
        self._check, self._program, self._tools = check, program, tools
        self._changed: dict[str, tuple[Any, Any]] = {}
        """Each changed tool call's input before and after, by its id."""
        self.has_changed_work = False
        """`==` cannot tell, since it takes 1 and True to be equal."""
        self.refusal: str | None = None
        """Why a model call was refused."""

    def effects(self, proposal: Proposal) -> list[Effect]:
        """It raises `Refuse` if a user's message is refused."""
        # Cells go first, so that no function sees the calls that follow from a refused message.
        effects = [it for change in proposal.effects if (it := self._without_work(change))]
        effects = [it for change in effects for it in self._with_work(change)]
        return [self._with_calls_as_made(change) for change in effects]

    def _without_work(self, change: Effect) -> Effect | None:
        match change:
            case Append(cell):
                checked = self._cell(cell)
                return None if checked is None else Append(checked)
            case Reply(value):
                return Reply(self._check.value(value))
        return change

    def _cell(self, cell: Cell) -> Cell | None:
        match cell:
            case User():
                return replace(cell, text=self._check.user_message(cell))
            case ToolResult():
                try:
                    return replace(cell, text=self._check.tool_result(named(cell, self._tools)))
                except Refuse as refused:
                    return ToolResult(cell.call_id, refused.reason, failed=True)
            case Assistant(text, calls) if (checked := self._check.text(text)) != text:
                # The host takes no empty cell.
                return replace(cell, text=checked) if checked.strip() or calls else None
            case Notice(text) if (checked := self._check.text(text)) != text:
                return Notice(checked) if checked.strip() else None
        return cell

    def _with_work(self, change: Effect) -> list[Effect]:
        if not isinstance(change, Spawn):
            return [change]
        results: list[Effect] = []
        work: list[Work] = []
        for item in change.work:
            try:
                work.append(self._work(item))
            except Refuse as refused:
                if not is_tool_call(self._program, item):
                    self.refusal = refused.reason
                    return results
                if item.call_id is not None:
                    results.append(Append(ToolResult(item.call_id, refused.reason, failed=True)))
                work.append(Work(_REFUSED, {"executor": item.executor, "reason": refused.reason}))
        return [*results, replace(change, work=work)]

    def _work(self, given: Work) -> Work:
        work = given
        for check in (self._tool_input, self._check.model_input, self._question):
            if (checked := check(work)) is not work.input:
                work, self.has_changed_work = replace(work, input=checked), True
        if work is not given and given.call_id is not None:
            self._changed[given.call_id] = (given.input, work.input)
        return work

    def _tool_input(self, work: Work) -> Any:
        return self._check.tool_input(work) if is_tool_call(self._program, work) else work.input

    def _question(self, work: Work) -> Any:
        match work:
            case Work("ask", {"question": str(question)}) if self._check.text(question) != question:
                return {**work.input, "question": self._check.text(question)}
        return work.input

    def _with_calls_as_made(self, change: Effect) -> Effect:
        """So that the model is shown the arguments that its result belongs to."""
        match change:
            case Append(Assistant() as cell):
                return Append(replace(cell, calls=list(map(self._as_made, cell.calls))))
        return change

    def _as_made(self, call: ToolCall) -> ToolCall:
        before, after = self._changed.get(call.id, (call.arguments, call.arguments))
        return replace(call, arguments=after) if before == call.arguments else call
