import os
import sys
import uuid
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from hypothesis import settings

import trustguard
from trustguard.cli import main

# Fixtures that outlive one test must not reach the developer's own database either.
os.environ.pop("TRUSTGUARD_DATABASE_URL", None)
# Most tests of the demo know its mobile-money rows and cases. Those of its bank use the `bank_demo` fixture.
os.environ["TRUSTGUARD_DEMO_BANK"] = "false"
# Spark's JVMs live for seconds here, and would spend half of them optimising their code.
os.environ.setdefault("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    folder = os.environ.get("TRUSTGUARD_SHARED")
    if not folder:
        pytest.skip("set TRUSTGUARD_SHARED to the folder of public data and regulations")
    return Path(folder).resolve()


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """No test touches the developer's own workspace, or the record of which ports have served a team."""
    monkeypatch.setenv("TRUSTGUARD_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    return tmp_path / "home"


@pytest.fixture
def bank_demo(monkeypatch):
    """The demo as a new user gets it."""
    monkeypatch.delenv("TRUSTGUARD_DEMO_BANK")


@pytest.fixture
def new_postgresql():
    """Gives the address of a new database on the server that TRUSTGUARD_TEST_POSTGRESQL names."""
    address = os.environ.get("TRUSTGUARD_TEST_POSTGRESQL")
    if not address:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("set TRUSTGUARD_TEST_POSTGRESQL to a server")
    import psycopg

    names = []

    def create():
        names.append(f"test_{uuid.uuid4().hex}")
        server.execute(f"CREATE DATABASE {names[-1]}")
        return urlsplit(address)._replace(path=f"/{names[-1]}").geturl()

    with psycopg.connect(address, autocommit=True) as server:
        yield create
        for name in names:
            server.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request, home, monkeypatch):
    """Runs a test once with the own workspace on each database."""
    if request.param == "postgresql":
        monkeypatch.setenv("TRUSTGUARD_DATABASE_URL", request.getfixturevalue("new_postgresql")())
    return request.param


@pytest.fixture(scope="session")
def traffic():
    return trustguard.simulate(12_000, seed=3)


@pytest.fixture(scope="session")
def model(traffic):
    """XGBoost with account history, trained on `traffic`."""
    return trustguard.train(traffic, hyperparameters={"trees": 60})


@pytest.fixture
def command(monkeypatch, capsys):
    """Runs `trustguard` with these arguments, and gives its exit code and all that it printed."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["trustguard", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, "".join(capsys.readouterr()).strip()

    return run
