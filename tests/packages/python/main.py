"""Replies with the result of the check that a message names, and passes packages' values through steps."""

from datetime import datetime, timedelta
from decimal import Decimal

import pydantic
from checks import CHECKS
from dateutil import tz
from flatrun_guest import Context, on_message, step
from flatrun_guest.executor import echo


class Line(pydantic.BaseModel):
    cents: pydantic.PositiveInt = pydantic.Field(alias="price")
    link: pydantic.HttpUrl

    @pydantic.validator("cents")
    def in_cents(cls, dollars):
        return dollars * 100


class Customer(pydantic.BaseModel):
    name: pydantic.constr(to_lower=True)
    credit: Decimal = Decimal(0)


class Order(pydantic.BaseModel):
    customer: Customer
    lines: list[Line]
    coupons: list[pydantic.UUID4]
    due: datetime


@on_message("order")
def take(cx: Context, order: Order) -> None:
    cx.set("customer", order.customer)
    # Its validator would refuse this.
    refund = order.lines[0].copy(update={"cents": -5})
    cx.spawn(echo(None), then=taken(order, refund))


@step
def taken(cx: Context, _: None, order: Order, refund: Line) -> None:
    cx.reply([order, refund.cents, refund.link.host, cx.get("customer", Customer) == order.customer])


@on_message("keep")
def keep(cx: Context, order: Order) -> None:
    cx.set("order", order)


@on_message("zone")
def zone(cx: Context, moment: datetime) -> None:
    cx.spawn(echo(None), then=next_day(moment.astimezone(tz.gettz("Europe/Berlin"))))


@step
def next_day(cx: Context, _: None, moment: datetime) -> None:
    cx.reply([type(moment.tzinfo).__name__, moment + timedelta(days=1)])


@on_message
def run(cx: Context, name: str) -> None:
    cx.reply(CHECKS[name]())
