"""What some rows change in a product's history: each is new, a repeat, or a correction of a stored one."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
import sqlalchemy as sa

from trustguard.data.facts import (
    ACCOUNT,
    AMOUNT,
    CELL,
    COUNTERPARTY,
    ID,
    INCOMING,
    KNOWN,
    LABEL,
    STATUS,
    TIME,
    TYPES,
    identifier_key,
)
from trustguard.data.identity import NOWHERE, Ints, Mask, Matching, reused_ids
from trustguard.data.inference import headers
from trustguard.data.schema import Kind, Role, Schema
from trustguard.data.values import nulls
from trustguard.errors import Unavailable
from trustguard.ledger.records import (
    FIXED,
    KEY,
    NO_UPLOAD,
    REVISION,
    STATE,
    UPLOAD,
    VERSION,
    RecordState,
)
from trustguard.ledger.snapshot import STANDING, Snapshot
from trustguard.workspace.folder import Workspace
from trustguard.workspace.products import Product

_COMPARED_AS_FACTS = (Role.TIME, Role.TIME_OF_DAY, Role.AMOUNT, Role.CREDIT, Role.DIRECTION, Role.STATUS)


class Overtaken(Unavailable):
    """Another writer has stored one of the same transactions meanwhile, so they must be compared again."""


@dataclass(frozen=True, kw_only=True)
class Counts:
    """Each row is one of the first four."""

    added: int = 0
    repeated: int = 0
    corrected: int = 0
    unreadable: int = 0
    relabelled: int = 0
    """Stored transactions whose label these rows gave or changed."""
    reused_ids: int = 0
    """New rows that have the id of another payment by the same account."""


@dataclass(frozen=True, eq=False)
class Changes:
    product: Product
    """As it was when the rows were compared with it."""
    records: pl.DataFrame
    """Each row under its transaction's key, laid over that transaction's earlier versions."""
    matching: Matching
    replaced: pl.DataFrame
    """The stored records that `matching` points to."""
    corrected: Mask
    changed: Mask
    """The rows that must be stored: new, corrected, relabelled, or with a blank filled."""
    counts: Counts

    @classmethod
    def of(
        cls,
        snapshot: Snapshot,
        records: pl.DataFrame,
        stored: pl.DataFrame,
        skipped: Mask,
        *,
        correcting: int | None = None,
    ) -> Self:
        """`stored` holds the facts of at least those records that may match.

        With `correcting`, only that upload's own records are corrected. Others just have blanks filled.
        """
        known = None
        if correcting is not None and stored.height:
            positions = pl.Series(np.arange(stored.height))
            known = records[KEY].replace_strict(stored[KEY], positions, default=NOWHERE).to_numpy()
        matching = Matching.of(records, stored, skipped=skipped, known=known)
        standing = matching.standing
        new = standing & (matching.stored == NOWHERE)
        reused = reused_ids(records.filter(new), stored) if stored.height else 0
        if (matching.previous == NOWHERE).all():
            counts = Counts(added=int(new.sum()), unreadable=int(skipped.sum()), reused_ids=reused)
            return cls(snapshot.product, records, matching, stored.clear(), np.zeros_like(new), new, counts)

        places, matching = matching.narrowed()
        replaced = _with_cells(snapshot, stored[places])
        if correcting is not None:
            records = _yielding(records, matching, replaced, correcting)
        unkeyed = records[KEY].set(pl.Series(matching.previous != NOWHERE), None)
        clocks = [CELL + snapshot.schema[r] for r in (Role.TIME, Role.TIME_OF_DAY) if snapshot.schema.has(r)]
        theirs = replaced.drop(VERSION, UPLOAD, REVISION, STATE)
        records = matching.completed(records.with_columns(unkeyed), theirs, clocks)

        # Only a stored transaction's last version here is compared, so a file sent again changes nothing.
        is_stored = matching.stored != NOWHERE
        before = np.where(is_stored, records.height + matching.stored, matching.previous)
        rows = np.flatnonzero((before != NOWHERE) & (standing | ~is_stored))
        earlier = pl.concat([records, theirs], how="diagonal_relaxed")[before[rows]]
        corrected, relabelled, filled = np.zeros((3, records.height), bool)
        corrected[rows], relabelled[rows], filled[rows] = _differences(
            records[rows], earlier, snapshot.schema
        )
        back = np.zeros_like(new)
        back[is_stored] = (replaced[STATE] == RecordState.WITHDRAWN.value).to_numpy()[
            matching.stored[is_stored]
        ]
        added = new | (back & standing)
        total = {"added": added, "corrected": corrected & ~back, "unreadable": skipped}
        counted = {name: int(rows.sum()) for name, rows in total.items()}
        counts = Counts(
            **counted,
            repeated=records.height - sum(counted.values()),
            relabelled=int((relabelled & is_stored & ~back).sum()),
            reused_ids=reused,
        )
        changed = added | (standing & (corrected | relabelled | filled))
        return cls(snapshot.product, records, matching, replaced, corrected & is_stored, changed, counts)

    @property
    def facts(self) -> pl.DataFrame:
        return self.records[[KEY, *TYPES]]

    @property
    def removed(self) -> pl.DataFrame:
        """The records that these rows take the place of in history."""
        return self.replaced.filter(STANDING) if self.replaced.height else self.replaced

    def to_store(self, upload: int = NO_UPLOAD) -> pl.DataFrame:
        """The records to write. An upload's repeat is only noted, and the API's is stored again."""
        standing, stored = self.matching.standing, self.matching.stored
        whole = standing if upload == NO_UPLOAD else self.changed
        version = np.append(self.replaced[VERSION].to_numpy(), -1)[stored] + whole
        bookkeeping = {
            VERSION: pl.Series(version.astype(np.int32)),
            UPLOAD: pl.Series(np.full(len(whole), upload)),
            REVISION: nulls(pl.Int64(), len(whole)),
            STATE: pl.Series(np.where(whole, RecordState.STANDING, RecordState.REPEAT).astype(np.int8)),
        }
        records = self.records.hstack([cells.alias(name) for name, cells in bookkeeping.items()])
        if whole.all():
            return records
        repeats = records[[KEY, *bookkeeping]].filter(standing & ~whole)
        return pl.concat([repeats, records.filter(whole)], how="diagonal")

    def require_current(self, connection: sa.Connection, workspace: Workspace, schema: Schema) -> None:
        """Inside the transaction that stores them. Raises `Overtaken` if what came in meanwhile matters."""
        was = self.product
        since = Snapshot.of(workspace, was.name, schema, after=was.revision, connection=connection)
        if since.product.revision == was.revision:
            return
        arrived = since.facts(pl.col(REVISION) > was.revision)
        if (
            since.product.rewrites != was.rewrites
            or arrived[KEY].is_in(self.replaced[KEY].implode()).any()
            or (Matching.of(arrived, self.facts).stored != NOWHERE).any()
        ):
            raise Overtaken("The same transactions keep arriving by another way. Try again in a moment.")


def _with_cells(snapshot: Snapshot, facts: pl.DataFrame) -> pl.DataFrame:
    if facts.is_empty():
        return facts
    records = snapshot.records(pl.col(KEY).is_in(facts[KEY].implode()))
    return facts.select(KEY).join(records, KEY, "left", maintain_order="left")


def _yielding(records: pl.DataFrame, matching: Matching, replaced: pl.DataFrame, upload: int) -> pl.DataFrame:
    """Blanks out whatever another upload has already said about a row, its label aside."""
    theirs = replaced[pl.Series(matching.stored).replace(NOWHERE, None)]
    foreign = (theirs[UPLOAD] != upload) & (theirs[STATE] == RecordState.STANDING.value)
    shared = [name for name in records.columns if name in theirs and name not in (KEY, LABEL, KNOWN)]
    return records.with_columns(
        records[n].set((foreign & theirs[n].is_not_null()).fill_null(False), None) for n in shared
    )


def _differences(now: pl.DataFrame, was: pl.DataFrame, schema: Schema) -> tuple[Mask, Mask, Mask]:
    """Which rows correct their earlier version, which change its label, and which fill one of its blanks."""
    used = {CELL + c.name: c for c in schema.columns if c.role is not Role.IGNORED}
    described = {CELL + column.name for column in schema.columns}
    corrected, filled = np.zeros((2, now.height), bool)
    for name in (ACCOUNT, COUNTERPARTY, TIME, AMOUNT, INCOMING, STATUS):
        corrected |= _differ(now[name], was[name])
    for name in (name for name in now.columns if name not in FIXED):
        column = used.get(name)
        if name.removeprefix(CELL) in schema.joined:  # Its side table has changed, and the payment has not.
            filled |= (now[name].is_not_null() & was[name].is_null()).to_numpy()
            continue
        if column and column.role is Role.ENTITY:
            corrected |= _differ(identifier_key(now[name]), identifier_key(was[name]))
            continue
        if column and (column.kind is Kind.TEXT or column.role in _COMPARED_AS_FACTS):
            continue  # Their facts were compared, which know one spelling from another.
        differs = _differ(now[name], was[name])
        # An unused column that differs in most rows describes the export, as its date does, not a payment.
        numbers_rows = headers.ROW_NUMBER.rank(name.removeprefix(CELL)) is not None
        is_new_column = name not in described and not was[name].count()
        if column or (differs.mean() <= 0.5 and not numbers_rows and not is_new_column):
            corrected |= differs
        filled |= differs & was[name].is_null().to_numpy()
    relabelled = _differ(now[LABEL], was[LABEL]) | _differ(now[KNOWN], was[KNOWN])
    return corrected, relabelled, filled | _differ(now[ID], was[ID])


def _differ(now: pl.Series, was: pl.Series) -> Mask:
    """Beyond the letter case, punctuation and last digits that a spreadsheet may change."""
    differs = now.ne_missing(was).to_numpy(writable=True)
    rows: Ints = np.flatnonzero(differs)
    if len(rows) and now.dtype == pl.String:
        ours, theirs = (c[rows].str.to_lowercase().str.replace_all(r"[\W_]+", "") for c in (now, was))
        differs[rows] = ours.ne_missing(theirs).to_numpy()
    elif len(rows) and now.dtype.is_float():
        differs[rows] = ~np.isclose(now[rows].to_numpy(), was[rows].to_numpy(), rtol=1e-13, atol=1e-6)
    return differs
