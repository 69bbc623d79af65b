"""The models that an analyst can score with: the workspace's own, those deployed in models/, and the demo."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from trustguard import shipped
from trustguard.models.bundle import Bundle, load_bundle
from trustguard.services.context import Clearance, Context
from trustguard.services.workspaces import DEMO_DATASET, DEMO_MODEL, furnished_demo
from trustguard.workspace import datasets, registry
from trustguard.workspace.datasets import Dataset
from trustguard.workspace.folder import Workspace
from trustguard.workspace.registry import StoredModel


@dataclass(frozen=True)
class Scorer:
    name: str
    path: Path
    source: str
    """Where in the ledger its account history is."""
    dataset: Dataset | None = None
    """What it was trained on, if that is still here."""
    live: bool = False

    @property
    def key(self) -> str:
        return self.path.name

    @property
    def bundle(self) -> Bundle:
        return cached_bundle(self.path)


def cached_bundle(path: Path) -> Bundle:
    """A bundle is read again only when its file has changed."""
    return _bundle(path, path.stat().st_mtime_ns if path.exists() else None)


def list_scorers(context: Context) -> list[Scorer]:
    """The default first. The list is never empty: a workspace with no model of its own borrows the demo's."""
    context.require(Clearance.ANALYST)
    workspace = context.workspace
    live, stored = registry.live(workspace), datasets.listed(workspace)
    kept = [
        _scorer(model, f"v{model.number} · {model.name}", stored, live=model == live)
        for model in registry.listed(workspace)
    ]
    deployed = [
        Scorer(f"{path.stem} (deployed)", path, source=path.stem)
        for path in sorted(shipped.MODELS.glob("*.tgm"))
        if path != shipped.DEMO_MODEL
    ]
    scorers = [*(scorer for scorer in kept if scorer.live), *deployed, *(s for s in kept if not s.live)]
    return scorers if kept else [*scorers, _demo_scorer(furnished_demo(context.actor))]


def serving_scorer(context: Context) -> Scorer:
    """The live model, else a deployed one, else the demo's. Never one that nobody chose to put to use."""
    chosen = (s for s in list_scorers(context) if s.live or s.path.is_relative_to(shipped.MODELS))
    return next(chosen, None) or _demo_scorer(furnished_demo(context.actor))


@lru_cache(maxsize=8)
def _bundle(path: Path, _modified: int | None) -> Bundle:
    return load_bundle(path)


def _scorer(model: StoredModel, name: str, stored: list[Dataset], *, live: bool = False) -> Scorer:
    dataset = next((dataset for dataset in stored if dataset.id == model.dataset_id), None)
    return Scorer(name, model.path, model.source, dataset, live)


def _demo_scorer(demo: Workspace) -> Scorer:
    """The shipped bundle, whatever has been trained or deleted in the demo since."""
    simulated = [dataset for dataset in datasets.listed(demo) if dataset.name == DEMO_DATASET]
    return Scorer(DEMO_MODEL, shipped.DEMO_MODEL, DEMO_DATASET, simulated[-1] if simulated else None)
