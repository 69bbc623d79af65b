import subprocess
import sys
from contextlib import ExitStack

import pytest

from tests.cli.test_ingestion import run  # noqa: F401
from tests.desk.conftest import NEW_ROWS, PAST_ROWS, PRODUCT, bundle, live_desk, traffic  # noqa: F401
from tests.unattended.receivers import mail_server, receiving
from trustguard.services.context import owner_context
from trustguard.services.history import fill_history


@pytest.fixture
def desk(traffic, bundle, tmp_path, monkeypatch):  # noqa: F811
    """On SQLite, unless the test asks for `database` first."""
    monkeypatch.chdir(tmp_path)
    fill_history(owner_context(), PRODUCT, "past", traffic.head(PAST_ROWS), bundle.schema)
    return live_desk(owner_context(), PRODUCT, bundle, traffic.tail(NEW_ROWS).drop("isFraud"))


@pytest.fixture
def receiver(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with receiving() as server:
        yield server


@pytest.fixture
def mailbox():
    with mail_server() as box:
        yield box


@pytest.fixture
def start():
    """Starts `trustguard` in a process of its own, which does not outlive the test."""
    with ExitStack() as processes:

        def started(*arguments):
            command = [sys.executable, "-m", "trustguard", *map(str, arguments)]
            process = processes.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE))
            processes.callback(process.kill)
            return process

        yield started
