"""What the streams give, beside `Answer` and `Record`."""

from typing import Any

from .models import Answer, Model, Question, Record


class Message(Model):
    """A message was stored."""

    id: str
    sender: str
    topic: str
    body: Any


class Text(Model):
    """More of what the model is saying. The draft is the text since the last `TextEnd` or `TextDiscard`."""

    text: str


class TextEnd(Model):
    """The draft is whole, and stored."""


class TextDiscard(Model):
    """Remove the draft."""


class Questions(Model):
    """All that now waits for the reader's answer."""

    questions: list[Question]
    awaits_operator: bool
    """Whether something waits that the reader cannot answer."""


class Progress(Model):
    """Streamed text, a command's output or a task's progress. It is not stored."""

    work: int
    text: str


class Reasoning(Model):
    """What a model thinks before it answers. It is not stored."""

    work: int
    text: str


class TurnEnding(Model):
    session: str
    turn: int
    status: str
    at: int
    reply: Any = None
    reason: str | None = None


StreamEvent = Message | Text | TextEnd | TextDiscard | Answer | Questions
JournalEvent = Record | Progress | Reasoning
