"""Runs the manual's shell blocks. A line is run, or is one of STAND_INS, or fails its test."""

import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import tomllib
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import make_url
from typer.testing import CliRunner

from trustguard.cli import commands
from trustguard.shipped import ROOT
from trustguard.workspace.postgresql import SETTING


@dataclass(frozen=True)
class Ran:
    said: str
    out: Path | None = None
    """A copy of what --out named, since the next line may overwrite it."""


def run_block(block, placeholders=None, *, exit_code=0):
    """A result for each line, in the current folder. Placeholders are replaced by something of the test's."""
    text = block.text
    for placeholder, own in (placeholders or {}).items():
        assert placeholder in text
        text = text.replace(placeholder, own)
    return [run_line(line, exit_code) for line in text.splitlines()]


def run_line(line, exit_code=0):
    words = shlex.split(line, comments=True)
    for start, stand_in in STAND_INS.items():
        if line.startswith(start):
            return Ran(stand_in(words))
    environment = {}
    while "=" in words[0]:
        name, value = words.pop(0).split("=", 1)
        environment[name] = value
    assert words[0] == "trustguard", f"This line is neither run nor listed in STAND_INS: {line}"
    outside = [word for word in [*words, *environment.values()] if word.startswith("/") or "://" in word]
    assert outside == [], "A test must put something of its own in place of these"
    typed = None
    if words[-2] == "<":
        typed, words = Path(words[-1]).read_text(), words[:-2]
    result = CliRunner().invoke(commands, words[1:], input=typed, env=environment, catch_exceptions=False)
    assert result.exit_code == exit_code, result.output
    return Ran(result.stdout, _copy(Path(words[words.index("--out") + 1])) if "--out" in words else None)


def _copy(out):
    copy = shutil.copytree if out.is_dir() else shutil.copy
    return Path(copy(out, Path(tempfile.mkdtemp(dir=".")) / out.name))


@contextmanager
def shell(script):
    """Bash itself, for lines that start a server. Whatever it started is ended afterwards."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    with subprocess.Popen(
        ["bash", "-ec", script],
        env=os.environ | {"PATH": path, "no_proxy": "127.0.0.1"},
        stdout=subprocess.PIPE,
        start_new_session=True,
    ) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def _what_make_would_run(words):
    # Under `make test`, MAKEFLAGS would pass that run's own variables on.
    environment = os.environ | {"MAKEFLAGS": ""}
    return subprocess.check_output(["make", "--dry-run", *words[1:]], cwd=ROOT, env=environment, text=True)


def _scripts_installed(words):
    return " ".join(_project()["scripts"])


def _extra_installed(words):
    return " ".join(_project()["optional-dependencies"][words[-1].strip(".[]")])


def _project():
    return tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]


def _database_created(words):
    return words[-1]


def _database_addressed(words):
    name, address = words[1].split("=", 1)
    assert (name, make_url(address).drivername) == (SETTING, "postgresql")
    return make_url(address).database


# These would install software or reach another host. Each is checked as far as it can be without that.
STAND_INS = {
    "make ": _what_make_would_run,
    "pip install /path/to/clone ": _scripts_installed,
    "pip install '.[": _extra_installed,
    "createdb ": _database_created,
    "export TRUSTGUARD_DATABASE_URL=": _database_addressed,
}
