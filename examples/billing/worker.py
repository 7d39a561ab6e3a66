"""The step that needs the shop's own code, and so runs in a process of the shop's."""

import os

from flatrun_client import Worker

worker = Worker(os.environ.get("FLATRUN_URL", "http://127.0.0.1:7070"), os.environ["FLATRUN_TOKEN"], "shop")


@worker.task(repeatable=True)
def provision(customer: str, plan: str) -> str:
    """Gives the customer another month of the plan."""
    if plan == "retired":
        raise ValueError("that plan is not sold any more")
    return f"{customer} has {plan} for another month"


worker.run()
