"""The kept models: listing, promoting, rolling back, a new threshold, export, import and deletion."""

from dataclasses import dataclass, replace
from pathlib import Path, PurePath
from typing import Self

import sqlalchemy as sa
from pydantic import TypeAdapter

from trustguard.data.score_kinds import ScoreKind
from trustguard.errors import InputError
from trustguard.features.side_tables.lookup import table_needed
from trustguard.models.bundle import SUFFIX, Bundle, cached_bundle, load_bundle
from trustguard.models.card import ModelCard
from trustguard.models.evaluation.metrics import Metrics
from trustguard.scoring.review import Review
from trustguard.services.context import Clearance, Context
from trustguard.services.demo.quotas import admitted, check_room
from trustguard.services.history import align_history
from trustguard.services.products import product_called, product_for
from trustguard.services.side_tables import missing_tables
from trustguard.workspace import registry, reviews, shadows
from trustguard.workspace.folder import Workspace
from trustguard.workspace.registry import StoredModel


@dataclass(frozen=True)
class Facts:
    """What the registry's row repeats from the bundle, and where the model's results are."""

    card: ModelCard
    version: str
    threshold: float
    currency: str | None
    uses_history: bool
    test_dataset_id: str | None
    origin: str | None
    """The model that this one is but for its threshold. They share their results."""

    @classmethod
    def of(cls, bundle: Bundle, test_dataset_id: str | None = None, origin: str | None = None) -> Self:
        repeated = bundle.card, bundle.version, bundle.threshold, bundle.schema.currency, bundle.uses_history
        return cls(*repeated, test_dataset_id, origin)


@dataclass(frozen=True)
class Entry:
    model: StoredModel
    facts: Facts
    live: bool
    review_path: Path

    @property
    def title(self) -> str:
        return f"v{self.model.number} · {self.model.name}"

    @property
    def origin(self) -> str:
        return self.facts.origin or self.model.id

    @property
    def card(self) -> ModelCard:
        return self.facts.card

    @property
    def score_kind(self) -> ScoreKind:
        return self.card.recipe.score_kind

    @property
    def bundle(self) -> Bundle:
        return cached_bundle(self.model.path)

    @property
    def review(self) -> Review | None:
        return reviews.read(self.review_path)

    @property
    def summary(self) -> reviews.Summary | None:
        return reviews.summary(self.review_path)

    @property
    def test_figures(self) -> Metrics | None:
        """The card's figures at the model's threshold. None if that has moved and no test rows are here."""
        if self.facts.threshold == self.card.threshold:
            return self.card.test
        if (summary := self.summary) and summary.own_test and (review := self.review):
            return review.test.figures(self.facts.threshold)
        return None

    def shares_rows_with(self, other: "Entry") -> bool:
        """Whether the two cards' figures come from the same training, validation and test rows."""
        ours, theirs = (
            (
                card.data_fingerprint,
                card.parts,
                card.legit_weight,
                card.split == "time" or str(card.recipe.seed),
                card.separate_test and (entry.facts.test_dataset_id or entry.origin),
            )
            for entry, card in ((self, self.card), (other, other.card))
        )
        return ours == theirs


_FACTS = TypeAdapter(Facts)


def list_models(context: Context) -> list[Entry]:
    """Newest first."""
    context.require(Clearance.ANALYST)
    live = registry.live(context.workspace)
    return [_entry(context.workspace, model, live) for model in registry.listed(context.workspace)]


def find_model(context: Context, model_id: str) -> Entry:
    context.require(Clearance.ANALYST)
    workspace = context.workspace
    return _entry(workspace, registry.get(workspace, model_id), registry.live(workspace))


def write_model(
    workspace: Workspace,
    name: str,
    bundle: Bundle,
    *,
    product: str,
    dataset_id: str | None = None,
    test_dataset_id: str | None = None,
    origin: str | None = None,
) -> StoredModel:
    """Write the bundle's file. The model exists once `registry.add` has committed."""
    details = _FACTS.dump_python(Facts.of(bundle, test_dataset_id, origin), mode="json")
    return registry.write(
        workspace, name, bundle.to_bytes(), product=product, dataset_id=dataset_id, details=details
    )


def promote_model(context: Context, model_id: str) -> None:
    context.require(Clearance.SCIENTIST)
    entry = find_model(context, model_id)
    serving = any(model.product == entry.model.product for model in registry.live(context.workspace))
    if serving and (missing := missing_tables(context, entry.model.product, entry.bundle.schema)):
        remedy = (
            "Add each with `trustguard tables refresh FILE`, or on the Batch page with this model chosen."
        )
        raise table_needed(missing, f"{remedy} Until then the live model stays.")
    details = {
        "product": entry.model.product,
        "version": entry.facts.version,
        "threshold": entry.facts.threshold,
    }
    with context.changing(Clearance.SCIENTIST, "model promoted", entry.title, **details) as connection:
        registry.promote(connection, model_id, actor=context.actor.name)
        end_shadow(context, connection, entry)
    align_history(context, entry.model.product, entry.bundle.schema)


def roll_back_model(context: Context, product: str) -> Entry:
    """Make the model that was live for the product before live again."""
    context.require(Clearance.SCIENTIST)
    entries = {entry.model.id: entry for entry in list_models(context) if entry.model.product == product}
    undone = next((entry.title for entry in entries.values() if entry.live), None)
    with context.workspace.writing() as connection:
        restored = entries[registry.roll_back(connection, product)]
        end_shadow(context, connection, restored)
        context.record(connection, "model rolled back", restored.title, instead_of=undone)
    align_history(context, product, restored.bundle.schema)
    return replace(restored, live=True)


def set_threshold(context: Context, model_id: str, threshold: float, *, basis: str = "by hand") -> Entry:
    """Keep the model with another threshold as a new version, which takes over if the old one is live."""
    context.require(Clearance.SCIENTIST)
    entry = find_model(context, model_id)
    if threshold == entry.facts.threshold:
        raise InputError("The model alerts from this threshold already. Choose another.")
    check_room(context.actor)
    bundle, old = entry.bundle.with_threshold(threshold), entry.model
    if (review := entry.review) and (summary := entry.summary) and summary.own_test:
        card = replace(bundle.card, threshold=threshold, test=review.test.figures(threshold))
        bundle = replace(bundle, card=card)
    model = write_model(
        context.workspace,
        old.name,
        bundle,
        product=old.product,
        dataset_id=old.dataset_id,
        test_dataset_id=entry.facts.test_dataset_id,
        origin=entry.origin,
    )
    details = {"before": entry.facts.threshold, "after": threshold, "basis": basis}
    with context.workspace.writing() as connection:
        model = registry.add(connection, model)
        context.record(connection, "threshold changed", entry.title, **details)
        if entry.live:
            registry.promote(connection, model.id, actor=context.actor.name)
            context.record(connection, "model promoted", replace(entry, model=model).title)
    return find_model(context, model.id)


def export_model(context: Context, model_id: str) -> bytes:
    context.require(Clearance.SCIENTIST)
    entry = find_model(context, model_id)
    with context.changing(Clearance.SCIENTIST, "model exported", entry.title, version=entry.facts.version):
        return entry.model.path.read_bytes()


def import_model(context: Context, file_name: str, content: bytes, product: str | None = None) -> Entry:
    """Keep a bundle from elsewhere. It is not live. By default it joins the product whose tables it reads."""
    context.require(Clearance.SCIENTIST)
    with admitted(context.actor, len(content)):
        bundle, name = load_bundle(content), PurePath(file_name).name.removesuffix(SUFFIX)
    entries = list_models(context)
    for entry in entries:
        if (entry.facts.version, entry.facts.threshold) == (bundle.version, bundle.threshold):
            raise InputError(f"This model is in the workspace already, as {entry.title}.")
    # A model trained on the same rows is for the same traffic.
    kin = next((e.model for e in entries if e.card.data_fingerprint == bundle.card.data_fingerprint), None)
    usual = kin.product if kin else product_for(context, bundle.schema, name)
    product = product_called(context, product) if product else usual
    model = write_model(
        context.workspace, name, bundle, product=product, dataset_id=kin.dataset_id if kin else None
    )
    with context.changing(Clearance.SCIENTIST, "model imported", name, version=bundle.version) as connection:
        registry.add(connection, model)
    return find_model(context, model.id)


def delete_model(context: Context, model_id: str) -> None:
    context.require(Clearance.SCIENTIST)
    entry = find_model(context, model_id)
    with context.changing(Clearance.SCIENTIST, "model deleted", entry.title) as connection:
        registry.remove(connection, entry.model)
        end_shadow(context, connection, entry)
    entry.model.path.unlink(missing_ok=True)
    if all(other.origin != entry.origin for other in list_models(context)):
        entry.review_path.unlink(missing_ok=True)


def end_shadow(context: Context, connection: sa.Connection, entry: Entry) -> None:
    """If the model is in shadow. The audit entry has the last verdict on it."""
    context.require(Clearance.SCIENTIST)
    shadow = shadows.running(connection, entry.model.product)
    if shadow and shadows.end(connection, entry.model.id):
        verdict = shadow.result and shadow.result["verdict"]
        context.record(connection, "shadow ended", entry.title, product=shadow.product, verdict=verdict)


def _entry(workspace: Workspace, model: StoredModel, live: list[StoredModel]) -> Entry:
    facts = _FACTS.validate_python(model.details) if model.details else Facts.of(cached_bundle(model.path))
    return Entry(model, facts, model in live, reviews.path_of(workspace, facts.origin or model.id))
