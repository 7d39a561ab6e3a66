"""Uses of steps for mypy alone. It reports each `type: ignore` here that silences no error."""

from collections.abc import Sequence

from flatrun_guest import Answer, Context, Control, Failure, First, on_message, step
from flatrun_guest.executor import HttpResponse, Received, ask, child, echo, http, inbox, race, shell, timer

GET = http("GET", "http://flatrun.invalid/")


@step
def fetched(cx: Context, response: HttpResponse, url: str, tries: int = 0) -> None: ...
@step(label="Old")
def woken(cx: Context, winner: Received[str] | int) -> None: ...
@step
def taken(cx: Context, message: Received[str]) -> None: ...
@step
def answered(cx: Context, answer: Answer[str | None]) -> None: ...
@step
def anything(cx: Context, result: object) -> None: ...
@step.all
def all_fetched(cx: Context, responses: list[HttpResponse]) -> None: ...
@step.all(label="Pair")
def both(cx: Context, results: tuple[HttpResponse, int]) -> None: ...
@step.first(2)
def two(cx: Context, results: Sequence[int]) -> None: ...


def accepted(cx: Context) -> None:
    cx.spawn(GET, then=fetched("a", tries=1), background=True)
    cx.spawn(GET, then=anything())
    cx.spawn(child(1), then=fetched("a"))
    cx.spawn([GET, GET], then=fetched("a"), join="each", limit=1)
    cx.spawn([GET, GET], then=fetched("a"), join=First(1))
    cx.spawn([GET, GET], then=all_fetched())
    cx.spawn((GET, timer(ms=1)), then=both())
    cx.spawn(map(echo, range(3)), then=two(), join=First(2))
    cx.spawn(race(inbox("go"), timer(ms=1)), then=woken())
    cx.spawn(ask("Why?"), then=answered())
    raise Control("need-elicit", then=answered())


def wrong_results(cx: Context) -> None:
    cx.spawn(shell("true"), then=fetched("a"))  # type: ignore[arg-type]
    cx.spawn(echo("text"), then=woken())  # type: ignore[arg-type]
    cx.spawn([GET, GET], then=fetched("a"))  # type: ignore
    cx.spawn(GET, then=all_fetched())  # type: ignore
    cx.spawn([GET], then=all_fetched(), join="each")  # type: ignore
    cx.spawn([shell("true")], then=all_fetched())  # type: ignore[arg-type]
    cx.spawn((timer(ms=1), GET), then=both())  # type: ignore[arg-type]
    cx.spawn(race(inbox("go"), timer(ms=1)), then=taken())  # type: ignore[arg-type]
    raise Control("need-elicit", then=fetched("a"))  # type: ignore


def wrong_captured_values(cx: Context) -> None:
    cx.spawn(GET, then=fetched)  # type: ignore
    fetched()  # type: ignore
    fetched(1)  # type: ignore
    fetched("a", tires=1)  # type: ignore
    woken(1)  # type: ignore


@fetched.failed
def right(cx: Context, failure: Failure, url: str, tries: int = 0) -> None: ...
@woken.failed  # type: ignore
def wants_more(cx: Context, failure: Failure, url: str) -> None: ...
@step  # type: ignore
async def waits(cx: Context, result: int) -> None: ...
@on_message("a")  # type: ignore
def has_no_body(cx: Context) -> None: ...
