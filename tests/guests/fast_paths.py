"""Compares each fast path of Python's interpreter and SDK with the general way. Each topic replies "same"."""

import copy
import inspect
import itertools
import json
import random
import weakref
from collections import OrderedDict
from collections.abc import Callable, Iterator
from dataclasses import FrozenInstanceError, dataclass
from enum import IntEnum, StrEnum
from typing import Annotated, Any, NamedTuple

from _flatrun import copy_plain, is_plain, read_json, write_json
from flatrun_guest import Context, Ok, effect, on_message, step
from flatrun_guest._encode import is_usual

LETTERS = 'ab"\\/\b\f\n\r\t\x00\x1f\x7f\x80é\u07ff\u0800世\uffff '
NUMBERS = [0, -1, 257, 10**18 - 1, 10**18, -(2**63), 2**63, 2**64, -(10**40), 0.1, -0.0, 1e22, 5e-324, 1.0]


def any_value(draw: random.Random, depth: int = 0) -> Any:
    def text() -> str:
        return "".join(draw.choices(LETTERS, k=draw.choice([0, 1, 2, 3, 40])))

    match draw.randrange(5 if depth < 4 else 3):
        case 0:
            return draw.choice([None, True, False, *NUMBERS])
        case 1:
            return draw.choice([draw.uniform(-1e9, 1e9), draw.getrandbits(70) - 2**69])
        case 2:
            return text()
        case 3:
            return [any_value(draw, depth + 1) for _ in range(draw.randrange(4))]
    return {text(): any_value(draw, depth + 1) for _ in range(draw.randrange(4))}


def nested(depth: int) -> Any:
    return json.loads("[" * depth + "]" * depth)


@on_message("read")
def read(cx: Context, _: None) -> None:
    draw = random.Random(1)
    for _round in range(300):
        value = any_value(draw)
        text = json.dumps(value, ensure_ascii=draw.random() < 0.5, indent=draw.choice([None, "\t \r"]))
        assert repr(read_json(text)) == repr(value), text
        # With one character wrong, it may decline, but may not differ or take what is not JSON.
        for at in draw.choices(range(len(text)), k=4):
            wrong = text[:at] + draw.choice(["", *'"\\,:[]{}0-+.eEu\0\n']) + text[at + 1 :]
            found = read_json(wrong)
            assert found is NotImplemented or repr(found) == repr(json.loads(wrong)), wrong
    for text in ['{"a":1,"b":2,"a":3}', '"\\/\\u00E9🦀"', " -0 ", "1E+2", "1e999"]:
        assert repr(read_json(text)) == repr(json.loads(text)), text
    declined = ["", "01", "1.", "-", "[1,]", "NaN", "nul", '"a', '"\\', '"\\u12"', '"\\ud800"', '"\ud800"']
    for text in [*declined, "1\0", "9" * 100, json.dumps(nested(100))]:
        assert read_json(text) is NotImplemented, text
    cx.reply("same")


class Level(IntEnum):
    LOW = 1


class Size(StrEnum):
    SMALL = "small"


class Pair(NamedTuple):
    level: Level
    size: Size


class Backwards(tuple[int, ...]):
    def __iter__(self) -> Iterator[int]:
        return reversed(self)


@dataclass
class Box:
    item: object


@on_message("write")
def write(cx: Context, _: None) -> None:
    draw = random.Random(2)
    for _round in range(300):
        value = (any_value(draw), Box(any_value(draw)), "🦀", Pair(Level.LOW, Size.SMALL))
        wanted = json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=vars)
        assert write_json(value, vars, is_usual) == wanted, wanted
    circle: list[object] = []
    circle.append(circle)
    subclasses = [Backwards((1, 2)), OrderedDict[str, int]()]
    for unusual in [{1: 2}, *subclasses, float("nan"), "\ud800", circle, nested(100)]:
        assert write_json([unusual], vars, is_usual) is NotImplemented, unusual
    cx.reply("same")


def containers(value: Any) -> set[int]:
    if not isinstance(value, list | dict):
        return set()
    return {id(value)}.union(*map(containers, value.values() if isinstance(value, dict) else value))


@on_message("copy")
def copies(cx: Context, _: None) -> None:
    draw = random.Random(3)
    for _round in range(300):
        value = any_value(draw)
        made = copy_plain(value)
        assert is_plain(value) and repr(made) == repr(copy.deepcopy(value)), value
        assert not containers(made) & containers(value), value
    for unusual in [(1,), {1: 2}, Level.LOW, Box(1), nested(100)]:
        assert not is_plain([unusual]) and copy_plain({"a": unusual}) is NotImplemented, unusual
    cx.reply("same")


@step
def captures(cx: Context, _: None, a: int, b: int = 20, *, c: int, d: int = 40) -> None:
    pass


@on_message("bind")
def bind(cx: Context, _: None) -> None:
    signature = inspect.signature(captures.function)
    capture: Callable[..., Any] = captures
    for count, size in itertools.product(range(4), range(5)):
        for names in itertools.permutations("abcde", size):
            args, kwargs = range(count), {name: ord(name) for name in names}
            try:
                bound = signature.bind(None, None, *args, **kwargs)
                bound.apply_defaults()
                wanted = json.dumps(dict(list(bound.arguments.items())[2:]), separators=(",", ":"))
            except TypeError as why:
                wanted = f"wrong captured values for `captures`: {why}"
            try:
                found = capture(*args, **kwargs)._continuation.captured.text
            except TypeError as why:
                found = str(why)
            assert found == wanted, (found, wanted)
    cx.reply("same")


@on_message("frozen")
def frozen(cx: Context, _: None) -> None:
    seal: Any = Ok("a", index=1)
    assert vars(seal) == {"index": 1, "result": "a"} and effect.Spawn([]) == effect.Spawn([], "all", None)
    try:
        seal.index = 2
    except FrozenInstanceError:
        cx.reply("same")


@on_message("allocate")
def allocate(cx: Context, _: None) -> None:
    """It takes more than the run's own region holds, in each size of block, and resizes across the sizes."""
    draw = random.Random(4)
    blocks = [bytearray([at % 256]) * (at % 1100) for at in range(4400)]
    for _round in range(3):
        for at, block in enumerate(blocks):
            size = draw.randrange(1100)
            block[size:] = bytes([at % 256]) * (size - len(block))
    assert all(block.count(at % 256) == len(block) for at, block in enumerate(blocks))
    del blocks
    assert not any(any(bytes(size)) for size in range(0, 1100, 7))
    cx.reply("same")


freed: list[str] = []


class Noted:
    def __init__(self, name: str) -> None:
        self.name = name

    def __del__(self) -> None:
        freed.append(self.name)


alone: object = Noted("alone")
in_tuple: object = (1, (Noted("in a tuple"),))
in_list: list[object] = [{"a": Noted("in a list")}, (lambda held: lambda: held)(Noted("in a closure"))]
watched = weakref.ref(alone)


@on_message("free")
def free(cx: Context, _: None) -> None:
    global alone, in_tuple
    alone = in_tuple = None
    in_list.clear()
    assert sorted(freed) == ["alone", "in a closure", "in a list", "in a tuple"] and watched() is None, freed
    cx.reply("same")


bound_early, own = random.random, random.Random()
# This leaves half of a pair in the generator.
random.gauss()
FIRST_USES: dict[str, Callable[[Any], object]] = {
    "random": lambda it: it.random(),
    "bits": lambda it: it.getrandbits(40),
    "gauss": lambda it: it.gauss(),
    "state": lambda it: it.getstate(),
    "seed": lambda it: (it.seed(7), it.random()),
    "restore": lambda it: (it.setstate((3, (*range(624), 624), 0.5)), it.gauss(), it.random()),
}


# The annotation draws after the top level has ended.
@on_message("seed")
def seed(cx: Context, first: Annotated[str, random.random()]) -> None:
    if first == "bound":
        assert bound_early() == random.Random(cx.seed).random()
    else:
        assert FIRST_USES[first](random) == FIRST_USES[first](random.Random(cx.seed))
    assert own.random() == random.Random(cx.seed + (1 << 64)).random()
    cx.reply("same")
