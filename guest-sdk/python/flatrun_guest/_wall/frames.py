"""Tells the author's code from a package's and the standard library's."""

import sys
from types import CodeType, FrameType

# They act for their caller.
_HELPERS = ("/runtime/sdk/", "/runtime/lib/pathlib/", "/runtime/lib/glob.py", "/runtime/lib/shutil.py")
_FROZEN_HELPERS = ("<frozen os>", "<frozen genericpath>", "<frozen posixpath>", "<frozen _collections_abc>")


def is_authors(code: CodeType) -> bool:
    return code.co_filename.startswith("/program/") and not code.co_filename.startswith("/program/.packages/")


def calling_author() -> FrameType | None:
    """The author's frame that is calling, by itself or through `os`, `pathlib` or the like."""
    frame: FrameType | None = sys._getframe(1)
    while frame and frame.f_code.co_filename.startswith(_HELPERS + _FROZEN_HELPERS):
        frame = frame.f_back
    return frame if frame and is_authors(frame.f_code) else None


def is_in_authors_top_level() -> bool:
    """Whether the innermost module that is being imported is the author's."""
    frame: FrameType | None = sys._getframe(1)
    while frame and frame.f_code.co_name != "<module>":
        frame = frame.f_back
    return bool(frame and is_authors(frame.f_code))
