"""A plugin with one tool."""

from dataclasses import dataclass

from flatrun_guest.plugin import tool


@dataclass
class Text:
    text: str


@tool(regeneratable=True)
def count(given: Text) -> dict[str, int]:
    """Counts the words of a text."""
    return {"words": len(given.text.split())}
