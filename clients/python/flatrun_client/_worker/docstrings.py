"""Reads a tool's description, and those of its parameters, from a docstring."""

import re

ARGUMENTS = re.compile(r"(Args|Arguments|Parameters|Keyword Args|Keyword Arguments):")
ENTRY = re.compile(r"(\w+)\s*(?:\(.*?\))?\s*:(.*)")


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def split(docstring: str) -> tuple[str, dict[str, str]]:
    """Gives the text without its `Args:` section, and what that section says of each name."""
    kept: list[str] = []
    described: dict[str, list[str]] = {}
    heading: int | None = None
    entry_indent: int | None = None
    entry: list[str] = []
    for number, line in enumerate(docstring.splitlines()):
        if heading is not None and line.strip() and _indent(line) <= heading:
            heading = None
        if ARGUMENTS.fullmatch(line.strip()):
            # Python strips the indent of the lines below a docstring's first.
            heading, entry_indent = _indent(line) if number else -1, None
        elif heading is None:
            kept.append(line)
        elif line.strip():
            entry_indent = _indent(line) if entry_indent is None else entry_indent
            heading = max(heading, entry_indent - 1)
            if _indent(line) == entry_indent and (found := ENTRY.fullmatch(line.strip())):
                entry = described[found[1]] = [found[2].strip()]
            else:
                entry.append(line.strip())
    return "\n".join(kept).strip(), {name: " ".join(lines).strip() for name, lines in described.items()}
