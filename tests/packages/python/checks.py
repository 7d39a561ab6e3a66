"""Each check gives a JSON value, which must be the same in a program as in CPython. `python checks.py` prints them."""

import json
from collections.abc import Callable
from datetime import datetime, timedelta
from decimal import Decimal
from uuid import UUID

import arrow
import attrs
import bs4
import fastjsonschema
import humanize
import jinja2
import markdown
import marshmallow
import pydantic
import pyparsing
import pytz
import slugify
import yaml
from dateutil import parser, relativedelta, rrule, tz

CHECKS: dict[str, Callable[[], object]] = {}


def check(function: Callable[[], object]) -> None:
    CHECKS[function.__name__.removeprefix("with_")] = function


class Invoice(pydantic.BaseModel):
    id: UUID
    total: Decimal = pydantic.Field(gt=0)
    due: datetime
    link: pydantic.HttpUrl


@check
def with_pydantic():
    good = {"id": "0" * 32, "total": "12.50", "due": "2026-03-01T10:00+01:00", "link": "https://a.example/x"}
    try:
        Invoice(**{**good, "total": -1, "link": "nowhere"})
    except pydantic.ValidationError as error:
        return [Invoice(**good).json(), error.errors(), Invoice.schema()]


@check
def with_marshmallow():
    fields = {"mail": marshmallow.fields.Email(required=True), "on": marshmallow.fields.Date()}
    schema = marshmallow.Schema.from_dict(fields)()
    return [schema.validate({"mail": "x", "on": "2026-02-30"}), str(schema.load({"mail": "a@b.example"}))]


@check
def with_attrs():
    @attrs.define(order=True)
    class Point:
        x: int = attrs.field(converter=int, validator=attrs.validators.ge(0))

    return [attrs.asdict(Point("3")), Point(1) < Point(2), repr(attrs.evolve(Point(1), x=5))]


@check
def with_fastjsonschema():
    validate = fastjsonschema.compile({"type": "object", "properties": {"n": {"maximum": 3, "default": 1}}})
    try:
        validate({"n": 4})
    except fastjsonschema.JsonSchemaException as error:
        return [validate({}), error.message]


@check
def with_dateutil():
    start = parser.parse("31 Jan 26 09:30").replace(tzinfo=tz.gettz("America/New_York"))
    fridays = rrule.rrule(rrule.MONTHLY, start, count=3, byweekday=rrule.FR(-1))
    return [it.isoformat() for it in [start + relativedelta.relativedelta(months=1), *fridays]]


@check
def with_pytz():
    zone = pytz.timezone("Australia/Lord_Howe")
    return [zone.localize(datetime(2026, month, 1)).strftime("%F %T %z") for month in (1, 7)]


@check
def with_arrow():
    then = arrow.get("2026-12-31T23:30:00Z").to("Asia/Kolkata")
    return [then.format("dddd D MMMM YYYY HH:mm ZZ", locale="de"), then.shift(weeks=-2).humanize(then)]


@check
def with_jinja2():
    page = "{% for n in ns|sort %}{{ loop.index }}:{{ n|title }}{{ ', ' if not loop.last }}{% endfor %}"
    return jinja2.Environment(autoescape=True).from_string(page).render(ns=["żółć", "<b>"])


@check
def with_markdown():
    return markdown.markdown("# A\n\n|a|b|\n|-|-|\n|*1*|`2`|", extensions=["tables", "toc"])


@check
def with_yaml():
    return yaml.safe_dump(yaml.safe_load("a: &x [1, 2.5, yes]\nb: *x\nc: 2026-01-02\nd: |\n  two\n  lines\n"))


@check
def with_beautifulsoup():
    soup = bs4.BeautifulSoup("<ul><li class=a>x &amp; <a href='/y'>y<li>z</ul>", "html.parser")
    return [soup.select_one("li.a > a")["href"], soup.get_text("|")]


@check
def with_pyparsing():
    levels = [("*", 2, pyparsing.OpAssoc.LEFT), ("+", 2, pyparsing.OpAssoc.LEFT)]
    return (
        pyparsing.infix_notation(pyparsing.common.number, levels).parse_string("1 + 2 * (3 + 4.5)").as_list()
    )


@check
def with_humanize():
    return [humanize.naturalsize(123456789), humanize.precisedelta(timedelta(hours=50)), humanize.__version__]


@check
def with_slugify():
    return slugify.slugify("Größe & 影師嗎 déjà vu")


@check
def with_the_standard_library():
    import email
    import sqlite3
    import xml.etree.ElementTree as tree
    from zoneinfo import ZoneInfo

    mail = email.message_from_string("Subject: hi\nContent-Type: text/plain; charset=koi8-r\n\nbody")
    return [
        mail["subject"],
        "привет".encode(mail.get_content_charset()).hex(),
        datetime(2026, 10, 25, 2, 30, fold=1, tzinfo=ZoneInfo("Europe/Berlin")).isoformat(),
        sqlite3.connect(":memory:").execute("select 6 * 7").fetchone(),
        datetime(2027, 3, 5, 14, 7).strftime("%b %-d, %l:%M %P|%k|%-l|%^a %#p|%_m %e %05d %10A|%Z|%Ey|%%|%Q"),
        tree.fromstring("<a><b c='d'/></a>")[0].attrib,
    ]


if __name__ == "__main__":
    print(json.dumps({name: function() for name, function in CHECKS.items()}))
