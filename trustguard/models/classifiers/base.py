"""The contract that every model family keeps."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from io import BytesIO
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from trustguard.balancing.methods import Examples
from trustguard.data.score_kinds import ScoreKind
from trustguard.errors import InputError
from trustguard.features.feature_set import Matrix
from trustguard.progress import Progress

Floats = NDArray[np.float64]
Arrays = dict[str, NDArray[Any]]
Settings = Mapping[str, float]
LOG_ODDS = "log-odds of fraud"
FITTING = "Fitting the model"


@dataclass(frozen=True)
class Hyperparameter:
    label: str
    default: float
    lowest: float
    highest: float
    tried: tuple[float, ...] = ()
    """The values that a search draws from."""


class Classifier(ABC):
    """A fitted model. Its whole state is plain arrays, so that opening a stranger's model runs no code."""

    title: ClassVar[str]
    hyperparameters: ClassVar[dict[str, Hyperparameter]]
    for_wide_tables: ClassVar[Settings] = {}
    """These take the defaults' place where there are many features and many frauds."""
    scale: ClassVar[str] = LOG_ODDS
    score_kind: ClassVar[ScoreKind] = ScoreKind.PROBABILITY

    def __init__(self, state: Arrays) -> None:
        self.state = state

    @classmethod
    @abstractmethod
    def fit(cls, train: Examples, held: Examples, settings: Settings, seed: int, progress: Progress) -> Self:
        """Learn from `train`. `held` is for the loss curve and for stopping early."""

    @abstractmethod
    def output(self, matrix: Matrix) -> Floats:
        """The model's own score of each row, on `scale`."""

    @abstractmethod
    def shap(self, matrix: Matrix, owners: NDArray[np.intp]) -> tuple[float, Floats]:
        """A base value and a SHAP value for each row and feature, which add up to `output`.

        `owners` gives the feature of each matrix column.
        """

    def settings_to_refit(self, settings: Settings, steps: int, growth: float) -> Settings:
        """For `growth` times the rows, none of them held back. This fit reported `steps` steps."""
        return settings

    def log_odds(self, output: Floats) -> Floats:
        return output

    @classmethod
    def settings(cls, chosen: Settings) -> dict[str, float]:
        """The defaults, overlaid with the checked choices."""
        for name, value in chosen.items():
            if name not in cls.hyperparameters:
                raise InputError(
                    f"{cls.title} has no setting '{name}'. It has: {', '.join(cls.hyperparameters)}."
                )
            allowed = cls.hyperparameters[name]
            if not allowed.lowest <= value <= allowed.highest:
                raise InputError(
                    f"Set '{name}' between {allowed.lowest:g} and {allowed.highest:g}, not {value:g}."
                )
        return {
            name: type(spec.default)(chosen.get(name, spec.default))
            for name, spec in cls.hyperparameters.items()
        }

    def to_bytes(self) -> bytes:
        buffer = BytesIO()
        for array in (np.array(list(self.state)), *self.state.values()):
            np.save(buffer, array, allow_pickle=False)
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        buffer = BytesIO(content)
        return cls(
            {str(name): np.load(buffer, allow_pickle=False) for name in np.load(buffer, allow_pickle=False)}
        )


def by_feature(by_column: NDArray[np.floating], owners: NDArray[np.intp]) -> Floats:
    """Add up the SHAP values of the columns that belong to one feature."""
    # Not `@`, whose threads go on spinning and so slow the trees that are being scored beside it.
    return np.einsum("rc,cf->rf", by_column, np.eye(owners.max() + 1)[owners])
