"""When two rows are the same transaction. History, labels, alerts and comparisons all go by this module.

An id alone does not decide it. Systems start their ids again each day or each export, and give a reversal or
a fee the id of its payment. The functions here take tables of facts.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from trustguard.data.events import Status
from trustguard.data.facts import (
    ACCOUNT,
    AMOUNT,
    COUNTERPARTY,
    DIGEST,
    ID,
    INCOMING,
    STATUS,
    TIME,
    TYPE,
    quick_hashes,
)

Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]

NOWHERE = -1
MAX_SKEW = 60
"""Seconds by which two systems may stamp one payment differently."""
MAX_ZONE_SHIFT = 15 * 3600
MAX_USES_A_DAY = 20
"""An id on more of a day's rows is a placeholder, such as 0, or counts each account's rows."""
_DAY = 86_400
_NO_DAY = -(2**40)
_ROW, _SIDE, _OTHER = "row", "side", ":other"
_CONTENT = (TIME, ACCOUNT, COUNTERPARTY, AMOUNT)
_TIMELESS_CONTENT = (ACCOUNT, COUNTERPARTY, AMOUNT, DIGEST)


@dataclass(frozen=True)
class Matching:
    """Which rows of a table are versions of one another, or of a stored row."""

    previous: Ints
    """For each row, the version before it among the table's rows and then the stored ones, or NOWHERE."""
    stored: Ints
    """For each row, the position of its transaction among the stored rows, or NOWHERE."""
    last: Ints
    """For each row, the table's last version of its transaction, which stands for them all.
    NOWHERE for a row that was skipped."""

    @classmethod
    def of(
        cls,
        rows: pl.DataFrame,
        stored: pl.DataFrame | None = None,
        *,
        skipped: Mask | None = None,
        known: Ints | None = None,
    ) -> Self:
        """A `skipped` row matches nothing. `known` gives stored positions that need no finding."""
        free = np.ones(rows.height, bool) if skipped is None else ~skipped
        previous = _earlier_versions(rows, free)
        later = np.flatnonzero(previous != NOWHERE)
        found = np.full(rows.height, NOWHERE) if known is None else known.copy()
        if stored is not None and stored.height:
            _Search(rows, stored, free & (previous == NOWHERE), found).run()
        last = np.arange(rows.height)
        for row in later:
            found[row] = max(found[row], found[previous[row]])
        for row in later[::-1]:
            last[previous[row]] = last[row]
        first_and_stored = (previous == NOWHERE) & (found != NOWHERE)
        previous[first_and_stored] = rows.height + found[first_and_stored]
        last[~free] = NOWHERE
        return cls(previous, found, last)

    @property
    def standing(self) -> Mask:
        return self.last == np.arange(len(self.last))

    def unmatched(self, stored_rows: int) -> Mask:
        """Which stored rows are none of the table's."""
        others = np.ones(stored_rows, bool)
        others[self.stored[self.stored != NOWHERE]] = False
        return others

    def narrowed(self) -> tuple[Ints, Self]:
        """The positions of the stored rows that were matched, and the same matching against those alone."""
        rows, places = len(self.last), np.unique(self.stored[self.stored != NOWHERE])
        stored = np.where(self.stored == NOWHERE, NOWHERE, places.searchsorted(self.stored))
        return places, replace(
            self, stored=stored, previous=np.where(self.previous >= rows, rows + stored, self.previous)
        )

    def completed(
        self, rows: pl.DataFrame, stored: pl.DataFrame | None, clocks: Sequence[str] = ()
    ) -> pl.DataFrame:
        """Each row laid over its earlier versions. A blank erases nothing, and a skewed time moves nothing.

        `clocks` are further columns that hold the time.
        """
        later = np.flatnonzero(self.previous != NOWHERE)
        if not len(later):
            return rows
        table = rows if stored is None else pl.concat([rows, stored], how="diagonal_relaxed")
        place = np.arange(table.height)
        place[later] = table.height + np.arange(len(later))
        given = done = table[later]
        for _ in range(np.bincount(self.last[later]).max()):
            done = _laid_over(given, table.vstack(done)[place[self.previous[later]]], [TIME, *clocks])
        return table.vstack(done)[place[: rows.height]]


def may_match(rows: pl.DataFrame) -> pl.Expr:
    """False for the stored rows that cannot be any of these, which for a new period are nearly all."""
    near = pl.col(TIME).is_null()
    if rows[TIME].count():
        first, last = (float(end) for end in rows.select(a=pl.min(TIME), b=pl.max(TIME)).row(0))
        near |= pl.col(TIME).is_between(first - _DAY, last + _DAY)
    if rows[TIME].has_nulls():
        near |= pl.col(ID).is_in(rows.filter(pl.col(TIME).is_null())[ID].drop_nulls().implode())
    return near


def among(rows: pl.DataFrame, others: pl.DataFrame) -> Mask:
    """Which rows are one of the others, or could pass for one of them under another id."""
    ours, theirs = (_comparable(table)[[*_CONTENT, DIGEST]].hash_rows() for table in (rows, others))
    return ours.is_in(theirs.implode()).to_numpy() | (Matching.of(rows, others).stored != NOWHERE)


def traces_left(stored: pl.DataFrame) -> Ints:
    """A number for each stored row. A row with an id and a time can match it only if it seeks that number."""
    by_id = _hashes(stored[ID]) + _periods(stored, _DAY)
    if not stored[ID].has_nulls():
        return by_id
    return np.where(
        stored[ID].is_null().to_numpy(), _content_hash(stored) + _periods(stored, MAX_SKEW), by_id
    )


def traces_sought(rows: pl.DataFrame) -> Ints:
    by_id = _hashes(rows[ID]) + _periods(rows, _DAY)
    timed = np.append(by_id, _content_hash(rows) + _periods(rows, MAX_SKEW))
    return np.concatenate([timed - 1, timed, timed + 1, by_id - _periods(rows, _DAY) + _NO_DAY])


def sides(facts: pl.DataFrame) -> pl.Series:
    """0 for a payment, 1 for a credit and 2 for a reversal. Under one id, these are different events."""
    status, amount = facts[STATUS].to_numpy(), facts[AMOUNT].to_numpy()
    return pl.Series(_SIDE, np.where(status == Status.REVERSED, 2, facts[INCOMING].to_numpy() | (amount < 0)))


def reused_ids(rows: pl.DataFrame, stored: pl.DataFrame) -> int:
    """How many of these new rows have the id and account of another payment. Reversals are expected to."""
    if not (rows[ID].count() and stored[ID].count()):
        return 0
    ours, theirs = (table.select(ID, ACCOUNT, sides(table)).drop_nulls(ID) for table in (rows, stored))
    return ours.join(theirs, ours.columns, "semi", nulls_equal=True).height


def named_by(references: pl.DataFrame, stored: pl.DataFrame, given: Sequence[str]) -> Ints:
    """The stored position that each row of a list, such as of chargebacks, means by its `given` facts.

    NOWHERE if it fits no transaction, or several that differ. Identical payments are taken in turn.
    """
    ours, theirs = (_comparable(table).with_row_index(_ROW) for table in (references, stored))
    on = [name for name in ((ID, ACCOUNT) if ID in given else _CONTENT) if name in given]
    ours = ours.with_columns(turn=pl.int_range(pl.len()).over(ID, *_CONTENT))
    asked = ours.filter(turn=0).drop("turn")
    theirs = theirs.join(asked, on, "semi", nulls_equal=ID not in on, maintain_order="left")
    pairs = asked.join(theirs, on, suffix=_OTHER, nulls_equal=True, coalesce=False)
    # Of a payment and its own decline, reversal or refund, the list means the payment.
    standing = _other(_SIDE) * 4 + _other(STATUS)
    for shared in (_other(AMOUNT).abs(), _other(COUNTERPARTY)):
        pairs = pairs.filter(standing == standing.min().over(_ROW, _other(ACCOUNT), shared))
    # Where an id is on several transactions, the amount or the time must say which.
    gap, only_one = _gap(), pl.struct(map(_other, _CONTENT)).n_unique().over(_ROW) == 1
    same_time, same_amount = pl.col(TIME).is_not_null() & (gap <= MAX_SKEW), pl.col(AMOUNT) == _other(AMOUNT)
    contradicted = _differs(AMOUNT) & (gap > MAX_SKEW)
    pairs = pairs.filter(gap <= _DAY, same_time | same_amount | (only_one & ~contradicted))
    distance = pl.struct(amount=_differs(AMOUNT), time=gap // (MAX_SKEW + 1), side=standing)
    best = pairs.filter(distance.rank("dense").over(_ROW) == 1)
    best = best.filter(only_one).sort(_ROW + _OTHER).with_columns(turn=pl.int_range(pl.len()).over(_ROW))
    # A transaction that has an id may be listed twice.
    turns = ours.with_columns(turn=pl.when(pl.col(ID).is_null()).then("turn").otherwise(0))
    found = turns.join(best, [ID, *_CONTENT, "turn"], "left", nulls_equal=True, maintain_order="left")
    return found[_ROW + _OTHER].cast(pl.Int64).fill_null(NOWHERE).to_numpy()


class _Search:
    """Pairs rows with stored rows, the surest first. Each stored row is paired once."""

    def __init__(self, rows: pl.DataFrame, stored: pl.DataFrame, free: Mask, found: Ints) -> None:
        self._places = stored.select(may_match(rows).arg_true()).to_series().to_numpy()
        self._ours, self._theirs = _comparable(rows), _comparable(stored[self._places])
        self._found, self._free = found, free & (found == NOWHERE)
        self._open = ~np.isin(self._places, found[found != NOWHERE])

    def run(self) -> None:
        if not self._open.any():
            return
        has_id, no_id = pl.col(ID).is_not_null(), pl.col(ID).is_null()
        content = [*_CONTENT, _SIDE, STATUS, DIGEST]
        self._pair([ID, *content], has_id, has_id)
        self._link(has_id, has_id)
        # Two different ids are never one payment, so without an id on both sides the content decides.
        self._pair(content, ours=has_id, theirs=no_id)
        self._pair(content, ours=no_id)
        # Only one side has an id where a call meets an export, whose clock may differ a little.
        self._link(has_id, no_id, by_content=True)
        self._link(no_id, has_id, by_content=True)
        self._pair_corrections()

    def _pair_corrections(self) -> None:
        """A row that differs in one fact fills a blank, or replaces a row that a re-upload lacks."""
        has_id, no_id = pl.col(ID).is_not_null(), pl.col(ID).is_null()
        times = self._ours[TIME]
        covered = pl.col(TIME).is_between(times.min(), times.max()) if times.count() else pl.lit(False)
        inside = _mask(self._theirs, covered)
        repeats = int((inside & ~self._open).sum())
        resent = repeats >= 2 and 2 * repeats > inside.sum()
        lacking = covered if resent else pl.lit(False)
        for fact in _CONTENT[::-1]:
            rest, blank = [*(f for f in _CONTENT if f != fact), _SIDE, TYPE, DIGEST], pl.col(fact).is_null()
            if fact == AMOUNT:
                # A row with neither a debit nor a credit does not say which way the money went.
                undirected = [STATUS if name == _SIDE else name for name in rest]
                self._pair([ID, *undirected], has_id, blank)
                self._pair([ID, *undirected], has_id & blank)
                self._pair(undirected, no_id & ~blank, blank)
            self._pair([ID, *rest], has_id, blank | lacking)
            self._pair([ID, *rest], has_id & blank)
            if fact != TIME:
                self._pair(rest, no_id & ~blank, blank | lacking)
            elif resent:
                self._pair(rest, no_id & ~blank, blank)
                self._pair(rest, no_id & blank, lacking)
        if resent:
            self._pair([*_CONTENT, _SIDE], no_id, lacking)

    def _link(self, ours: pl.Expr, theirs: pl.Expr, *, by_content: bool = False) -> None:
        """Pairs rows of one id that differ a little, or rows of one content whose times do."""
        name = pl.struct(*_TIMELESS_CONTENT).hash() if by_content else pl.col(ID)
        while True:
            left, right = self._free & _mask(self._ours, ours), self._open & _mask(self._theirs, theirs)
            if not (left.any() and right.any()):
                return
            sides = ((self._ours, left), (self._theirs, right))
            tables = (
                table.with_row_index(_ROW).filter(free).with_columns(name.alias(ID)) for table, free in sides
            )
            if not self._take(*_linked(*tables, only=_gap() <= MAX_SKEW if by_content else None)):
                return

    def _pair(self, facts: list[str], ours: pl.Expr, theirs: pl.Expr | None = None) -> None:
        """The nth row with these facts takes the nth such stored row, so one more like it is new."""
        if not (self._free.any() and self._open.any()):
            return
        right = np.flatnonzero(self._open if theirs is None else self._open & _mask(self._theirs, theirs))
        left = np.flatnonzero(self._free & _mask(self._ours, ours)) if len(right) else right
        if not len(left):
            return
        wanted = self._ours[facts][left].hash_rows().to_numpy()
        held = self._theirs[facts][right].hash_rows().to_numpy()
        left_order, right_order = np.argsort(wanted, kind="stable"), np.argsort(held, kind="stable")
        wanted, held = wanted[left_order], held[right_order]
        place = held.searchsorted(wanted) + np.arange(len(wanted)) - wanted.searchsorted(wanted)
        paired = place < held.searchsorted(wanted, "right")
        self._take(left[left_order[paired]], right[right_order[place[paired]]])

    def _take(self, left: Ints, right: Ints) -> bool:
        """Of the pairs that share a row, the first counts."""
        for side in (0, 1):
            first = np.sort(np.unique((left, right)[side], return_index=True)[1])
            left, right = left[first], right[first]
        self._found[left], self._free[left], self._open[right] = self._places[right], False, False
        return len(left) > 0


def _earlier_versions(rows: pl.DataFrame, free: Mask) -> Ints:
    """Within one table only an id makes two rows one: identical rows without it are two payments."""
    previous = np.full(rows.height, NOWHERE)
    ids = rows[ID]
    if ids.count() < 2 or ids.hash().n_unique() == ids.count() + ids.has_nulls():
        return previous
    shared = np.flatnonzero((ids.is_duplicated() & ids.is_not_null()).to_numpy() & free)
    table = _comparable(rows[shared]).with_columns(pl.Series(_ROW, shared))
    later, earlier = _linked(table, table, only=pl.col(_ROW) > _other(_ROW))
    # Each row follows the newest version so far of the transaction that it is closest to.
    first_of: dict[int, int] = {}
    newest: dict[int, int] = {}
    for row, closest in sorted(dict(zip(later[::-1].tolist(), earlier[::-1].tolist(), strict=True)).items()):
        first = first_of[row] = first_of.get(int(closest), int(closest))
        previous[row], newest[first] = newest.get(first, first), row
    return previous


def _linked(ours: pl.DataFrame, theirs: pl.DataFrame, *, only: pl.Expr | None = None) -> tuple[Ints, Ints]:
    """The pairs of rows that one id makes the same transaction, the closest first."""
    day = (pl.col(TIME) // _DAY).fill_null(_NO_DAY).alias("day")
    ours, theirs = (
        table.join(other, ID, "semi").with_columns(day).filter(pl.len().over(ID, "day") <= MAX_USES_A_DAY)
        for table, other in ((ours, theirs), (theirs, ours))
    )
    around = pl.concat(theirs.with_columns(pl.col("day") + shift) for shift in (-1, 0, 1))
    gap = _gap()
    described_otherwise = _differs(COUNTERPARTY) | _differs(TYPE) | _differs(DIGEST)
    same_amount = (pl.col(AMOUNT) == _other(AMOUNT)).fill_null(False)
    # A fee has its payment's id and time, but another amount and another payee or type.
    corrected = (gap <= MAX_SKEW) & (same_amount | ~described_otherwise | _fills(AMOUNT))
    # One side may be in another zone, or have only the date.
    near = (gap < MAX_ZONE_SHIFT) | (pl.col(TIME) // _DAY == _other(TIME) // _DAY)
    restamped = near & same_amount & ~described_otherwise
    # A decline and its successful retry are two events.
    one_attempt = (gap == 0) | ~_differs(STATUS)
    pairs = ours.join(around, [ID, _SIDE, "day"], suffix=_OTHER)
    pairs = pairs.filter(
        ~_differs(ACCOUNT), one_attempt, corrected | restamped, True if only is None else only
    )
    pairs = pairs.sort(
        pl.sum_horizontal(map(_differs, (AMOUNT, COUNTERPARTY, TYPE))), gap, _ROW, _other(_ROW)
    )
    return pairs[_ROW].cast(pl.Int64).to_numpy(), pairs[_ROW + _OTHER].cast(pl.Int64).to_numpy()


def _comparable(facts: pl.DataFrame) -> pl.DataFrame:
    kind = pl.col(TYPE).cast(pl.String).str.to_uppercase()
    return facts.select(ID, ACCOUNT, COUNTERPARTY, TIME, STATUS, DIGEST, kind, _cents(), sides(facts))


def _cents() -> pl.Expr:
    return (pl.col(AMOUNT) * 100).round() + 0


def _other(name: str) -> pl.Expr:
    return pl.col(name + _OTHER)


def _gap() -> pl.Expr:
    return (pl.col(TIME) - _other(TIME)).abs().fill_null(0)


def _differs(name: str) -> pl.Expr:
    """A blank differs from nothing."""
    return (pl.col(name) != _other(name)).fill_null(False)


def _fills(name: str) -> pl.Expr:
    return pl.col(name).is_null() != _other(name).is_null()


def _mask(table: pl.DataFrame, condition: pl.Expr) -> Mask:
    found = table.select(condition.fill_null(False)).to_series().to_numpy()
    return np.broadcast_to(found, table.height)


def _laid_over(later: pl.DataFrame, earlier: pl.DataFrame, clocks: list[str]) -> pl.DataFrame:
    skewed = ((later[TIME] - earlier[TIME]).abs() <= MAX_SKEW).fill_null(False)

    def cells(own: pl.Series) -> pl.Series:
        if own.name == INCOMING:
            # A row without an amount is taken for a payment, which must not undo a known credit.
            return own.fill_null(earlier[INCOMING]) | (earlier[INCOMING] & later[AMOUNT].is_null())
        kept = own.is_null() | skewed if own.name in clocks else own.is_null()
        return earlier[own.name].zip_with(kept, own) if own.name in clocks or own.has_nulls() else own

    return pl.DataFrame([cells(own) for own in later])


def _periods(facts: pl.DataFrame, seconds: int) -> Ints:
    periods = facts[TIME].to_numpy() // seconds
    return np.where(np.isnan(periods), _NO_DAY, periods).astype(np.int64)


def _hashes(cells: pl.Series) -> Ints:
    return (quick_hashes(cells) >> np.uint64(3)).astype(np.int64)


def _content_hash(facts: pl.DataFrame) -> Ints:
    """Coarser than the content itself, which costs only a needless look at the files."""
    cents = np.nan_to_num(np.rint(facts[AMOUNT].to_numpy() * 100)).clip(-1e15, 1e15).astype(np.int64)
    return _hashes(facts[DIGEST if facts[DIGEST].count() else ACCOUNT]) + cents * 0x9E3779B1 % 2**60
