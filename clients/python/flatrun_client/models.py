"""What the host answers with. Times are Unix milliseconds.

A field that a scoped token may not see has a default. One that a later host adds is kept as an attribute.
"""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field


class Model(BaseModel):
    model_config = ConfigDict(frozen=True, extra="allow", defer_build=True)


class Abort(Model):
    program: str
    reason: str


class Answer(Model):
    """How a turn ended, or why it can go no further by itself."""

    session: str
    status: str
    """`done`, `aborted`, `stopped`, `rejected`, `waiting`, `blocked` or `paused`."""
    turn: int | None = None
    reply: Any = None
    reason: str | None = None
    condition: str | None = None
    aborts: list[Abort] = []
    message: str | None = None
    """In a stream, the one message that was withdrawn, was rejected or failed."""


class Receipt(Model):
    """A stored message."""

    session: str
    id: str
    duplicate: bool
    warning: str | None = None
    """What has become of a message whose topic no mapper takes, and on which no work waits."""


class ControlOutcome(Model):
    method: str
    outcome: str
    actor: str
    target: str
    reason: str | None = None
    turn: int | None = None
    id: str | None = None


class Question(Model):
    """What waits for a person. An approval has no `condition`."""

    id: str
    session: str
    condition: str | None = None
    restarts: list[str] = []
    meta: Any = None


class LastTurn(Model):
    status: str
    at: int
    reason: str | None = None


class Failed(Model):
    kind: str
    reason: str
    at: int
    count: int


class Summary(Model):
    """A session in a list."""

    session: str
    state: str
    """`idle`, `running`, `waiting`, `blocked` or `paused`."""
    turn: int
    seq: int | None = None
    at: int | None = None
    cwd: str | None = None
    last_turn: LastTurn | None = None
    failed: Failed | None = None
    keys: dict[str, Any] = {}
    """In a search, the values of its indexed keys."""
    cursor: str | None = None
    """In a search, what asks for the sessions after this one."""


class Affected(Model):
    """What a stop or a deletion by filter did to one session."""

    session: str
    status: str
    """`done`, `skipped` or `failed`, or in a dry run `selected`."""
    reason: str | None = None


class Retried(Model):
    """What came of retrying all the failures of one session."""

    session: str
    status: str
    """`mended`, `failed`, `busy` or `running`, or in a dry run `selected`."""
    retries: int
    reason: str | None = None


class Firing(Model):
    at: int
    local: str
    """In the schedule's zone, such as `2027-02-01T00:00:00+01:00`."""


class Skipped(Model):
    """A firing that was not sent."""

    at: int
    reason: str


class ScheduleSummary(Model):
    """One `[schedule.NAME]` of the config."""

    schedule: str
    cron: str
    zone: str
    session: str
    topic: str
    next: list[Firing]
    last: Firing | None = None
    last_skipped: Skipped | None = None


class Adoption(Model):
    """Code that some sessions run in place of a replaceable mapper's own."""

    program: str
    sessions: str
    digest: str
    at: int
    previous: str | None = None
    """The digest of the code before it."""
    owner: str | None = None
    """The identity of the token that brought it."""
    posts_to: list[str] | None = None


class Finding(Model):
    """Recorded runs, or open continuations, that have the same thing to report."""

    kind: str
    """Such as `fault`, `abort` or `changed`."""
    open: bool
    program: str
    on: str
    label: str
    what: str
    count: int
    session_count: int
    sessions: list[str]
    example: dict[str, Any] | None = None


class Continuations(Model):
    found: int
    failing: int
    untried: int


class Replayed(Model):
    """What came of trying code on the past and the open work of sessions."""

    findings: list[Finding] = []
    """The worst first."""
    open: Continuations | None = None
    sessions: int
    runs: int
    skipped_runs: int = 0
    changed: int
    differences: list[dict[str, Any]]


class Adopted(Model):
    status: str
    """`adopted`, or after a dry run `tried`."""
    adoption: Adoption | None = None
    """There is none if code was removed."""
    report: Replayed | None = None
    """There is none if a trial was skipped with `force`."""
    narrower: int = 0
    """How many narrower adoptions keep other code for some of the sessions."""


class OpenProgram(Model):
    """A program that a session has started in a child, and that has not ended."""

    name: str
    session: str
    """The child that runs it."""
    standing: bool
    allow: list[str]
    state: str
    started_at: int
    fault: str | None = None
    source: str | None = None
    """A list leaves it out."""


class OpenWork(Model):
    work: int
    executor: str
    program: str
    phase: str
    attempts: int
    background: bool
    due: int | None = None
    waits_for: str | None = None


class PendingMessage(Model):
    id: str
    sender: str
    topic: str
    delivery: str


class Usage(Model):
    input_tokens: int
    output_tokens: int


class Cost(Model):
    usd: float
    unpriced_tokens: int


class Status(Model):
    session: str
    state: str
    """`idle`, `running`, `waiting`, `blocked` or `paused`."""
    turn: int
    seq: int | None = None
    parent: str | None = None
    last_turn: LastTurn | None = None
    failed: Failed | None = None
    obligations: list[Question] = []
    approvals: list[Question] = []
    approved: list[str] = []
    pending: list[PendingMessage] = []
    open_work: list[OpenWork] = []
    problems: list[str] = []
    compiling: list[str] = []
    programs: dict[str, str] = {}
    model: str | None = None
    context_tokens: int | None = None
    context_window: int | None = None
    usage: Usage | None = None
    usage_by_model: dict[str, Any] = {}
    cost: Cost | None = None


class KvEntry(Model):
    program: str
    key: str
    value: Any


class Grant(Model):
    session: str
    grant: str


class Record(Model):
    """A record of a journal. Its `kind` decides the other fields, which `record["name"]` reads."""

    seq: int
    at: int
    kind: str

    def __getitem__(self, name: str) -> Any:
        return dict(self)[name]


class NewToken(Model):
    id: str
    token: str = Field(repr=False)
    expires_at: int | None = None


class TokenInfo(Model):
    id: str
    identity: str
    sessions: list[str]
    can: list[str]
    expires_at: int | None = None
