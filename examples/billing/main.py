"""One customer's subscription. Each function is a step of it, in the order in which they run."""

from flatrun_guest import Context, Failure, Retry, Work, on_message, step
from flatrun_guest.executor import Answer, HttpResponse, ask, http, race, timer

DAY = 86_400_000


def call(cx: Context, path: str, queue: str | None = None) -> Work[HttpResponse]:
    url = f"{cx.settings()['shop']}/{path}"
    return http("POST", url, body=cx.get("plan"), retry=Retry(attempts=10), queue=queue)


@on_message("subscribe")
def subscribe(cx: Context, plan: object) -> None:
    if cx.get("status") not in ("paid", "overdue"):
        cx.set("plan", plan)
        cx.spawn(call(cx, "charges"), then=charged(declines=0))


@step
def charged(cx: Context, response: HttpResponse, declines: int) -> None:
    cx.set("status", "paid" if response.status < 300 else "overdue")
    if response.status < 300:
        cx.spawn(Work("shop_provision", cx.get("plan"), retries=2), then=provisioned())
    elif declines < 3:
        cx.spawn(call(cx, "mails", queue="mail"))
        cx.spawn(timer(ms=3 * DAY), then=due(declines + 1))
    else:
        cx.spawn(race(ask("Charge the card once more?"), timer(ms=7 * DAY)), then=decided())


@step
def decided(cx: Context, winner: Answer | int) -> None:
    if isinstance(winner, Answer) and winner.restart == "confirm":
        cx.spawn(call(cx, "charges"), then=charged(declines=3))
    else:
        cx.set("status", "cancelled")


@step
def provisioned(cx: Context, _: object) -> None:
    cx.spawn(timer(cron="0 0 1 * *", zone="Europe/Berlin"), then=due(declines=0), background=True)


@provisioned.failed
def not_provisioned(cx: Context, _: Failure) -> None:
    cx.spawn(call(cx, "refunds"), then=refunded())


@step
def refunded(cx: Context, response: HttpResponse) -> None:
    cx.set("status", "refunded" if response.status < 300 else "refund-refused")


@step
def due(cx: Context, _: int, declines: int) -> None:
    cx.spawn(call(cx, "charges"), then=charged(declines))
