"""The benchmarks are too slow to run here, but a rename must not break them unnoticed."""

import pkgutil
from importlib import import_module

import pytest

import benchmarks

NEEDS_AN_EXTRA = {"automl": "flaml"}


@pytest.mark.parametrize("name", [module.name for module in pkgutil.iter_modules(benchmarks.__path__)])
def test_a_benchmark_finds_all_that_it_imports(name):
    if name in NEEDS_AN_EXTRA:
        pytest.importorskip(NEEDS_AN_EXTRA[name])
    assert import_module(f"benchmarks.{name}").__doc__
