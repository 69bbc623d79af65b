"""A fraud workbench: score transactions, see why, and get a report that cites regulation.

>>> import trustguard
>>> transactions = trustguard.simulate(20_000, seed=1)
>>> model = trustguard.train(transactions)
>>> trustguard.score(model, transactions).height
20000
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from trustguard.data.reading import read_table as read_table
    from trustguard.data.roles import infer_schema as infer_schema
    from trustguard.data.simulation.bank.export import simulate_bank as simulate_bank
    from trustguard.data.simulation.mobile_money import simulate as simulate
    from trustguard.data.writing import write_table as write_table
    from trustguard.errors import InputError as InputError
    from trustguard.models.bundle import load_bundle as load_bundle
    from trustguard.models.training import train as train
    from trustguard.reports.formats import save_report as save_report
    from trustguard.scale.scoring import score_file as score_file
    from trustguard.scale.training import train_file as train_file
    from trustguard.scoring.explanations import explain as explain
    from trustguard.scoring.scores import score as score
    from trustguard.services.regulations.reports import report as report

# Each name loads on first use, so that a command pays only for the libraries that it needs.
_HOMES = {
    "InputError": "errors",
    "explain": "scoring.explanations",
    "infer_schema": "data.roles",
    "load_bundle": "models.bundle",
    "read_table": "data.reading",
    "report": "services.regulations.reports",
    "save_report": "reports.formats",
    "score": "scoring.scores",
    "score_file": "scale.scoring",
    "simulate": "data.simulation.mobile_money",
    "simulate_bank": "data.simulation.bank.export",
    "train": "models.training",
    "train_file": "scale.training",
    "write_table": "data.writing",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'trustguard' has no attribute '{name}'")
    return getattr(import_module(f"trustguard.{_HOMES[name]}"), name)
