import secrets
from collections.abc import Iterator
from contextlib import closing

import pytest
from relay import Relay
from rig import Host

from flatrun_client import Client, Session, Worker


@pytest.fixture(scope="session")
def host(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Host]:
    host = Host(tmp_path_factory.mktemp("host"))
    yield host
    host.kill()


@pytest.fixture(scope="session")
def client(host: Host) -> Iterator[Client]:
    with Client(host.url, host.token, max_silence=120) as client:
        yield client


@pytest.fixture
def session(client: Client) -> Session:
    return client.session(f"test/{secrets.token_hex(8)}")


@pytest.fixture
def relay(host: Host) -> Iterator[Relay]:
    with closing(Relay(host.port)) as relay:
        yield relay


@pytest.fixture
def relayed(host: Host, relay: Relay, session: Session) -> Iterator[Session]:
    """`session`, through the relay."""
    with Client(relay.url, host.token) as client:
        yield client.session(session.id)


@pytest.fixture(scope="session")
def worker_token(client: Client) -> str:
    return client.create_token("worker", can=["work:jobs", "work:brief"]).token


@pytest.fixture
def worker(host: Host, worker_token: str) -> Worker:
    return Worker(host.url, worker_token, "jobs")
