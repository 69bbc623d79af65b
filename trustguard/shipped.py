"""Where the files that ship with a deployment lie: beside the package in a clone, inside it in a wheel."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
ROOT = _PACKAGE / "_shipped" if (_PACKAGE / "_shipped").is_dir() else _PACKAGE.parent
APP = ROOT / "app.py"
MODELS = ROOT / "models"
DEMO_MODEL = MODELS / "demo.tgm"
DEMO_RUNS = MODELS / "demo-bank.zip"
REGULATIONS = ROOT / "regulations"
