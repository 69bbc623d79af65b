"""A trained model with all that scoring needs, and its file: a zip of JSON and plain arrays."""

import hashlib
import json
import zipfile
import zlib
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from trustguard.data.corrections import with_conventions
from trustguard.data.limits import check_unpacked
from trustguard.data.schema import Column, Schema
from trustguard.data.score_kinds import ScoreKind
from trustguard.errors import InputError
from trustguard.features.feature_set import FeatureSet
from trustguard.files import replacing
from trustguard.models.calibration import Calibration
from trustguard.models.card import ModelCard
from trustguard.models.classifiers.families import FAMILIES
from trustguard.models.predictor import Predictor
from trustguard.models.reference import Reference

FORMAT = 2
SUFFIX = ".tgm"
MAX_BYTES = 1_000_000_000
_MANIFEST, _MODEL, _HELD_OUT_MODEL = "manifest.json", "model.npy", "held-out.npy"
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    LookupError,
    ValueError,
    TypeError,
    EOFError,
    RuntimeError,
    OSError,
)


@dataclass(frozen=True, repr=False)
class Bundle(Predictor):
    threshold: float
    reference: Reference
    card: ModelCard
    held_out: Predictor | None = None
    """The fit that the card's figures belong to, where the model was then fitted again on all the rows."""

    def __repr__(self) -> str:
        tested = f"test AP {self.card.test.ap:.3f}" if self.card.test else "not measured"
        return f"<Bundle {self.version}: {self.classifier.title}, {tested}>"

    @property
    def score_kind(self) -> ScoreKind:
        return self.classifier.score_kind

    @property
    def schema(self) -> Schema:
        return self.features.schema

    @property
    def inputs(self) -> tuple[Column, ...]:
        return self.features.inputs

    @property
    def uses_history(self) -> bool:
        return self.features.history is not None

    @property
    def categories(self) -> dict[str, tuple[str, ...]]:
        return self.features.categories

    @property
    def typical(self) -> dict[str, float | str | None]:
        return self.reference.typical

    @cached_property
    def version(self) -> str:
        """Names what the model computes: the same data and seed give the same version."""
        fitted = TypeAdapter(FeatureSet).dump_python(self.features, mode="json", exclude={"schema"})
        for rule in ("whole_days", "entities", "places") if self.features.history else ():
            if not fitted["history"][rule]:
                del fitted["history"][rule]  # Stored alerts name versions from before these rules.
        if not fitted["formulas"]:
            del fitted["formulas"]
        line = [round(self.calibration.slope, 6), round(self.calibration.intercept, 6)]
        return hashlib.sha256(self.classifier.to_bytes() + json.dumps([fitted, line]).encode()).hexdigest()[
            :12
        ]

    @cached_property
    def as_measured(self) -> "Bundle":
        """The model as it was tested, which has never seen its test rows."""
        if self.held_out is None:
            return self
        fit = vars(replace(self.held_out, features=replace(self.held_out.features, schema=self.schema)))
        return replace(self, **fit, card=replace(self.card, refit=None), held_out=None)

    def with_threshold(self, threshold: float) -> "Bundle":
        if not 0 < threshold <= 1:
            raise InputError(
                f"A threshold is the {self.score_kind.noun} to alert from: above 0 and at most 1."
            )
        return replace(self, threshold=threshold)

    def reading(self, **conventions: Any) -> "Bundle":
        """The same model and version, told how tables are written: `day_first`, `time_zone` and the like."""
        schema = with_conventions(self.schema, **conventions)
        return (
            self if schema == self.schema else replace(self, features=replace(self.features, schema=schema))
        )

    def to_bytes(self) -> bytes:
        first = _HeldOut(self.held_out.features, self.held_out.calibration) if self.held_out else None
        manifest = _Manifest(
            FORMAT, self.features, self.calibration, self.threshold, self.reference, self.card, first
        )
        members = {_MANIFEST: _ADAPTER.dump_json(manifest, indent=1), _MODEL: self.classifier.to_bytes()}
        if self.held_out:
            members[_HELD_OUT_MODEL] = self.held_out.classifier.to_bytes()
        buffer = BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            for name, content in members.items():
                archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
        return buffer.getvalue()

    def save(self, path: str | Path) -> None:
        with replacing(Path(path)) as scratch:
            scratch.write_bytes(self.to_bytes())


@dataclass(frozen=True)
class _HeldOut:
    features: FeatureSet
    calibration: Calibration


@dataclass(frozen=True)
class _Manifest:
    format: int
    features: FeatureSet
    calibration: Calibration
    threshold: float
    reference: Reference
    card: ModelCard
    held_out: _HeldOut | None = None


_ADAPTER = TypeAdapter(_Manifest)


def load_bundle(source: str | Path | bytes) -> Bundle:
    name = "The model file" if isinstance(source, bytes) else f"'{Path(source).name}'"
    if not isinstance(source, bytes) and not Path(source).is_file():
        raise InputError(f"There is no model bundle at '{source}'. Check the path, or train a model first.")
    try:
        with zipfile.ZipFile(BytesIO(source) if isinstance(source, bytes) else source) as archive:
            return _opened(archive, name)
    except InputError:
        raise
    except _DAMAGE as error:
        raise InputError(
            f"{name} is damaged or is not a TrustGuard model bundle. Export it again, or train a new model."
        ) from error


def cached_bundle(source: Path | bytes) -> Bundle:
    """As `load_bundle`, once for each process. A file is read again when it has changed."""
    return _cached(
        source, source.stat().st_mtime_ns if isinstance(source, Path) and source.exists() else None
    )


@lru_cache(maxsize=16)
def _cached(source: Path | bytes, _modified: int | None) -> Bundle:
    return load_bundle(source)


def _opened(archive: zipfile.ZipFile, name: str) -> Bundle:
    unpacked = sum(member.file_size for member in archive.infolist())
    check_unpacked(unpacked)
    if unpacked > MAX_BYTES:
        raise InputError(
            f"{name} unpacks to more than {MAX_BYTES // 10**6:,} MB, the limit for a model bundle."
        )
    text = archive.read(_MANIFEST)
    if json.loads(text)["format"] > FORMAT:
        raise InputError(f"{name} was made by a newer TrustGuard. Upgrade to open it.")
    manifest = _ADAPTER.validate_json(text)
    family = FAMILIES[manifest.card.recipe.model]
    classifier = family.from_bytes(archive.read(_MODEL))
    bundle = Bundle(manifest.features, classifier, manifest.calibration, 1, manifest.reference, manifest.card)
    if first := manifest.held_out:
        held_out = Predictor(
            first.features, family.from_bytes(archive.read(_HELD_OUT_MODEL)), first.calibration
        )
        bundle = replace(bundle, held_out=held_out)
    # A model that does not fit its features should fail here, not on someone's first transaction.
    for fit in filter(None, (bundle, bundle.held_out)):
        fit.probability(np.zeros((1, len(fit.features.owners)), np.float32))
    return bundle.with_threshold(manifest.threshold)
