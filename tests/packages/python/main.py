"""Replies with the result of the check that a message names."""

from checks import CHECKS

from flatrun_guest import Context, on_message


@on_message
def run(cx: Context, name: str) -> None:
    cx.reply(CHECKS[name]())
