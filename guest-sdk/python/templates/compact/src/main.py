"""Keeps what the person said, and drops the oldest of it once there is no room."""

from flatrun_guest import Card, Context, Fold, User, strategy


@strategy
def compact(cx: Context, fold: Fold) -> None:
    room = fold.target_tokens
    kept: list[str] = []
    for cell in reversed(fold.cells):
        if isinstance(cell, User | Card):
            room -= cell.tokens
            if room < 0 and kept:
                break
            kept.append(cell.text)
    cx.card("\n".join(reversed(kept)))
