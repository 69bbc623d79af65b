"""A model card in plain text and for JSON. Its warnings come first in both."""

from statistics import fmean, stdev
from typing import Any

from trustguard.data.inference.assumptions import assumptions
from trustguard.models.bundle import Bundle
from trustguard.models.card import ModelCard
from trustguard.models.evaluation.metrics import Metrics

_MOMENTS = {
    "before": "before a payment settles",
    "after": "after a payment settles (it reads the new balances)",
}


def card_fields(bundle: Bundle) -> dict[str, Any]:
    card, assumed = bundle.card, tuple(assumptions(bundle.schema))
    return {"warnings": card.warnings, "version": bundle.version, **vars(card), "assumptions": assumed}


def card_text(bundle: Bundle) -> str:
    card = bundle.card
    start = f"a probability of {bundle.threshold:.3g}"
    if card.volume:
        start = f"an anomaly score of {bundle.threshold:.3g}, for {card.volume.words(bundle.threshold)}"
    lines = [
        *(f"{warning}\n" for warning in card.warnings),
        f"{bundle.classifier.title} {bundle.version}, recipe {card.recipe.name}, seed {card.recipe.seed}",
        f"Scores {_MOMENTS[card.moment]}; alerts from {start}.",
        *assumptions(bundle.schema),
        *_test_lines(card),
    ]
    lines += ["", f"History is also kept for: {'; '.join(card.entities)}."] if card.entities else []
    lines += ["", f"Features: {'; '.join(card.features)}."]
    if formulas := card.recipe.features.formulas:
        lines += ["", "Formulas", *(f"  {name} = {text}" for name, text in formulas.items())]
    if card.left_out:
        lines += ["", "Left out", *(f"  {name}: {reason}" for name, reason in card.left_out.items())]
    if card.unlabelled_rows and card.recipe.needs_labels:
        lines += [
            "",
            f"{card.unlabelled_rows:,} rows have no label and were neither learnt from nor tested on.",
        ]
    return "\n".join([*lines, *(f"\n{note}" for note in card.notes)])


def _test_lines(card: ModelCard) -> list[str]:
    if card.test is None or card.baseline is None:
        return []
    stages = [
        f"  {stage.name:<18}{stage.rows:>12,} rows{stage.fraud_rate:>9.2%} fraud" for stage in card.stages
    ]
    lines = [
        "",
        f"Split {'by time' if card.split == 'time' else 'at random'}",
        *(f"  {name:<12}{part.rows:>12,} rows{part.frauds:>9,} frauds" for name, part in card.parts.items()),
        *(["", "Balancing", *stages] if stages else []),
        "",
        f"{'On the test rows':<24}{'AP (95% interval)':<22}{'AUC':>7}{'Precision':>11}{'Recall':>8}{'F1':>7}",
        _figures_line("This model", card.test),
        _figures_line("One rule", card.baseline),
    ]
    if card.by_protocol:
        lines.append(_figures_line(f"Its protocol: {card.recipe.protocol}", card.by_protocol))
    lines.append(f"  The rule: {card.baseline_rule}. The real fraud rate is {card.test.fraud_rate:.3%}.")
    lines += [f"  {refit_words(card)}"] if card.refit else []
    if folds := card.cross_validation:
        lines.append(
            f"  Cross-validated AP over {len(folds.ap)} folds: {fmean(folds.ap):.4f} ± {stdev(folds.ap):.4f}."
        )
    return lines


def fit_notes(card: ModelCard) -> list[str]:
    """What a page says under a model's figures."""
    notes = [refit_words(card)] if card.refit else []
    return [*notes, f"History is also kept for: {'; '.join(card.entities)}."] if card.entities else notes


def refit_words(card: ModelCard) -> str:
    """Says which fit the figures belong to."""
    assert card.refit
    if not card.recipe.needs_labels:
        return "These figures are of a fit that never saw the test rows. The saved model has seen them."
    return (
        f"These figures are of the held-out fit, which learnt from {card.parts['train'].rows:,} rows. "
        f"The saved model was then refitted on all {card.refit.rows:,}, with {card.refit.frauds:,} frauds."
    )


def _figures_line(name: str, figures: Metrics) -> str:
    low, high = figures.ap_interval
    return (
        f"  {name:<22}{f'{figures.ap:.4f} ({low:.3f}-{high:.3f})':<22}"
        f"{figures.auc:>7.4f}{figures.precision:>11.3f}{figures.recall:>8.3f}{figures.f1:>7.3f}"
    )
