"""The files that a product's history came from, and taking one back."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime

import polars as pl
import sqlalchemy as sa

from trustguard.errors import InputError, Unavailable
from trustguard.ledger import store
from trustguard.ledger.records import KEY, REVISION, STATE, UPLOAD, VERSION, RecordState
from trustguard.ledger.snapshot import STANDING, Snapshot
from trustguard.ledger.store import HistoryPart
from trustguard.workspace.database import Moment, metadata, now
from trustguard.workspace.folder import Workspace

table = sa.Table(
    "uploads",
    metadata,
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("id", sa.BigInteger, nullable=False, unique=True),
    sa.Column("product", sa.Text, nullable=False),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("actor", sa.Text, nullable=False),
    sa.Column("at", Moment, nullable=False),
    sa.Column("rows", sa.BigInteger, nullable=False),
    sa.Column("counts", sa.JSON, nullable=False),
    sa.Column("model", sa.String(32)),
    sa.Column("digest", sa.BigInteger),
    sa.Column("withdrawn_at", Moment),
    sqlite_autoincrement=True,
)
SCORED, HISTORY, LABELS = "scored", "history", "labels"


@dataclass(frozen=True, kw_only=True)
class Upload:
    number: int = 0
    """What a user knows it by; 0 until it is added."""
    id: int
    """What its records, labels and alerts carry. It is the first of its keys."""
    product: str
    name: str
    kind: str
    """SCORED, HISTORY for rows that were added without scoring, or LABELS."""
    actor: str
    at: datetime = field(default_factory=now)
    rows: int
    counts: dict[str, int]
    model: str | None = None
    """The desk's copy of the model that scored it."""
    digest: int | None = None
    """The same for two uploads of the same transactions."""
    withdrawn_at: datetime | None = None

    @property
    def title(self) -> str:
        return f"Upload {self.number}, {self.name}"


def add(connection: sa.Connection, upload: Upload) -> Upload:
    """A dataset that is added again keeps its number."""
    values = {name: value for name, value in vars(upload).items() if name != "number"}
    same = table.c.id == upload.id
    if not connection.execute(table.update().where(same).values(withdrawn_at=None)).rowcount:
        connection.execute(table.insert().values(values))
    return replace(upload, number=connection.execute(sa.select(table.c.number).where(same)).scalar_one())


def listed(
    connection: sa.Connection, *conditions: sa.ColumnElement[bool], limit: int | None = None
) -> list[Upload]:
    """Newest first."""
    query = table.select().where(*conditions).order_by(table.c.number.desc()).limit(limit)
    return [Upload(**row) for row in connection.execute(query).mappings()]


def get(connection: sa.Connection, number: int) -> Upload:
    found = listed(connection, table.c.number == number) if 0 < number < 2**31 else []
    if not found:
        raise InputError(f"There is no upload {number}. `trustguard uploads list` shows those there are.")
    return found[0]


@dataclass(frozen=True, eq=False)
class Withdrawal:
    """A history without one upload. Its files count once `store.replace_parts` has committed."""

    old: list[HistoryPart]
    new: list[HistoryPart]
    after: Snapshot
    touched: pl.Series
    removed: pl.Series
    """The keys of the transactions that are gone."""
    restored: pl.Series
    """Those of the transactions that it had corrected, whose earlier version stands again."""
    heirs: dict[int, int]
    """For each of its transactions that came again later, the upload that brought it first."""

    @classmethod
    @store.reading_files()
    def of(cls, before: Snapshot, upload: int, remembered: pl.Series) -> "Withdrawal":
        """Transactions whose keys are `remembered` stay behind as withdrawn ones. Hold the product's lock."""
        workspace, product, own = before.workspace, before.product.name, pl.col(UPLOAD) == upload
        entries = [part.records.select(KEY, VERSION, UPLOAD, REVISION, STATE) for part in before.parts]
        held = [entry.filter(own).collect() for entry in entries]
        if not any(part.height for part in held):
            none = remembered.clear()
            return cls([], [], before, none, none, none, {})
        ours = pl.concat(held)
        others = pl.concat(entries).filter(~own, pl.col(KEY).is_in(ours[KEY].implode())).collect()
        later = others.filter(pl.col(REVISION) > ours[REVISION].min()).sort(REVISION)
        repeats = later.filter(pl.col(STATE) == RecordState.REPEAT.value).unique([KEY, VERSION], keep="first")
        versions = others.filter(pl.col(STATE) != RecordState.REPEAT.value)[KEY]

        old = [part for part, found in zip(before.parts, held, strict=True) if found.height]
        new: list[HistoryPart] = []
        for part in old:
            records = part.records.collect()
            heir = records.select(KEY, VERSION).join(repeats, [KEY, VERSION], "left", maintain_order="left")[
                UPLOAD
            ]
            is_row = pl.col(STATE) != RecordState.REPEAT.value
            inherited = own & is_row & pl.lit(heir).is_not_null()
            last_trace = (
                own
                & is_row
                & pl.col(KEY).is_in(remembered.implode())
                & ~pl.col(KEY).is_in(versions.implode())
            )
            kept = records.with_columns(
                pl.when(inherited).then(heir).otherwise(UPLOAD).alias(UPLOAD),
                pl.when(last_trace & ~inherited)
                .then(RecordState.WITHDRAWN.value)
                .otherwise(STATE)
                .cast(pl.Int8)
                .alias(STATE),
            ).filter(~own | pl.lit(records.select(last_trace).to_series()))
            new += store.rewritten(workspace, product, kept, part.schema)

        after = replace(before, parts=[*(part for part in before.parts if part not in old), *new])
        touched = pl.col(KEY).is_in(ours[KEY].implode())
        was, now = (each.versions(touched & STANDING) for each in (before, after))
        removed = was.join(now, KEY, "anti")[KEY]
        restored = now.join(was, [KEY, VERSION], "anti")[KEY]
        return cls(
            old,
            new,
            after,
            ours[KEY],
            removed,
            restored,
            dict(later.unique(KEY, keep="first")[[KEY, UPLOAD]].rows()),
        )


def only_remembered(
    workspace: Workspace, product: str, parts: Sequence[HistoryPart], keys: pl.Series
) -> list[HistoryPart]:
    """What is left of a history that is forgotten: the transactions with these keys, as withdrawn ones."""
    left: list[HistoryPart] = []
    for part in parts if len(keys) else ():
        kept = part.records.filter(
            pl.col(KEY).is_in(keys.implode()), pl.col(STATE) != RecordState.REPEAT.value
        )
        # A lost file is one reason to forget a history.
        with suppress(Unavailable), store.reading_files():
            records = kept.with_columns(pl.lit(RecordState.WITHDRAWN.value, pl.Int8).alias(STATE)).collect()
            left += store.rewritten(workspace, product, records, part.schema)
    return left
