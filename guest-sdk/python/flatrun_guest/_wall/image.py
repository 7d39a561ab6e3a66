"""Leaves the memory so that a run writes to few of its pages, since each that it writes is copied back."""

import gc
import sys

from _flatrun import immortalize


def end_boot() -> None:
    """All that exists so far is the SDK's or the standard library's."""
    gc.collect()
    immortalize(gc.get_objects())
    gc.freeze()


def end_top_level() -> None:
    """What the author made is set apart from what the SDK makes next, and stays mortal."""
    gc.freeze()


def end_load(kept: list[object]) -> None:
    """`kept` are the SDK's objects that the top level made."""
    immortalize([*gc.get_objects(), *sys.modules.values(), *kept])
    # A collection in a run would write to every object that it visits.
    gc.freeze()
    # With nothing left to visit, this only empties CPython's lists of free objects, which lie far apart.
    gc.collect()
