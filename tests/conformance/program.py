"""The conformance program in Python."""

import math
import os
import random
import secrets
import sys
import time
import uuid
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, timezone
from decimal import Decimal
from enum import Enum
from typing import Any, Generic, Literal, TypedDict, TypeVar

from flatrun_guest import (
    Abandoned,
    Abort,
    Assistant,
    Cancelled,
    Context,
    Continuation,
    Control,
    Event,
    Failed,
    First,
    Fold,
    Joined,
    Message,
    Notice,
    Ok,
    Proposal,
    Retry,
    Seal,
    Settled,
    Signal,
    ToolCall,
    ToolResult,
    User,
    Work,
    mapper,
    parse,
    reducer,
    strategy,
)
from flatrun_guest.executor import (
    ChildProgram,
    Completion,
    HttpResponse,
    Tool,
    ask,
    child,
    echo,
    http,
    inbox,
    model,
    shell,
    timer,
)

LANGUAGE = "python"
TEXT = "żółć 世界 🦀"
CONDITIONS: list[Any] = [
    "need-compact",
    "need-credential",
    "need-attach",
    "need-elicit",
    "need-interrupt-settle",
]


@dataclass
class Bare:
    pass


@dataclass
class Resume:
    note: str
    count: int


@dataclass
class Value:
    pass


@dataclass
class Fetched:
    url: str


Next = Bare | Resume | Value | Fetched
RESUME = Resume(TEXT, 2**64 - 1)
ZONE = timezone(timedelta(hours=5, minutes=30))
T = TypeVar("T")


class Colour(Enum):
    RED = "red"


class Box(TypedDict, Generic[T]):
    item: T


@dataclass
class Order:
    size: Literal["small", "big"]
    colour: Colour
    price: float
    pair: tuple[int, str]
    tags: set[str]
    stock: dict[int, bool]
    boxed: Box[int]
    parts: "list[Order]"
    note: str | None
    rush: bool = False


@mapper
def run(cx: Context, event: Event[Any, Next]) -> None:
    match event:
        case Message():
            act(cx, event)
        case Joined() if cx.settings().get("broken"):
            raise ValueError(TEXT)
        case Joined(Value()):
            cx.reply(event.value(int))
        case Joined(Fetched(url)):
            response = event.value(HttpResponse)
            requests = [http("PUT", url, body_of=response), http("PUT", url, body=response.bytes(cx))]
            cx.set("stored", (stored := response.attachment) and [stored.media_type, stored.bytes])
            cx.spawn(requests, limit=1, then=Bare())
        case Joined(after, seals, remaining):
            told = [{"index": seal.index, "seal": seal_json(seal)} for seal in seals]
            cx.reply({"language": LANGUAGE, "after": next_json(after), "seals": told, "remaining": remaining})
        case Settled(raised, restart, payload, condition, meta):
            control = {"condition": condition, "meta": meta, "after": raised and next_json(raised)}
            cx.reply({**control, "restart": restart, "payload": payload})
        case Signal():
            cx.reply(event)


def next_json(after: Next) -> Continuation:
    return Continuation("Bare") if isinstance(after, Bare) else Continuation("Resume", after)


def seal_json(seal: Seal) -> object:
    match seal:
        case Ok(result):
            return {"ok": result}
        case Failed(kind, message):
            return {"failed": {"kind": kind, "message": message}}
        case Cancelled(reason):
            return {"cancelled": reason}
        case Abandoned():
            return "abandoned"


def act(cx: Context, message: Message) -> None:
    body = message.body
    match message.topic:
        case "echo":
            cx.reply(message)
        case "env":
            told = {"session": cx.session, "name": cx.name, "now_ms": cx.now_ms, "seed": cx.seed}
            views = {name: value for name, value in vars(cx.views).items() if name != "cost"}
            cx.reply({**told, "settings": cx.settings(), "views": views})
        case "broken-text":
            half = "a\ud83db\udc00\ud83d"
            cx.append(User(half))
            cx.reply({half: half, "stored": cx.get(half)})
            cx.set(half, half)
        case "next":
            cx.reply(parse(body["n"], int) + 1)
        case "effects":
            effects(cx, message)
        case "joins":
            cx.spawn([timer(ms=3_600_000), echo(body)], join=First(1), then=RESUME)
            cx.spawn([echo(body), Work("unknown", None)], join="each", then=Bare())
        case "shell":
            cx.spawn(shell(body), then=Bare())
        case "wait":
            cx.spawn(inbox("go"), then=RESUME)
        case "raise":
            raise Control(CONDITIONS[body["condition"]], body["meta"], then=RESUME)
        case "fill":
            for number in range(300):
                cx.set(f"k/{number:03}", number)
        case "read":
            read(cx, message)
        case "overlay":
            for key in ["k/🦀", "k/\uff01", "k/298", "k/2985", "k/100", "l"]:
                cx.set(key, key)
            cx.delete("k/299")
            cx.reply([list(cx.scan("k/", after="k/296")), cx.get("k/298"), cx.get("k/299")])
        case "abort":
            cx.set("dropped", True)
            raise Abort(TEXT)
        case "abort-with":
            raise Abort(body)
        case "value":
            cx.spawn(Work(body, TEXT), then=Value())
        case "times":
            times(cx)
        case "not-finite":
            field: Any = {body: math.nan}
            cx.spawn(timer(**field) if body in ("ms", "at") else not_finite(field))
        case "queues":
            queues(cx)
        case "priority":
            cx.spawn(echo(0, queue="api", priority=body))
        case "terms":
            cx.spawn(echo(0, **body))
        case "when":
            cx.spawn(timer(**body))
        case "relay":
            cx.spawn(http("GET", body, retry=Retry(statuses=[418])), then=Fetched(body))
        case "tokens":
            drawn = [secrets.token_hex(16), os.urandom(19).hex()]
            follows = random.random() == random.Random(cx.seed).random()
            cx.reply({"seed": cx.seed, "follows": follows, "bytes": drawn, "uuid": str(uuid.uuid4())})
        case "throw":
            raise ValueError(TEXT)
        case "print":
            print("out", TEXT)
            print("err", TEXT, file=sys.stderr)
            print("last", end="")
        case "chance":
            cx.reply({"now": time.time_ns() // 1_000_000, "random": [random.random(), str(uuid.uuid4())]})
        case "sleep":
            time.sleep(1)
        case "typed":
            cx.reply(parse(body, Order))
        case "misuse":
            misuse(cx, body)


def not_finite(field: Any) -> Work:
    return echo(0, **field) if "timeout_ms" in field else echo(0, retry=Retry(**field))


def times(cx: Any) -> None:
    whole: Any = 6 / 3
    fraction: Any = Decimal("2500.5")
    policy = Retry(
        attempts=whole + 1,
        initial_ms=1000 / 4,
        max_ms=timedelta(days=1),
        factor=1.5,
        statuses=(418, 503),
        exits={75},
    )
    work = [
        timer(ms=timedelta(seconds=3) / 2),
        timer(ms=0.2),
        timer(ms=datetime.fromtimestamp(0, UTC) - datetime.now(UTC)),
        timer(
            at=datetime.fromtimestamp(0, UTC).astimezone(ZONE) + timedelta(hours=1, milliseconds=cx.now_ms)
        ),
        timer(at=-1000),
        echo(0, timeout_ms=fraction, retries=whole),
        Work("echo", 0, retry=policy),
        echo(0, retry=Retry()),
    ]
    cx.spawn(work, limit=whole, then=Bare())
    cx.cancel(Bare)


def queues(cx: Context) -> None:
    work: list[Work] = [
        echo(0, queue="api"),
        Work("echo", 0, queue="api", key=TEXT, priority=-100, retry=Retry(attempts=3)),
        echo(0, queue="api", key=0 / 1, priority=100),
        timer(cron="* * * * * *"),
        timer(cron="*/2 * * * * *", zone="Europe/Berlin"),
    ]
    cx.spawn(work, then=Bare())


def misuse(cx: Any, what: Any) -> None:
    cycle: list[object] = []
    cycle.append(cycle)
    match what:
        case "key":
            cx.set(7, None)
        case "limit":
            cx.spawn([], limit=-1)
        case "fraction":
            cx.spawn([], limit=5 / 2)
        case "naive":
            timer(at=datetime.now())
        case "infinite":
            timer(ms=math.inf)
        case "then":
            cx.spawn([], then=Bare)
        case "join":
            cx.spawn([], join="any")
        case "condition":
            raise Control(what)
        case "cycle":
            cx.reply(cycle)
        case "recursion":
            misuse(cx, what)


def effects(cx: Context, message: Message) -> None:
    cx.set(TEXT, message.body)
    cx.delete("gone")
    cx.post("other", "echo", message.body)
    cx.emit("ping", message.body)
    cx.append(User(TEXT, message.attachments))
    cx.append(Assistant("calling", [ToolCall("c1", "look", message.body)], {"signed": True}))
    cx.append(ToolResult("c1", TEXT, failed=True))
    cx.append(Notice(TEXT))
    cx.need_context(keep_turns=2, focus=TEXT)
    work = [
        echo(message.body, timeout_ms=2**53 + 1, retries=2),
        timer(at=5),
        inbox("never"),
        child(1, topic="t"),
        child(2, program=ChildProgram("export {};", ["http"])),
        ask("Why?", schema=True),
        shell("true", cwd="sub"),
        http("PUT", "http://flatrun.invalid/", headers={"a": "b"}, body=[1]),
        model(
            system="s",
            tools=[Tool("t", "d", {})],
            cells=[User(TEXT)],
            model="m",
            options={"o": 1},
            output_schema={"type": "null"},
            allow=[],
        ),
    ]
    cx.spawn(work, join="each", limit=2, background=True, then=Bare())
    cx.cancel(Bare)
    cx.reply(message.body)


def read(cx: Context, message: Message) -> None:
    part = cx.blob(message.attachments[0].digest, 1, 3)
    cx.reply(
        {
            "got": cx.get("k/007", int),
            "missing": cx.get("missing"),
            "sum": sum(value for _, value in cx.scan("k/", int, after="k/009")),
            "texts": [cell.text for cell in cx.cells(1)],
            "blob": part and list(part),
            "no_blob": cx.blob("0" * 64, 0, 1) is None,
        }
    )


@reducer
def reduce(cx: Context, event: Event, proposals: list[Proposal]) -> None:
    if cx.settings().get("rewrite"):
        cx.set("kept", proposals)
        for proposal in cx.get("kept", list[Proposal]) or []:
            cx.on_behalf_of(proposal.program, proposal.effects)
    else:
        for index in range(len(proposals)):
            cx.accept(index)
    cx.set("saw", [[it.program, type(it.outcome).__name__.lower()] for it in proposals])


@strategy
def compact(cx: Context, fold: Fold[Resume]) -> None:
    if fold.joined:
        cx.card(f"{LANGUAGE} {fold.joined.after.count} {fold.joined.value(Completion).text}")
    elif fold.focus == "model":
        cx.spawn(model(cells=fold.cells), then=RESUME)
    else:
        tokens = sum(cell.tokens for cell in fold.cells)
        sizes = f"{len(fold.cells)}/{len(fold.full)} {tokens - fold.tokens} {fold.target_tokens}"
        cx.card(f"{LANGUAGE} {fold.reason} {sizes} {fold.focus}")
