import os
import signal
import socket
import threading
from contextlib import AsyncExitStack
from pathlib import Path
from types import SimpleNamespace

import pytest
import structlog
from hypothesis import HealthCheck, settings

from nextspeaker import Engine
from nextspeaker_service import Client
from nextspeaker_service.server.lifetime import serving
from support import credentials
from support.conversations import QUICK_RETRIES
from support.model_server import ModelServer
from support.node import installed_copy
from support.postgres import Cluster, find_binaries, find_binaries_with_pgvector
from support.processes import Servers, missing
from support.receiver import SECRET, Receiver
from support.releases import unpack_release

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=int(os.environ.get("EXAMPLES", "150")),
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
os.environ["OTEL_INSTRUMENTATION_A2A_SDK_ENABLED"] = "false"
# A shell's background job ignores Ctrl-C, and so would the programs that tests send it to.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def unconfigured_log():
    """`capture_logs` leaves structlog configured, and then `caplog` would get nothing."""
    structlog.reset_defaults()


@pytest.fixture(autouse=True)
def offline(request, monkeypatch, tmp_path):
    """Unless a test starts a model server, the model is at a loopback port that refuses."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("NEXTSPEAKER_STORE", raising=False)
    with socket.socket() as unused:
        if not request.node.get_closest_marker("live"):
            unused.bind(("127.0.0.1", 0))
            monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{unused.getsockname()[1]}/v1")
            monkeypatch.delenv("OPENAI_API_KEY", raising=False)
            monkeypatch.delenv("NEXTSPEAKER_MODEL", raising=False)
        yield


@pytest.fixture
async def model(offline, monkeypatch):
    async with ModelServer() as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        monkeypatch.setenv("NEXTSPEAKER_MODEL", "mock")
        yield server


@pytest.fixture(scope="session")
def cluster():
    if (binaries := find_binaries()) is None:
        missing("PostgreSQL")
    cluster = Cluster(binaries)
    yield cluster
    cluster.close()


@pytest.fixture(scope="session")
def pgvector_cluster():
    if (binaries := find_binaries_with_pgvector()) is None:
        missing("PostgreSQL with pgvector")
    cluster = Cluster(binaries)
    yield cluster
    cluster.close()


@pytest.fixture
def store(request, tmp_path):
    if (kind := getattr(request, "param", "sqlite")) == "sqlite":
        return str(tmp_path / "store.db")
    cluster = request.getfixturevalue("pgvector_cluster" if kind == "pgvector" else "cluster")
    cluster.ensure_running()
    return cluster.new_database()


@pytest.fixture
async def engine(model, store):
    async with Engine(store, config=QUICK_RETRIES) as engine:
        yield engine


@pytest.fixture
async def address(model, store):
    """A server in this process."""
    engine = Engine(store, config=QUICK_RETRIES, recover=True)
    async with serving(engine, "127.0.0.1:0") as addresses:
        yield addresses.grpc


@pytest.fixture
async def client(address):
    async with Client(address) as client:
        yield client


@pytest.fixture
async def servers(store):
    """Starts `nextspeaker serve` on the test's store."""
    servers = Servers(store)
    yield servers
    await servers.close()


@pytest.fixture
async def receiver(monkeypatch):
    """Of webhooks."""
    monkeypatch.setenv("HOOK_SECRET", SECRET)
    await (receiver := Receiver()).start()
    yield receiver
    await receiver.stop()


@pytest.fixture(scope="session")
def release(tmp_path_factory):
    """The PYTHONPATH of the last release's code."""
    return unpack_release(tmp_path_factory.mktemp("release"))


@pytest.fixture(scope="session")
def node_clients(tmp_path_factory):
    """A copy of tests/node, with its packages installed."""
    return installed_copy(Path(__file__).parent / "node", tmp_path_factory.mktemp("js") / "clients")


@pytest.fixture
async def front(model, store, monkeypatch):
    """Starts a server with an HTTP side in this process. Gives its `url` and its `engine`."""
    monkeypatch.setenv("JWT_SECRET", credentials.SECRET)
    async with AsyncExitStack() as stack:

        async def start(*graphs, **config):
            engine = Engine(store, graphs=graphs, config=QUICK_RETRIES | config, recover=True)
            serve = serving(engine, "127.0.0.1:0", http="127.0.0.1:0", grace=0)
            return SimpleNamespace(url=(await stack.enter_async_context(serve)).http, engine=engine)

        yield start


@pytest.fixture
def on_loop(monkeypatch):
    """Watches a function, and counts those of its calls that the loop's own thread makes."""

    def watch(owner, name, counts=lambda *_: True):
        real, places = getattr(owner, name), []

        def watched(*args, **options):
            result = real(*args, **options)  # a call that is given up does not count
            if counts(*args):
                places.append(threading.current_thread() is threading.main_thread())
            return result

        monkeypatch.setattr(owner, name, watched)
        return lambda: sum(places) if places else None

    return watch
