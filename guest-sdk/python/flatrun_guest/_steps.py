"""Steps: the named functions that take the results of work."""

import inspect
from collections.abc import Callable
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar, get_type_hints, overload

from ._changes import first_change
from ._context import Context
from ._continuation import Continuation
from ._decode import Source, decoder, named_values
from ._events import Cancelled, Failure, Joined, Ok, Seal, Settled
from ._functions import Function, call, parameters, place, refuse_late, refuse_suspending
from ._json import Misfit, Written, decoded, dumps_to_keep, loads
from ._next import Labelled, Next, NextAll
from ._numbers import count
from ._types import SCALARS
from ._work import First, Join

P = ParamSpec("P")
R = TypeVar("R")
N_co = TypeVar("N_co", covariant=True)

steps: "dict[str, Step[Any, ...]]" = {}


class Step(Labelled, Generic[N_co, P]):
    """Call it with its captured values, and give that to `then`."""

    function: Function

    def __init__(self, function: Function, label: str | None, join: Join | None) -> None:
        refuse_late(function)
        refuse_suspending(function)
        self.label = function.__name__ if label is None else label
        if self.label == "<lambda>":
            raise TypeError("a lambda has no name, so as a step it needs a label")
        if self.label in steps:
            raise TypeError(f"{place(steps[self.label].function)} already has the label `{self.label}`")
        self.function, self._join, self.__doc__ = function, join, function.__doc__
        self._failed: Function | None = None
        self._is_prepared = False
        steps[self.label] = self

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> N_co:
        self._prepare()
        name = self.function.__name__
        values = self._bind(args, kwargs)
        text = dumps_to_keep(values)
        # A scalar of exactly its annotated type always comes back as it is.
        if not self._scalars_only or [type(value) for value in values.values()] != self._kinds:
            self._check(values, text)
        kind: Any = Next if self._join is None else NextAll
        made: N_co = kind(name, Continuation(self.label, Written(text) if values else None), self._join)
        return made

    def _bind(self, args: tuple[object, ...], kwargs: dict[str, object]) -> dict[str, object]:
        """The captured values by name, in the order of the parameters. `Signature.bind` is far slower."""
        if not kwargs and len(args) == self._positional == len(self._names):
            return {name: args[at] for at, name in enumerate(self._names)}
        values, unused = {}, len(args) + len(kwargs)
        for at, name in enumerate(self._names):
            if at < len(args) and at < self._positional:
                values[name], unused = args[at], unused - 1
            elif name in kwargs:
                values[name], unused = kwargs[name], unused - 1
            elif name in self._defaults:
                values[name] = self._defaults[name]
        if unused or len(values) < len(self._names):
            try:
                self._captures.bind(*args, **kwargs)
            except TypeError as why:
                raise TypeError(f"wrong captured values for `{self.function.__name__}`: {why}") from None
        return values

    def _check(self, values: dict[str, object], text: str) -> None:
        """A value that will not fit fails here, at its own line, and not days later at the join."""
        name = self.function.__name__
        try:
            back = decoded(loads(text), self._read_captured, f"the captured values of `{name}`")
        except Misfit as why:
            raise TypeError(str(why)) from None
        if change := first_change(values, back):
            raise TypeError(f"by the annotations of `{name}`, {change}")

    def failed(
        self, function: Callable[Concatenate[Context, Failure, P], None]
    ) -> Callable[Concatenate[Context, Failure, P], None]:
        """Has `function(cx, failure, captured…)` run in place of the step, if the work does not end ok."""
        refuse_late(function)
        refuse_suspending(function)
        if self._failed:
            raise TypeError(f"{place(self._failed)} already takes the failures of `{self.label}`")
        self._failed, self._is_prepared = function, False
        return function

    def _prepare(self) -> None:
        """Not as the step is defined, since its annotations may name what comes later in the file."""
        if self._is_prepared:
            return
        result, *captures = parameters(self.function, "the work's result")
        hints = get_type_hints(self.function)
        for it in captures:
            if it.kind not in (it.POSITIONAL_OR_KEYWORD, it.KEYWORD_ONLY):
                raise TypeError(f"{place(self.function)} must take `{it.name}` as one value, by its name")
            if it.name not in hints:
                raise TypeError(f"{place(self.function)} needs an annotation to read `{it.name}` back by")
        if self._failed:
            try:
                inspect.signature(self._failed).bind(None, None, **{it.name: None for it in captures})
            except TypeError as why:
                wanted = f"the context, the failure and the captured values of `{self.function.__name__}`"
                raise TypeError(f"{place(self._failed)} must take {wanted}: {why}") from None
        self._captures = inspect.Signature(captures)
        self._names = [it.name for it in captures]
        self._positional = sum(it.kind is it.POSITIONAL_OR_KEYWORD for it in captures)
        self._kinds = [hints[name] for name in self._names]
        self._scalars_only = all(isinstance(it, type) and it in SCALARS for it in self._kinds)
        self._defaults = {it.name: it.default for it in captures if it.default is not it.empty}
        self._read_result = decoder(hints.get(result.name, Any))
        self._read_captured = named_values(
            [(it.name, hints[it.name], it.default is it.empty) for it in captures], Source.CAPTURED
        )
        self._is_prepared = True

    def _run(self, cx: Context, event: Joined | Settled, after: Continuation) -> None:
        values = after._read(self._read_captured)
        result: object
        if isinstance(event, Settled):
            result = {"restart": event.restart, "payload": event.payload}
        elif self._join is None and not event.seals:
            # An empty list with the join `each` has no item to run for.
            return
        else:
            good = [seal for seal in event.seals if isinstance(seal, Ok)]
            bad = self._at_fault(event.seals, len(good))
            cx._remaining = event.remaining
            if bad:
                cx._index = bad.index
                if not self._failed:
                    raise bad._abort()
                call(self._failed, cx, Failure._of(bad, event.seals), **self._defaults | values)
                return
            if self._join is None:
                cx._index, result = good[0].index, good[0].result
            else:
                result = [seal.result for seal in good]
        what = f"the result for `{self.function.__name__}`"
        call(self.function, cx, decoded(result, self._read_result, what), **values)

    def _at_fault(self, seals: list[Seal], good: int) -> Seal | None:
        """The seal that keeps the step from running."""
        needed = (
            1 if self._join is None else self._join.count if isinstance(self._join, First) else len(seals)
        )
        if good >= needed:
            return None
        bad = [seal for seal in seals if not isinstance(seal, Ok)]
        if not bad:
            raise Misfit(f"the batch had {len(seals)} items, and `{self.function.__name__}` needs {needed}")
        # Once too few can succeed, the host cancels the rest, which are not the cause.
        causes = [seal for seal in bad if not isinstance(seal, Cancelled)] if self._join != "all" else []
        return (causes or bad)[0]


def _mark(function: Function | None, label: str | None, join: Join | None) -> Any:
    if function is None:
        return lambda function: Step(function, label, join)
    if not callable(function):
        raise TypeError(f"a step's label is given as `label={function!r:.60}`")
    return Step(function, label, join)


class _StepMarks:
    """Marks `function(cx, result, captured…)` as a step. It is stored under its name, or under `label`."""

    @overload
    def __call__(self, function: Callable[Concatenate[Context, R, P], None], /) -> Step[Next[R], P]: ...
    @overload
    def __call__(
        self, /, *, label: str
    ) -> Callable[[Callable[Concatenate[Context, R, P], None]], Step[Next[R], P]]: ...
    def __call__(self, function: Function | None = None, /, *, label: str | None = None) -> Any:
        """The step takes one result: of one piece of work, of each item in turn, or of a race's winner."""
        return _mark(function, label, None)

    @overload
    def all(self, function: Callable[Concatenate[Context, R, P], None], /) -> Step[NextAll[R], P]: ...
    @overload
    def all(
        self, /, *, label: str
    ) -> Callable[[Callable[Concatenate[Context, R, P], None]], Step[NextAll[R], P]]: ...
    def all(self, function: Function | None = None, /, *, label: str | None = None) -> Any:
        """The step takes the results of a list of work, in item order."""
        return _mark(function, label, "all")

    def first(
        self, needed: int, /, *, label: str | None = None
    ) -> Callable[[Callable[Concatenate[Context, R, P], None]], Step[NextAll[R], P]]:
        """The step takes the results that met the join `First(needed)`, in item order."""
        join = First(count(needed, "needed"))
        return lambda function: Step(function, label, join)


step = _StepMarks()
