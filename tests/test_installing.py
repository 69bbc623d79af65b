"""The Makefile's choice of Python, and what a user is told when a compiled library cannot be loaded."""

import os
import shutil
import subprocess
import sys
import tomllib
from importlib.util import find_spec
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

import trustguard
from trustguard.shipped import DEMO_MODEL, ROOT

# Stands in for another version of Python, with a venv and a pip that install nothing but the command.
INTERPRETER = """#!{python} -IS
import os, shutil, sys
sys.version_info = (3, {minor}, 0)
if sys.argv[1] == "-c":
    exec(sys.argv[2])
elif sys.argv[2] == "venv":
    if "--clear" in sys.argv:
        shutil.rmtree(".venv", ignore_errors=True)
    os.makedirs(".venv/bin", exist_ok=True)
    if not os.path.exists(".venv/bin/python"):
        shutil.copy(sys.argv[0], ".venv/bin/python")
    open(".venv/bin/pip", "w").close()
elif os.path.exists("offline"):
    sys.exit("pip failed")
else:
    with open(".venv/bin/trustguard", "w") as command:
        command.write("#!/bin/sh\\necho Running on 3.{minor}")
    os.chmod(command.name, 0o755)
"""


@pytest.fixture
def make_run(tmp_path, monkeypatch):
    """Runs the real Makefile in an empty clone, with only the given Pythons on PATH."""
    monkeypatch.chdir(tmp_path)
    for name in ("Makefile", "requirements.txt", "pyproject.toml"):
        shutil.copy(ROOT / name, name)
    programs = tmp_path / "programs"
    programs.mkdir()
    for name in ("make", "grep", "touch", "echo"):
        (programs / name).symlink_to(shutil.which(name))

    def run(pythons, *arguments):
        for name, minor in pythons.items():
            (programs / name).write_text(INTERPRETER.format(python=sys.executable, minor=minor))
            (programs / name).chmod(0o755)
        done = subprocess.run(
            ["make", "run", *arguments], env={"PATH": str(programs)}, capture_output=True, text=True
        )
        return done.stdout + done.stderr

    return run


@pytest.mark.parametrize("minor", range(10, 16))
def test_make_accepts_the_pythons_that_the_package_does(make_run, minor):
    allowed = SpecifierSet(tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["requires-python"])
    said = make_run({"python3": minor})
    assert (f"Running on 3.{minor}" if f"3.{minor}" in allowed else "needs Python 3.11 to 3.14") in said


def test_make_passes_over_a_python_that_is_too_new(make_run):
    assert "Running on 3.13" in make_run({"python3": 15, "python3.13": 13})


@pytest.mark.parametrize("first_fails", [True, False])
def test_naming_another_python_replaces_the_environment(make_run, first_fails):
    if first_fails:
        Path("offline").touch()
    assert ("pip failed" if first_fails else "Running on 3.14") in make_run({"python3": 14, "python3.12": 12})
    Path("offline").unlink(missing_ok=True)
    assert "Running on 3.12" in make_run({}, "PYTHON=python3.12")
    for arguments in ([], ["PYTHON=python3.12"]):
        again = make_run({}, *arguments)
        assert "Running on 3.12" in again
        assert "Installing" not in again


def test_an_environment_of_an_unsupported_python_is_replaced(make_run):
    make_run({"python3": 12})
    Path(".venv/bin/python").write_text(INTERPRETER.format(python=sys.executable, minor=15))
    assert "Running on 3.13" in make_run({"python3": 13})


@pytest.mark.parametrize("name", ["python3.15", "pyhton3"])
def test_naming_an_unusable_python_keeps_the_environment(make_run, name):
    make_run({"python3": 12, "python3.15": 15})
    assert f"needs Python 3.11 to 3.14, and {name} is not" in make_run({}, f"PYTHON={name}")
    assert "Installing" not in make_run({})


@pytest.mark.parametrize(
    ("system", "machine", "expected"),
    [
        ("linux", "x86_64", {"tensorflow-cpu", "xgboost-cpu"}),
        ("linux", "aarch64", {"tensorflow", "xgboost-cpu"}),
        ("darwin", "arm64", {"tensorflow", "xgboost"}),
        ("darwin", "x86_64", {"xgboost"}),
    ],
)
def test_each_platform_is_asked_for_builds_that_exist_and_have_no_cuda(system, machine, expected):
    lines = (ROOT / "requirements.txt").read_text().splitlines()
    requirements = [Requirement(line) for line in lines if not line.startswith("#")]
    platform = {"sys_platform": system, "platform_machine": machine}
    names = {each.name for each in requirements if not each.marker or each.marker.evaluate(platform)}
    heavy = ("tensorflow", "xgboost", "torch", "sentence-transformers")
    assert {name for name in names if name.startswith(heavy)} == expected


@pytest.fixture
def without_openmp(tmp_path):
    """The environment of a process whose XGBoost is the real one, with a shared library that cannot load."""
    installed, broken = Path(find_spec("xgboost").origin).parent, tmp_path / "site" / "xgboost"
    shutil.copytree(installed, broken, copy_function=os.symlink)
    for library in (broken / "lib").glob("libxgboost.*"):
        library.unlink()
        library.touch()
    return os.environ | {"PYTHONPATH": os.pathsep.join([str(broken.parent), str(ROOT)])}


@pytest.mark.parametrize("command", [["train"], ["score", "--model", DEMO_MODEL]], ids=["train", "score"])
def test_without_openmp_a_command_gives_the_remedy(without_openmp, traffic, tmp_path, command):
    traffic.head(4000).write_csv(tmp_path / "rows.csv")
    arguments = [sys.executable, "-m", "trustguard", *command, "rows.csv", "--out", "out.csv"]
    done = subprocess.run(arguments, cwd=tmp_path, env=without_openmp, capture_output=True, text=True)
    assert done.returncode == 2
    assert "brew install libomp" in done.stderr.splitlines()[-1]
    assert "Traceback" not in done.stderr


def test_without_tensorflow_training_a_network_or_a_gan_says_so(traffic, monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorflow", None)
    for settings in ({"model": "ann"}, {"balance": "gan"}):
        with pytest.raises(trustguard.InputError, match="Intel Macs"):
            trustguard.train(traffic, history=False, **settings)
