import sys

import pytest

from trustguard.cli import main


@pytest.fixture
def command(monkeypatch, capsys):
    """Runs `trustguard` with these arguments, and gives its exit code and all that it printed."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["trustguard", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, "".join(capsys.readouterr()).strip()

    return run
