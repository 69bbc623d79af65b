"""Challenger against champion, on rows that neither was trained or validated on."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from trustguard.data.conform import conform
from trustguard.data.facts import TIME, facts_of
from trustguard.data.identity import among
from trustguard.data.schema import CONTENT, Role, Schema
from trustguard.errors import InputError
from trustguard.features.copies import first_copies
from trustguard.models.bundle import Bundle
from trustguard.models.card import Part
from trustguard.models.evaluation.metrics import Difference, Metrics
from trustguard.models.evaluation.scored_rows import ScoredRows
from trustguard.models.splits import Split, Splitter
from trustguard.models.training_data import data_fingerprint
from trustguard.models.variants import gain, gain_words

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Comparison:
    challenger: Metrics
    champion: Metrics
    gain: Difference

    @classmethod
    def of(cls, challenger: ScoredRows, champion: ScoredRows, thresholds: tuple[float, float]) -> Self:
        return cls(
            challenger.figures(thresholds[0]), champion.figures(thresholds[1]), gain(challenger, champion)
        )

    @property
    def verdict(self) -> str:
        if self.gain.interval == (0, 0):
            return "The two rank these rows equally well. Only their thresholds can differ."
        if not self.gain.exceeds_noise:
            return f"Too close to call: the difference is within the noise ({gain_words(self.gain)})."
        return f"The challenger is {'better' if self.gain.ap > 0 else 'worse'} ({gain_words(self.gain)})."


@dataclass(frozen=True)
class Unseen:
    rows: Mask
    basis: str
    """How it is known that the model never saw them."""


def own_split(bundle: Bundle, frame: pl.DataFrame) -> Split | None:
    """The model's split made again, if `frame` is its data. With a separate test set, `test` is empty."""
    card, schema = bundle.card, bundle.schema
    if card.test is None or data_fingerprint(frame) != card.data_fingerprint:
        return None
    rows = conform(frame, schema, required=()).frame
    copies = first_copies(_read_again(frame, schema, card.copies_by)) if card.copies_by else None
    labels = rows[schema[Role.LABEL]].fill_null(-1).to_numpy()
    seconds = rows.select(schema.seconds()).to_series().to_numpy() if card.split == "time" else None
    labelled = np.flatnonzero(labels >= 0)
    split = Splitter(labels, seconds, card.recipe.seed, copies).split(
        labelled, labelled if card.separate_test else None
    )
    for name in ("train", "validation"):
        part = getattr(split, name)
        if card.parts[name] != Part(len(part), int(labels[part].sum())):
            return None
    return Split(split.train, split.validation, labelled[:0]) if card.separate_test else split


def unseen_rows(bundle: Bundle, frame: pl.DataFrame, trained_on: pl.DataFrame | None = None) -> Unseen:
    """The rows of `frame` that the model provably neither trained nor validated on."""
    unseen = np.ones(frame.height, bool)
    if split := own_split(bundle, frame):
        unseen[_learnt(bundle, split)] = False
        which = "all its labelled rows" if bundle.card.refit else "its training and validation rows"
        return Unseen(unseen, f"was trained on this dataset, so {which} are left out")
    if trained_on is not None and (split := own_split(bundle, trained_on)):
        seen = _facts(bundle, trained_on)[_learnt(bundle, split)]
        unseen = ~among(_facts(bundle, frame), seen)
        return Unseen(unseen, f"saw {(~unseen).sum():,} rows of this dataset in another, which are left out")
    seen_until = (bundle.card.refit or bundle.card).seen_until
    if seen_until is None:
        return Unseen(~unseen, "has no time column and its data is not here, so any row may have been seen")
    later = (_facts(bundle, frame)[TIME] > seen_until).fill_null(False).to_numpy()
    return Unseen(later, "was trained on data that is not here, so only rows after its last one count")


def unseen_facts(bundle: Bundle, facts: pl.DataFrame, learnt_from: Callable[[], pl.DataFrame | None]) -> Mask:
    """The same for stored transactions. The model's data is asked for only if their times leave a doubt."""
    seen_until = (bundle.card.refit or bundle.card).seen_until
    later = (facts[TIME] > (np.inf if seen_until is None else seen_until)).fill_null(False).to_numpy()
    if later.all() or (frame := learnt_from()) is None:
        return later
    return later | ~among(facts, _facts(bundle, frame))


def fair_rows(unseen: dict[str, Unseen], labels: NDArray[np.int8], *, fewest: int = 3) -> NDArray[np.intp]:
    """The labelled rows that none of the named models saw. `labels` is -1 for a row that cannot be used."""
    rows = np.flatnonzero(np.logical_and.reduce([labels >= 0, *(model.rows for model in unseen.values())]))
    frauds = int(labels[rows].sum())
    if min(frauds, len(rows) - frauds) < fewest:
        found = f"Only {len(rows):,} unseen rows remain, {frauds:,} of them fraud." if len(rows) else ""
        raise InputError(
            f"{found or 'This dataset has no labelled row that is known to be unseen.'} {bases(unseen)} "
            "Import later labelled transactions, or the data that the model was trained on."
        )
    return rows


def bases(unseen: dict[str, Unseen]) -> str:
    return " ".join(f"{name} {model.basis}." for name, model in unseen.items())


def _learnt(bundle: Bundle, split: Split) -> NDArray[np.int64]:
    return np.concatenate([split.train, split.validation, *([split.test] if bundle.card.refit else [])])


def _facts(bundle: Bundle, frame: pl.DataFrame) -> pl.DataFrame:
    required = [column.name for column in bundle.schema.columns if column.role in CONTENT]
    return facts_of(conform(frame, bundle.schema, required=required).frame, bundle.schema)


def _read_again(frame: pl.DataFrame, schema: Schema, names: tuple[str, ...]) -> pl.DataFrame:
    """These columns as training read them, although the model may have left some out since."""
    columns = tuple(
        replace(column, role=Role.INPUT) if column.name in names and column.role is Role.IGNORED else column
        for column in schema.columns
    )
    return conform(frame, replace(schema, columns=columns), required=()).frame.select(names)
