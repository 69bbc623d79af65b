"""Importing the two compiled libraries that an ordinary install can leave unusable."""

import sys
from contextlib import suppress
from importlib import import_module
from types import ModuleType
from typing import Literal

from trustguard.errors import Unavailable

_REMEDIES = {
    "xgboost": (
        "XGBoost could not be loaded. It needs the OpenMP library: on a Mac, run `brew install libomp`, "
        "then start TrustGuard again. On other systems, install TrustGuard again."
    ),
    "tensorflow": (
        "TensorFlow could not be loaded, and training a GAN or a neural network needs it. It has no build "
        "for Intel Macs: train those on another machine. On other systems, install TrustGuard again."
    ),
}


def load_library(name: Literal["xgboost", "tensorflow"]) -> ModuleType:
    """The module, or an error that gives the remedy."""
    try:
        return import_module(name)
    except (ImportError, ValueError) as error:  # XGBoost's own error is a ValueError.
        raise Unavailable(_REMEDIES[name]) from error


def preload_xgboost() -> None:
    """Load XGBoost without its scikit-learn wrappers, which take most of its import and are not used here.

    They stay unusable afterwards, so this is for TrustGuard's own processes, before other work starts.
    """
    if "sklearn" in sys.modules:
        return
    sys.modules["sklearn"] = None  # type: ignore[assignment]
    try:
        with suppress(Unavailable):  # Whatever needs it will say so.
            load_library("xgboost")
    finally:
        del sys.modules["sklearn"]
