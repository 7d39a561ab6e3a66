"""The two clients, and the calls that are not about one session."""

import base64
import ssl
from collections.abc import Sequence
from typing import Any

from typing_extensions import Self

from . import _follow, _readers
from ._drivers import AsyncDriver, AsyncToken, BlockingDriver, Token
from ._encoding import given
from ._filters import Names, filter_of, listed
from ._methods import Async, Blocking, Items, call, iterate
from ._plans import Plan, Settings
from ._requests import ADOPTION_LIMIT, Request, fetch
from ._wire import M, parse, segment
from .errors import NotFound
from .events import JournalEvent, TurnEnding
from .models import (
    Adopted,
    Adoption,
    Affected,
    NewToken,
    Record,
    Retried,
    ScheduleSummary,
    Summary,
    TokenInfo,
)
from .session import AsyncSession, Session


class _Client:
    def __init__(self, retry_for: float, max_silence: float) -> None:
        if not (retry_for >= 0 and 0 < max_silence <= 86_400):
            raise ValueError(
                "`retry_for` cannot be negative, and `max_silence` must be over 0 and up to a day"
            )
        self._settings = Settings(retry_for, max_silence)

    @iterate
    def sessions(
        self,
        *,
        where: Names = (),
        state: Names = (),
        last_turn: Names = (),
        contains: str | None = None,
        failed: bool = False,
        since: str | int | None = None,
        sort: str | None = None,
        descending: bool = False,
        cursor: str | None = None,
        page_size: int | None = None,
    ) -> Plan[Items[Summary] | None]:
        """Every session in order of id. With `failed`, the failed ones, newest first.

        `where`, `last_turn`, `sort` or `cursor` makes it a search. `where` takes conditions on indexed keys,
        such as `status=overdue`, which must all hold.
        """
        query = given(
            where=listed(where) or None,
            state=",".join(listed(state)) or None,
            last_turn=",".join(listed(last_turn)) or None,
            contains=contains,
            failed="true" if failed else None,
            since=since,
            sort=sort,
            descending="true" if descending else None,
            cursor=cursor,
            limit=page_size,
        )

        def after(last: Summary) -> dict[str, Any]:
            if last.cursor is not None:
                return {"cursor": last.cursor}
            return given(after=last.session, after_at=last.failed.at if failed and last.failed else None)

        return _follow.pages(self._settings, "/v1/sessions", query, Summary, after)

    @call
    def stop_where(
        self,
        *,
        where: Names = (),
        state: Names = (),
        last_turn: Names = (),
        contains: str | None = None,
        failed: bool = False,
        since: str | int | None = None,
        dry_run: bool = False,
    ) -> Plan[list[Affected]]:
        """Stops each session that `sessions` lists for this filter, which must not be empty."""
        meant = filter_of(where, state, last_turn, contains, failed, since)
        return self._act_on_all("/v1/stop-all", meant, dry_run, Affected)

    @call
    def retry_where(
        self,
        *,
        where: Names = (),
        state: Names = (),
        last_turn: Names = (),
        contains: str | None = None,
        since: str | int | None = None,
        dry_run: bool = False,
    ) -> Plan[list[Retried]]:
        """Retries every failure of each failed session that the filter means, and waits."""
        meant = filter_of(where, state, last_turn, contains, True, since)
        return self._act_on_all("/v1/retry-all", meant, dry_run, Retried)

    @call
    def delete_where(
        self,
        *,
        where: Names = (),
        state: Names = (),
        last_turn: Names = (),
        contains: str | None = None,
        failed: bool = False,
        since: str | int | None = None,
        dry_run: bool = False,
    ) -> Plan[list[Affected]]:
        """Deletes each session that `sessions` lists for this filter, which must not be empty."""
        meant = filter_of(where, state, last_turn, contains, failed, since)
        return self._act_on_all("/v1/delete-all", meant, dry_run, Affected)

    def _act_on_all(self, path: str, meant: dict[str, Any], dry_run: bool, model: type[M]) -> Plan[list[M]]:
        body = {"filter": meant, "dry_run": dry_run}
        # A repeat would hit what has come to meet the filter since, and retry a failure a second time.
        request = Request("POST", path, body=body, repeatable=dry_run, slow=not dry_run)
        return _follow.fetch_list(self._settings, request, model)

    @call
    def schedules(self) -> Plan[list[ScheduleSummary]]:
        """The config's schedules, with their next firings."""
        return _follow.read_list(self._settings, "/v1/schedules", {}, ScheduleSummary)

    @call
    def adopt_code(
        self,
        program: str,
        sessions: str,
        *,
        source: str | None = None,
        component: bytes | None = None,
        previous: bool = False,
        remove: bool = False,
        force: bool = False,
        dry_run: bool = False,
    ) -> Plan[Adopted]:
        """Tries other code for a replaceable mapper on these sessions, and puts it in force for them.

        `sessions` is an id or a pattern. Give one of `source`, `component`, `previous` and `remove`. It
        raises `CodeRefused` if the code would fault.
        """
        encoded = None if component is None else base64.b64encode(component).decode()
        code = given(source=source, component=encoded, previous=previous, remove=remove)
        body = {"program": program, "sessions": sessions, **code, "force": force, "dry_run": dry_run}
        # A repeat could replace code that was adopted since, and a second `previous` undoes the first.
        request = Request(
            "POST", "/v1/adoptions", body=body, repeatable=dry_run, slow=True, body_limit=ADOPTION_LIMIT
        )
        return parse(Adopted, (yield from fetch(self._settings, request)))

    @call
    def adoptions(self) -> Plan[list[Adoption]]:
        """The code that sessions run in place of replaceable mappers."""
        return _follow.read_list(self._settings, "/v1/adoptions", {}, Adoption)

    @iterate
    def turns(
        self, *, since: str | int | None = None, after: str | None = None
    ) -> Plan[Items[TurnEnding] | None]:
        """Each turn that ends in any session, once. It begins when it connects, or at `since`."""
        return _follow.follow(self._settings, "/v1/turns", given(since=since), after, _readers.TurnEndings())

    @iterate
    def log(self, *, after: int = 0) -> Plan[Items[Record] | None]:
        """The host's own journal as it stands."""
        return _follow.pages(
            self._settings, "/v1/log", {"after": after}, Record, lambda it: {"after": it.seq}
        )

    @iterate
    def events(self, *, after: int | str | None = None) -> Plan[Items[JournalEvent] | None]:
        """The host's own journal, and then each new record."""
        cursor = None if after is None else str(after)
        return _follow.follow(
            self._settings, "/v1/events", {}, cursor, _readers.Journal(self._settings, None)
        )

    @call
    def create_token(
        self,
        identity: str,
        *,
        can: str | Sequence[str],
        sessions: str | Sequence[str] = (),
        expires: str | None = None,
    ) -> Plan[NewToken]:
        """Makes a scoped token. `expires` is an age such as `1h`, or `never`."""
        body = given(identity=identity, can=listed(can), sessions=listed(sessions), expires=expires)
        # A repeat can leave a second token behind, but nobody has its secret.
        return parse(NewToken, (yield from fetch(self._settings, Request("POST", "/v1/tokens", body=body))))

    @iterate
    def tokens(self) -> Plan[Items[TokenInfo] | None]:
        """The scoped tokens that have not expired."""
        return _follow.pages(self._settings, "/v1/tokens", {}, TokenInfo, lambda it: {"after": it.id})

    @call
    def revoke_token(self, id: str) -> Plan[None]:
        request = Request("DELETE", f"/v1/tokens/{segment(id)}")
        try:
            yield from fetch(self._settings, request)
        except NotFound:
            if not request.answer_lost:
                raise

    @call
    def request(self, method: str, path: str, body: Any = None) -> Plan[Any]:
        """Calls any other route that speaks JSON. Only a GET is repeated after a lost answer."""
        if not path.startswith("/"):
            raise ValueError("a path must start with /")
        reads = method.upper() == "GET"
        return fetch(self._settings, Request(method, path, body=body, repeatable=reads))


class Client(_Client, Blocking):
    """A client that blocks. Threads may share one.

    Args:
        url: The host, as in `http://127.0.0.1:7070`.
        token: A token, or a function that gives the current one. It is called before each request.
        retry_for: For how many seconds of one outage to keep trying. It may be 0 or `math.inf`.
        max_silence: After how many seconds with no byte a connection counts as dead.
        tls: The certificates to trust or to present, in place of the usual ones.
    """

    def __init__(
        self,
        url: str,
        token: Token,
        *,
        retry_for: float = 60,
        max_silence: float = 45,
        tls: ssl.SSLContext | None = None,
    ) -> None:
        super().__init__(retry_for, max_silence)
        self._driver = BlockingDriver(url, token, tls)

    def session(self, id: str) -> Session:
        return Session(id, self._settings, self._driver)

    def close(self) -> None:
        self._driver.http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncClient(_Client, Async):
    """As `Client`, for asyncio. The function that gives the token may be async."""

    def __init__(
        self,
        url: str,
        token: AsyncToken,
        *,
        retry_for: float = 60,
        max_silence: float = 45,
        tls: ssl.SSLContext | None = None,
    ) -> None:
        super().__init__(retry_for, max_silence)
        self._driver = AsyncDriver(url, token, tls)

    def session(self, id: str) -> AsyncSession:
        return AsyncSession(id, self._settings, self._driver)

    async def aclose(self) -> None:
        await self._driver.http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()
