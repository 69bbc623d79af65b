"""Each model's row-level results, kept beside the registry and never in a bundle."""

import zipfile
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import polars as pl
from pydantic import TypeAdapter

from trustguard.files import replacing
from trustguard.models.evaluation.scored_rows import ScoredRows
from trustguard.models.variants import VariantResult
from trustguard.scoring.importance import Importance
from trustguard.scoring.review import Review
from trustguard.workspace.folder import Workspace

_PARTS = ("validation", "test")


@dataclass(frozen=True)
class Summary:
    """What a list of models needs, small enough to read for each."""

    dataset: str
    """The name of the dataset that holds the test rows."""
    own_test: bool
    """Whether they are the rows behind the model's card."""
    simulated: bool
    without_balances: VariantResult | None = None


@dataclass(frozen=True)
class _Details:
    reasons: dict[int, str]
    importance: Importance
    weights_and_days: dict[str, tuple[float, float | None]]


_SUMMARY, _DETAILS = TypeAdapter(Summary), TypeAdapter(_Details)


def path_of(workspace: Workspace, key: str) -> Path:
    return workspace.folder / "reviews" / f"{key}.zip"


def write(path: Path, review: Review, summary: Summary) -> None:
    parts = {name: getattr(review, name) for name in _PARTS}
    scales = {name: (scored.legit_weight, scored.days) for name, scored in parts.items()}
    with replacing(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        archive.writestr("summary.json", _SUMMARY.dump_json(summary))
        details = _DETAILS.dump_json(_Details(review.reasons, review.importance, scales))
        archive.writestr("details.json", details, zipfile.ZIP_DEFLATED)
        for name, scored in parts.items():
            columns = {
                "row": scored.rows,
                "label": scored.labels,
                "probability": scored.probability,
                "amount": scored.amounts,
                "type": review.types if name == "test" else None,
            }
            with archive.open(f"{name}.parquet", "w", force_zip64=True) as member:
                present = {column: cells for column, cells in columns.items() if cells is not None}
                pl.DataFrame(present).write_parquet(member, compression="lz4")


def summary(path: Path) -> Summary | None:
    if not path.exists():
        return None
    with zipfile.ZipFile(path) as archive:
        return _SUMMARY.validate_json(archive.read("summary.json"))


def read(path: Path) -> Review | None:
    return _read(path, path.stat().st_mtime_ns) if path.exists() else None


@lru_cache(maxsize=3)
def _read(path: Path, _modified: int) -> Review:
    with zipfile.ZipFile(path) as archive:
        details = _DETAILS.validate_json(archive.read("details.json"))
        tables = {name: pl.read_parquet(archive.read(f"{name}.parquet")) for name in _PARTS}
    validation, test = (
        ScoredRows(
            table["row"].to_numpy(),
            table["label"].to_numpy(),
            table["probability"].to_numpy(),
            table["amount"].to_numpy() if "amount" in table.columns else None,
            *details.weights_and_days[name],
        )
        for name, table in tables.items()
    )
    types = tables["test"].get_column("type", default=None)
    return Review(validation, test, types, details.reasons, details.importance)
