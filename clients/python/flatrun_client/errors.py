"""What the client and the worker raise."""

from typing import ClassVar

from .models import Adoption, ControlOutcome, Replayed


class FlatrunError(Exception):
    """The base of every error here."""

    message_id: str | None = None
    """Set by `send` and `submit`. The message may be stored, and is safe to send again with this id."""


class Unreachable(FlatrunError):
    """No host answered within `retry_for`."""


class OutcomeUnknown(FlatrunError):
    """A request may have taken effect, but its answer was lost. Look at the session before repeating it."""


class WaitTimeout(FlatrunError, TimeoutError):
    """A wait's `timeout` passed. The turn goes on."""


class UnexpectedResponse(FlatrunError):
    """The server's answer is not one that a flatrun host gives."""


class Rejected(FlatrunError):
    """The host rejected a control. `outcome` says why, as in `turn-over`."""

    def __init__(self, control: ControlOutcome) -> None:
        super().__init__(control)
        self.control = control
        self.outcome = control.outcome

    def __str__(self) -> str:
        return f"{self.outcome}: {self.control.reason}"


class CodeRefused(FlatrunError):
    """The code would fault, so it was not adopted. `report` says where."""

    def __init__(self, adoption: Adoption | None, report: Replayed) -> None:
        super().__init__(adoption, report)
        self.adoption, self.report = adoption, report

    def __str__(self) -> str:
        worst = f": {self.report.findings[0].what}" if self.report.findings else ""
        return f"the code would fault, so nothing has changed{worst}"


class HostError(FlatrunError):
    """The host refused a request. An `error` that has no subclass is raised as this class."""

    names: ClassVar[tuple[str, ...]] = ()

    def __init__(self, error: str, message: str, status: int) -> None:
        super().__init__(error, message, status)
        self.error, self.message, self.status = error, message, status

    def __str__(self) -> str:
        return f"{self.error}: {self.message}"


class Invalid(HostError):
    names = ("invalid", "malformed", "unknown-delivery")


class Unauthorized(HostError):
    names = ("unauthorized",)


class Forbidden(HostError):
    names = ("forbidden",)


class UnknownSession(HostError):
    names = ("unknown-session",)


class UnknownWorker(HostError):
    names = ("unknown-worker",)


class NotFound(HostError):
    names = ("not-found", "no-route")


class Conflict(HostError):
    names = ("conflict",)


class TooLarge(HostError):
    names = ("too-large",)


class InboxFull(HostError):
    names = ("inbox-full",)


class Overloaded(HostError):
    names = ("overloaded", "too-many-requests", "too-many-connections")


class Unavailable(HostError):
    names = ("unavailable", "closing")


class HostFailure(HostError):
    names = ("config", "store")


BY_NAME = {name: kind for kind in HostError.__subclasses__() for name in kind.names}
