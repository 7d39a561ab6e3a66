"""How a run ends."""

from collections.abc import Sequence
from dataclasses import InitVar, dataclass, field
from typing import Any, Generic, Literal, get_args

from ._continuation import Continuation
from ._json import Variant
from ._next import Dataclass, Next, continuation_of
from ._types import T
from .effect import Effect

Condition = Literal["need-compact", "need-credential", "need-attach", "need-elicit", "need-interrupt-settle"]


@dataclass(frozen=True)
class Done(Variant, tag="done", bare="effects"):
    """The function returned."""

    effects: Sequence[Effect]


@dataclass(frozen=True)
class Answer(Generic[T]):
    """How a question or a condition was settled. A question's `restart` is confirm, reject or answer."""

    restart: str
    payload: T = None  # type: ignore[assignment]


@dataclass(eq=False)
class Control(Variant, Exception, tag="control"):
    """Raise it to end the run with a condition, in place of its effects.

    `meta` is shown to whoever settles it, and the step in `then` takes the `Answer`.
    """

    condition: Condition
    meta: Any = field(default_factory=dict)
    then: InitVar[Next[Answer] | Dataclass | None] = None
    after: Continuation | None = field(default=None, kw_only=True)

    def __post_init__(self, then: object) -> None:
        if self.condition not in get_args(Condition):
            known = ", ".join(get_args(Condition))
            raise ValueError(f"`condition` must be one of {known}, not {self.condition!r:.60}")
        self.after = continuation_of(then) or self.after


@dataclass(eq=False)
class Abort(Variant, Exception, tag="abort", bare="reason"):
    """Raise it to give up with exactly this reason, which cancels the program's foreground work.

    Any other exception is a fault, which cancels nothing.
    """

    reason: str

    def __str__(self) -> str:
        return str(self.reason)


Outcome = Done | Control | Abort


@dataclass(frozen=True)
class Proposal:
    """One mapper's outcome, put to the reducer."""

    program: str
    outcome: Outcome

    @property
    def effects(self) -> Sequence[Effect]:
        """None are proposed unless the outcome is Done."""
        return self.outcome.effects if isinstance(self.outcome, Done) else ()
