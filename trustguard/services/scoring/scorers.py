"""The models that an analyst can score with: the workspace's own, those deployed in models/, and the demo."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from trustguard import shipped
from trustguard.models.bundle import Bundle, cached_bundle
from trustguard.services.admin.workspaces import DEMO_DATASET, DEMO_MODEL, seeded_demo
from trustguard.services.context import Clearance, Context
from trustguard.workspace import datasets, products, registry
from trustguard.workspace.datasets import Dataset
from trustguard.workspace.registry import StoredModel


@dataclass(frozen=True)
class Scorer:
    name: str
    path: Path
    product: str
    dataset: Dataset | None = None
    """What it was trained on, if that is still here."""
    live: bool = False
    conventions: tuple[tuple[str, Any], ...] = ()
    """What the user has said about how its product's files are written."""

    @property
    def key(self) -> str:
        return self.path.name

    @cached_property
    def bundle(self) -> Bundle:
        return cached_bundle(self.path).reading(**dict(self.conventions))


def list_scorers(context: Context) -> list[Scorer]:
    """The default first. The list is never empty: a workspace with no model of its own borrows the demo's."""
    context.require(Clearance.ANALYST)
    workspace = context.workspace
    live, stored = [model.id for model in registry.live(workspace)], datasets.listed(workspace)
    kept = [_scorer(model, stored, live=model.id in live) for model in registry.listed(workspace)]
    deployed = [
        Scorer(f"{path.stem} (deployed)", path, path.stem)
        for path in sorted(shipped.MODELS.glob("*.tgm"))
        if path != shipped.DEMO_MODEL
    ]
    first = sorted(
        (scorer for scorer in kept if scorer.live), key=lambda scorer: live.index(scorer.path.stem)
    )
    scorers = [*first, *deployed, *(scorer for scorer in kept if not scorer.live)]
    return _with_conventions(context, scorers if kept else [*scorers, _demo_scorer(context)])


def serving_scorers(context: Context) -> list[Scorer]:
    """The live models, else a deployed one, else the demo's. Never one that nobody chose to put to use."""
    scorers = list_scorers(context)
    shipped_ones = [scorer for scorer in scorers if scorer.path.is_relative_to(shipped.MODELS)]
    return (
        [s for s in scorers if s.live]
        or shipped_ones[:1]
        or _with_conventions(context, [_demo_scorer(context)])
    )


def _with_conventions(context: Context, scorers: list[Scorer]) -> list[Scorer]:
    with context.workspace.reading() as connection:
        stated = {product.name: tuple(product.conventions.items()) for product in products.listed(connection)}
    return [replace(scorer, conventions=stated.get(scorer.product, ())) for scorer in scorers]


def _scorer(model: StoredModel, stored: list[Dataset], *, live: bool) -> Scorer:
    dataset = next((dataset for dataset in stored if dataset.id == model.dataset_id), None)
    return Scorer(f"v{model.number} · {model.name}", model.path, model.product, dataset, live)


def _demo_scorer(context: Context) -> Scorer:
    """The shipped bundle, whatever has been trained or deleted in the demo since."""
    demo = seeded_demo(context.actor)
    simulated = [dataset for dataset in datasets.listed(demo) if dataset.name == DEMO_DATASET]
    return Scorer(DEMO_MODEL, shipped.DEMO_MODEL, DEMO_DATASET, simulated[-1] if simulated else None)
