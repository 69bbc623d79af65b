"""The model card: what a model learnt from, how, and how well it did on rows that it never saw."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from trustguard.balancing.methods import Stage
from trustguard.models.alert_volume import AlertVolume
from trustguard.models.evaluation.metrics import Metrics
from trustguard.models.recipes import Recipe
from trustguard.models.sampling.detection import Sample


@dataclass(frozen=True)
class Part:
    rows: int
    frauds: int


@dataclass(frozen=True)
class Refit:
    """What the saved model learnt from, where that is more than the held-out fit did."""

    rows: int
    frauds: int
    seen_until: float | None


@dataclass(frozen=True)
class CrossValidation:
    ap: tuple[float, ...]
    f1: tuple[float, ...]


@dataclass(frozen=True, kw_only=True)
class ModelCard:
    recipe: Recipe
    """With the hyperparameters that were used, so that training with it again gives the same model."""
    trained_at: datetime
    seconds: float
    data_fingerprint: str
    simulated: bool
    legit_weight: float
    moment: Literal["before", "after"]
    split: Literal["time", "random"]
    separate_test: bool
    parts: dict[str, Part]
    unlabelled_rows: int
    seen_until: float | None
    """The time, in the schema's seconds, of the latest row that it was trained or validated on."""
    features: tuple[str, ...]
    left_out: dict[str, str]
    stages: tuple[Stage, ...]
    threshold: float
    """The threshold behind the figures below."""
    validation_ap: float | None = None
    test: Metrics | None = None
    """None, like the other figures, for an anomaly model that had too few labels to be measured by."""
    baseline_rule: str = ""
    baseline: Metrics | None = None
    by_protocol: Metrics | None = None
    """A published recipe's figures, measured the way that its authors did."""
    cross_validation: CrossValidation | None = None
    search_trials: int = 0
    notes: tuple[str, ...] = ()
    sample: Sample | None = None
    """The evidence that the data is a sample, where nobody had said so."""
    test_sample: Sample | None = None
    """The same for the test rows, where they differ from the rest."""
    copies_by: tuple[str, ...] = ()
    """The columns that showed some rows to be copies, which a random split then kept together."""
    refit: Refit | None = None
    """If it is set, the parts, stages and figures above are those of the held-out fit."""
    entities: tuple[str, ...] = ()
    """What it keeps history for, besides the account and the counterparty."""
    volume: AlertVolume | None = None
    """An anomaly model's alerts at each threshold."""

    @property
    def warnings(self) -> tuple[str, ...]:
        """What a reader must know before any figure, and before the model is put live."""
        test_options = (
            ("--test-weight", "--test-weight 1") if self.separate_test else ("--legit-weight", "--complete")
        )
        found = (
            self.weakness,
            self.sample and _sample_warning("The data", self.sample, "--legit-weight", "--complete"),
            self.test_sample and _sample_warning("The test data", self.test_sample, *test_options),
        )
        return tuple(warning for warning in found if warning)

    @property
    def weakness(self) -> str | None:
        """Says so if the test rows do not show the model to be better than chance and than the one rule."""
        test, rule = self.test, self.baseline
        if test is None or rule is None:
            return None
        low, high = test.ap_interval
        ap = f"its AP is {test.ap:.3f} ({low:.3f} to {high:.3f})"
        # A model that finds one rare kind of fraud has a poor AUC and is still of use.
        if low <= test.fraud_rate or (test.auc_interval[0] <= 0.5 and low <= 2 * test.fraud_rate):
            return (
                f"This model is no better than chance. On the test rows {ap} where guessing gives "
                f"{test.fraud_rate:.3f}, and its AUC is {test.auc:.3f}. "
                f"It alerts on {test.alert_rate:.1%} of rows."
            )
        if not self.recipe.needs_labels:
            return None  # The one rule has learnt from the labels, so it is no fair rival.
        f1 = f"F1 is {test.f1:.3f} against {rule.f1:.3f}"
        if low <= rule.ap:
            return (
                f"This model is no better than one rule ({self.baseline_rule}), as far as its "
                f"{test.frauds:,} test frauds can show: {ap} against the rule's {rule.ap:.3f}, and {f1}."
            )
        # Any score has a higher AP than a rule that only says yes or no, so the alerts are compared too.
        if test.f1 <= rule.f1:
            return (
                f"At this threshold, the alerts are no better than one rule ({self.baseline_rule}): on "
                f"{test.frauds:,} test frauds {f1}. The model ranks rows better: {ap} against {rule.ap:.3f}."
            )
        return None


def _sample_warning(subject: str, sample: Sample, weight_option: str, whole_option: str) -> str:
    effect = (
        f"The figures count each labelled legitimate row {sample.weight:g} times, which is an estimate."
        if sample.weight
        else "If so, precision and AP are too high here, and are not those of real traffic."
    )
    only_labels_missing = sample.weight and not sample.partial_history
    remedy = (
        "Label the other rows" if only_labels_missing else f"Give the true sampling weight ({weight_option})"
    )
    return (
        f"{subject} {'looks like' if sample.certain else 'may be'} a sample, because {sample.evidence}. "
        f"{effect} {remedy}, or say that the data is whole ({whole_option})."
    )
