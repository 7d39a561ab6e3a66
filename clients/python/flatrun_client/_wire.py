"""What the client and the worker both know of the host's HTTP."""

import json
import time
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any, TypeVar
from urllib.parse import SplitResult, quote, urlsplit

from pydantic import ValidationError

from .errors import BY_NAME, CodeRefused, FlatrunError, HostError, Invalid, Rejected, UnexpectedResponse
from .models import Adoption, ControlOutcome, Model, Replayed

M = TypeVar("M", bound=Model)


@dataclass(slots=True)
class Response:
    status: int
    body: bytes
    retry_after: str | None = None

    def json(self) -> Any:
        try:
            return json.loads(self.body)
        except ValueError:
            raise self._unexpected() from None

    def error(self) -> FlatrunError:
        """The error that an answer outside 2xx stands for."""
        try:
            match self.json():
                case {"error": str(name), "message": str(message)}:
                    return BY_NAME.get(name, HostError)(name, message, self.status)
                case {"status": "rejected"} as outcome:
                    return Rejected(parse(ControlOutcome, outcome))
                case {"status": "refused", "report": report} as refused:
                    adoption = refused.get("adoption")
                    return CodeRefused(adoption and parse(Adoption, adoption), parse(Replayed, report))
        except UnexpectedResponse:
            pass
        return self._unexpected()

    def asked_pause(self) -> float:
        """The seconds that `Retry-After` asks for, as a number or a date."""
        if not self.retry_after:
            return 0
        try:
            if self.retry_after.isdigit():
                return float(self.retry_after)
            return max(0, parsedate_to_datetime(self.retry_after).timestamp() - time.time())
        except ValueError:
            return 0

    def _unexpected(self) -> UnexpectedResponse:
        return UnexpectedResponse(f"the server answered {self.status} with {self.body[:200]!r}")


def parse(model: type[M], value: Any) -> M:
    try:
        return model.model_validate(value)
    except ValidationError as why:
        raise UnexpectedResponse(f"the server's answer is not a {model.__name__}: {why}") from None


def split_url(url: str) -> SplitResult:
    parts = urlsplit(url.rstrip("/"))
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("the host's URL must be like http://127.0.0.1:7070")
    if parts.query or parts.fragment or parts.username is not None:
        raise ValueError("the host's URL cannot have a query, a fragment or a user")
    return parts


def segment(name: str) -> str:
    """An id as one segment of a path. These three would be read as another route."""
    if not isinstance(name, str):
        raise TypeError(f"an id must be a str, and {name!r} is not")
    if name in ("", ".", ".."):
        raise Invalid("invalid", f"`{name}` cannot be an id", 400)
    return quote(name, safe="")


def bearer(token: object) -> str:
    # Checked here, since an HTTP library's own error would quote the token.
    if not (isinstance(token, str) and token.strip() and token.isascii() and token.strip().isprintable()):
        raise ValueError("a token must be a string of printable ASCII")
    return f"Bearer {token.strip()}"
