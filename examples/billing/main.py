"""Bills a customer, reminds them until they pay, and refunds them if the order cannot ship."""

from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal

from flatrun_guest import Abort, Context, Failure, Retry, Work, on_message, step
from flatrun_guest.executor import HttpResponse, Received, http, inbox, race, timer


@dataclass
class Invoice:
    customer: str
    amount: Decimal


def post(path: str, invoice: Invoice) -> Work[HttpResponse]:
    return http("POST", f"https://shop.example/{path}", body=invoice, retry=Retry(attempts=5))


@on_message("invoice")
def bill(cx: Context, invoice: Invoice) -> None:
    cx.spawn(post("charges", invoice), then=charged(invoice))


@step
def charged(cx: Context, response: HttpResponse, invoice: Invoice) -> None:
    if response.status >= 300:
        raise Abort(f"the charge was refused: {response.body}")
    wait_for_payment(cx, invoice, reminders=0)


def wait_for_payment(cx: Context, invoice: Invoice, reminders: int) -> None:
    cx.spawn(race(inbox("payment"), timer(ms=timedelta(days=3))), then=waited(invoice, reminders))


@step
def waited(cx: Context, winner: Received | int, invoice: Invoice, reminders: int) -> None:
    if isinstance(winner, Received):
        cx.spawn(post("shipments", invoice), then=shipped(invoice))
    elif reminders < 2:
        cx.spawn(post("reminders", invoice))
        wait_for_payment(cx, invoice, reminders + 1)
    else:
        cx.reply("unpaid")


@step
def shipped(cx: Context, response: HttpResponse, invoice: Invoice) -> None:
    if response.status < 300:
        cx.reply("shipped")
    else:
        cx.spawn(post("refunds", invoice), then=refunded())


@shipped.failed
def not_shipped(cx: Context, failure: Failure, invoice: Invoice) -> None:
    cx.spawn(post("refunds", invoice), then=refunded())


@step
def refunded(cx: Context, response: HttpResponse) -> None:
    cx.reply("refunded" if response.status < 300 else "refund refused")
