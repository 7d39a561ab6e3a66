"""The conformance program for handlers and steps, in Python."""

from typing import Any

from flatrun_guest import (
    Answer,
    Context,
    Control,
    Failure,
    First,
    Fold,
    Message,
    Work,
    on_message,
    on_signal,
    step,
    strategy,
)
from flatrun_guest.executor import Completion, Received, echo, inbox, model, race, timer

LANGUAGE = "python"
NOTE = "żółć 世界 🦀"
COUNT = 2**64 - 1


@on_message("chain")
def chain(cx: Context, start: int) -> None:
    cx.spawn(echo(start), then=added(amount=10))


@step
def added(cx: Context, result: int, amount: int) -> None:
    cx.spawn(echo(result + amount), then=finished())


@step
def finished(cx: Context, result: int) -> None:
    cx.reply(result)


@on_message("fan")
def fan(cx: Context, numbers: list[int]) -> None:
    cx.spawn([echo(number) for number in numbers], then=gathered(NOTE))


@on_message("fan-fails")
def fan_fails(cx: Context, _: object) -> None:
    cx.spawn([echo(1), Work("unknown", None)], then=gathered(NOTE))


@step.all
def gathered(cx: Context, results: list[int], note: str) -> None:
    cx.reply({"results": results, "note": note})


@on_message("each")
def each(cx: Context, numbers: list[int]) -> None:
    cx.spawn((echo(number) for number in numbers), join="each", then=counted())


@step
def counted(cx: Context, result: int) -> None:
    cx.set(f"each/{cx.index}", [result, cx.remaining])


@on_message("wait")
def wait(cx: Context, ms: int) -> None:
    cx.spawn(race(inbox("go"), timer(ms=ms)), then=woken(NOTE, COUNT))


@step
def woken(cx: Context, winner: Received[str] | int, note: str, count: int) -> None:
    body = winner.body if isinstance(winner, Received) else None
    cx.reply({"language": LANGUAGE, "index": cx.index, "body": body, "note": note, "count": count})


@on_message("cancel")
def cancel(cx: Context, _: object) -> None:
    cx.cancel(woken)
    cx.reply("cancelled")


@on_message("quorum")
def quorum(cx: Context, _: object) -> None:
    cx.spawn([echo(1), timer(ms=3_600_000), echo(2)], join=First(2), then=agreed())


@step.first(2)
def agreed(cx: Context, results: list[int]) -> None:
    cx.reply(results)


@on_message("try")
def attempt(cx: Context, executor: str) -> None:
    cx.spawn(Work(executor, 1), then=tried(NOTE))


@step
def tried(cx: Context, result: int, note: str) -> None:
    cx.reply({"result": result, "note": note})


@tried.failed
def not_tried(cx: Context, failure: Failure, note: str) -> None:
    cx.reply({"kind": failure.kind, "index": failure.index, "note": note})


@on_message("renamed")
def renamed(cx: Context, _: object) -> None:
    cx.spawn(inbox("go"), then=resumed(NOTE, COUNT))


@step(label="Resume")
def resumed(cx: Context, message: Received[str], note: str, count: int) -> None:
    cx.reply({"language": LANGUAGE, "body": message.body, "note": note, "count": count})


@on_message("raise")
def question(cx: Context, meta: Any) -> None:
    raise Control("need-elicit", meta, then=answered(NOTE))


@step
def answered(cx: Context, answer: Answer, note: str) -> None:
    cx.reply({"restart": answer.restart, "payload": answer.payload, "note": note})


@on_message("whole")
def whole(cx: Context, message: Message[int]) -> None:
    cx.reply({"topic": message.topic, "body": message.body})


@on_message("emit")
def emit(cx: Context, body: int) -> None:
    cx.emit("unheard")
    cx.emit("ping", body)


@on_signal("ping")
def ping(cx: Context, payload: int) -> None:
    cx.reply({"ping": payload})


@strategy
def compact(cx: Context, fold: Fold) -> None:
    cx.spawn(model(cells=fold.cells), then=summarised(COUNT))


@step
def summarised(cx: Context, completion: Completion, count: int) -> None:
    cx.card(f"{LANGUAGE} {count} {cx.fold.reason} {completion.text}")
