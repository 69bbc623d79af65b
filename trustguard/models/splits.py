"""Dividing labelled rows into those a model learns from, those it is tuned on, and those it is tested on."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from trustguard.balancing.methods import Labels
from trustguard.errors import InputError
from trustguard.features.timeline import Ints

HELD_SHARE = 0.2
MIN_FRAUDS = 20
_MIN_IN_A_PART = 3
_UNLABELLED_PER_EARLY_LABEL = 4


@dataclass(frozen=True)
class Split:
    train: Ints
    validation: Ints
    test: Ints
    moved: bool = False
    """The cuts are at fifths of the frauds, and not of the rows."""

    @property
    def parts(self) -> dict[str, Ints]:
        return {"train": self.train, "validation": self.validation, "test": self.test}


@dataclass(frozen=True)
class Splitter:
    """By time where `seconds` is given, and otherwise at random with the same fraud rate in each part."""

    labels: Labels
    """1, 0, or -1 for an unlabelled row, which belongs to no part."""
    seconds: NDArray[np.float64] | None
    seed: int
    first_copies: Ints | None = None
    """Each row's first copy, whose part it shares. By time that needs no help: copies have one moment."""

    def split(self, rows: Ints, test: Ints | None = None) -> Split:
        """The last fifth is for testing, unless `test` is given; a fifth of the rest is for validation.

        Where that leaves a part short of frauds, the fifths are those of the frauds.
        """
        usual = self._cut(rows, test, by_frauds=False)
        if self._short_part(usual) and self.seconds is not None:
            moved = self._cut(rows, test, by_frauds=True)
            if not self._short_part(moved):
                return moved
        return self._checked(usual)

    def _cut(self, rows: Ints, test: Ints | None, *, by_frauds: bool) -> Split:
        rows, early = self.settled(rows)
        if test is None:
            rows, test = self._blocks(rows, [1 - HELD_SHARE], by_frauds=by_frauds)
        train, validation = self._blocks(rows, [1 - HELD_SHARE], by_frauds=by_frauds)
        return Split(np.union1d(train, early) if len(early) else train, validation, test, by_frauds)

    def settled(self, rows: Ints) -> tuple[Ints, Ints]:
        """The rows of the period whose labels are in, and the few labelled ones after it.

        Those are the alerts that analysts have already decided: worth learning from, but so rich in fraud
        that figures measured on them would be false.
        """
        waiting = np.flatnonzero(self.labels < 0)
        if self.seconds is None or not len(waiting):
            return rows, rows[:0]
        times = np.nan_to_num(self.seconds[np.append(waiting, rows)], nan=-np.inf)
        moment = np.unique(times, return_inverse=True)[1]
        votes = np.repeat([1, -1], [len(waiting), len(rows)])
        lead = np.bincount(moment, votes)[::-1].cumsum()[::-1]
        unlabelled, early = np.split(moment >= lead.argmax(), [len(waiting)])
        if unlabelled.sum() < _UNLABELLED_PER_EARLY_LABEL * early.sum() or early.mean() > 0.5:
            return rows, rows[:0]
        return rows[~early], rows[early]

    def folds(self, rows: Ints, count: int) -> Iterator[Split]:
        """By time, each fold learns only from the blocks before the one that it is tested on."""
        by_time = self.seconds is not None
        size = count + 2 * by_time
        blocks = self._blocks(self.settled(rows)[0], list(np.arange(1, size) / size))
        for held in range(size - count, size):
            others = blocks[:held] if by_time else blocks[:held] + blocks[held + 1 :]
            yield self.split(np.sort(np.concatenate(others)), blocks[held])

    def _blocks(self, rows: Ints, shares: list[float], *, by_frauds: bool = False) -> list[Ints]:
        if not len(rows):
            return [rows] * (len(shares) + 1)
        if self.seconds is not None:
            # Rows of one moment stay together. One with no time counts as early, so it is never tested on.
            position = np.nan_to_num(self.seconds[rows], nan=-np.inf, copy=False)
            frauds = position[self.labels[rows] == 1] if by_frauds else position[:0]
            cuts = np.quantile(frauds if len(frauds) else position, shares, method="higher")
        else:
            position, cuts = self._shuffled(rows), np.array(shares)
        if (position[1:] >= position[:-1]).all():  # Most files are in order of time, and need no copy.
            return np.split(rows, position.searchsorted(cuts))
        edges = [-np.inf, *cuts, np.inf]
        return [rows[(position >= low) & (position < high)] for low, high in pairwise(edges)]

    def _shuffled(self, rows: Ints) -> NDArray[np.float64]:
        """A place from 0 to 1 for each row: evenly spread within each class, and the same for copies."""
        group: Ints | slice = slice(None)
        if self.first_copies is not None:
            _, first, group = np.unique(self.first_copies[rows], return_index=True, return_inverse=True)
            rows = rows[first]
        position, random = np.empty(len(rows)), np.random.default_rng(self.seed)
        for members in (self.labels[rows] == 1, self.labels[rows] == 0):
            position[members] = (random.permutation(members.sum()) + 0.5) / members.sum()
        return position[group]

    def _short_part(self, split: Split) -> tuple[str, int, int] | None:
        """The first part that has too few of a class, with its frauds and its legitimate rows."""
        for name, rows in (("training", split.train), ("validation", split.validation), ("test", split.test)):
            frauds = int(self.labels[rows].sum())
            if min(frauds, len(rows) - frauds) < _MIN_IN_A_PART:
                return name, frauds, len(rows) - frauds
        return None

    def _checked(self, split: Split) -> Split:
        if short := self._short_part(split):
            name, frauds, legitimate = short
            how, remedy = (
                ("by time", " or split at random") if self.seconds is not None else ("at random", "")
            )
            raise InputError(
                f"Split {how}, the {name} part has {frauds:,} frauds and {legitimate:,} "
                f"legitimate rows, and it needs at least {_MIN_IN_A_PART} of each. "
                f"Add more labelled rows{remedy}."
            )
        return split


def check_classes(labels: Labels, column: str) -> None:
    frauds, legitimate = int((labels == 1).sum()), int((labels == 0).sum())
    if not frauds or not legitimate:
        raise InputError(
            f"Column '{column}' has only one class: {frauds:,} frauds and {legitimate:,} legitimate rows. "
            "Training needs both. Add the missing rows, or choose another label column."
        )
    if min(frauds, legitimate) < MIN_FRAUDS:
        kind = "frauds" if frauds < legitimate else "legitimate rows"
        raise InputError(
            f"Column '{column}' marks too few {kind}: {min(frauds, legitimate)}, where training "
            f"needs at least {MIN_FRAUDS}. Add a longer period of labelled transactions."
        )
