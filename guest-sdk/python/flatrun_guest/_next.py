"""A step with its captured values, as `then` takes it."""

from typing import Any, ClassVar, Generic, Protocol, TypeVar

from ._continuation import Continuation
from ._json import Shaped, Written
from ._keeping import dumps_kept
from ._types import field_names
from ._work import First, Join

R_contra = TypeVar("R_contra", contravariant=True, default=Any)

_ONE_RESULT = ("each", First(1))


class Dataclass(Protocol):
    __dataclass_fields__: ClassVar[dict[str, Any]]


class Labelled:
    """A step, to the code that needs only its name."""

    label: str


class _Next(Shaped):
    def __init__(self, name: str, continuation: Continuation, join: Join | None) -> None:
        self._name, self._continuation, self._join = name, continuation, join

    def _to_json(self) -> object:
        return self._continuation


class Next(_Next, Generic[R_contra]):
    """What runs next, and takes one result of this type. Calling a `@step` makes one."""


class NextAll(_Next, Generic[R_contra]):
    """What runs next, and takes several results. Calling a `@step.all` or `@step.first(n)` makes one."""


def continuation_of(then: object, join: Join | None = None) -> Continuation | None:
    """`join` is that of a list of work. It is None where there is only one result."""
    if then is None or isinstance(then, Continuation):
        return then
    if isinstance(then, _Next):
        _check_join(then, join)
        return then._continuation
    if isinstance(then, Labelled):
        raise TypeError(f"`then` must be a call of the step `{then.label}` with its captured values, if any")
    kind: type = type(then)
    if field_names(kind) is None:
        raise TypeError(f"`then` must be a call of a @step or an instance of a dataclass, not {then!r:.60}")
    text = dumps_kept(then)
    return Continuation(kind.__name__, Written("null" if text == "{}" else text))


def _check_join(then: _Next, join: Join | None) -> None:
    """A join does not say what its rule was, so the step reads it by the rule that it was declared with."""
    if then._join == join or (then._join is None and join in _ONE_RESULT):
        return
    if join is None or join == "each":
        gives, mark = "one result", "@step"
    elif isinstance(join, First):
        gives, mark = f"the first {join.count} results", f"@step.first({join.count})"
    elif join == "all":
        gives, mark = "a list of results", "@step.all"
    else:
        raise ValueError(f'`join` must be "all", "each" or First(n), not {join!r:.60}')
    raise TypeError(f"`{then._name}` would be given {gives}, so it must be under {mark}")
