import os
from pathlib import Path

import pytest
from hypothesis import settings

import trustguard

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
    """No test touches the developer's own workspace."""
    monkeypatch.setenv("TRUSTGUARD_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture(scope="session")
def traffic():
    return trustguard.simulate(12_000, seed=3)


@pytest.fixture(scope="session")
def model(traffic):
    """XGBoost with account history, trained on `traffic`."""
    return trustguard.train(traffic, hyperparameters={"trees": 60})
