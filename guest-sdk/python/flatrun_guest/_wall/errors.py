"""What was raised, as text."""

import traceback

_FRAMES = 16
_FOLDERS = ["/program/.packages/", "/program/", "/runtime/lib/"]


def describe(error: BaseException) -> str:
    """An exception with its causes, and then the author's frames, innermost first."""
    causes: list[BaseException] = [error]
    while (cause := causes[-1].__cause__) is not None and cause not in causes:
        causes.append(cause)
    text = ": ".join(filter(None, (part for it in causes for part in (type(it).__name__, _message(it)))))
    places = [
        f"\n  at {frame.f_code.co_qualname} ({shown(frame.f_code.co_filename)}:{line})"
        for frame, line in traceback.walk_tb(error.__traceback__)
        if not frame.f_code.co_filename.startswith(("/runtime/sdk/", "<frozen importlib"))
    ]
    places.reverse()
    if len(places) > _FRAMES:
        # The outermost frames are the author's, however deep in a package the error was.
        places[_FRAMES - 4 : -4] = ["\n  …"]
    return whole(text + "".join(places))


def _message(error: BaseException) -> str:
    match error:
        case SyntaxError(filename=str(path), msg=message, lineno=line, text=quoted):
            return f"{message} ({shown(path)}:{line})" + (f"\n    {quoted.strip():.200}" if quoted else "")
        case ModuleNotFoundError(name=str()) if str(error).startswith("No module named"):
            return (
                f"{error} (it must be beside the program or in `.venv`, and be named in an import statement)"
            )
    return str(error)


def shown(path: str) -> str:
    return next((path.removeprefix(folder) for folder in _FOLDERS if path.startswith(folder)), path)


def whole(text: str) -> str:
    """With U+FFFD for each half of a surrogate pair, which could not cross the wall."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
