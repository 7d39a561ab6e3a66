"""Accepts what the mappers propose, until a session would pass its share of work."""

from dataclasses import dataclass

from flatrun_guest import Abort, Context, Event, Proposal, effect, reducer


@dataclass
class Settings:
    max_work: int


@reducer
def run(cx: Context, event: Event, proposals: list[Proposal]) -> None:
    max_work = cx.settings(Settings).max_work
    batches = [it for proposal in proposals for it in proposal.effects if isinstance(it, effect.Spawn)]
    work = (cx.get("work", int) or 0) + sum(len(batch.work) for batch in batches)
    if work > max_work:
        raise Abort(f"{work} pieces of work would pass max_work = {max_work}")
    cx.set("work", work)
    for index in range(len(proposals)):
        cx.accept(index)
