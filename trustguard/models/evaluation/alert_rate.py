"""Noticing that live traffic alerts far more often than the model's test led anyone to expect."""

import numpy as np

from trustguard.models.bundle import Bundle
from trustguard.models.evaluation.metrics import share_interval

MIN_ALERTS = 20
MAX_RATIO = 3


def excess_alerts(bundle: Bundle, alerts: int, scored: int) -> str | None:
    """A warning if `alerts` among `scored` rows is clearly over three times the rate that the card gives."""
    if alerts < MIN_ALERTS:
        return None
    expected, highest = _expected_rate(bundle)
    if share_interval(alerts, scored)[0] <= MAX_RATIO * highest:
        return None
    then = "made" if bundle.card.volume else "tested, so the precision on its card may not hold"
    return (
        f"The model alerts on {alerts / scored:.1%} of these rows, against {expected:.2%} when it was "
        f"{then}. Either these rows hold far more fraud, as in "
        "an attack or a sample, or they are unlike the rows that it learnt from."
    )


def _expected_rate(bundle: Bundle) -> tuple[float, float]:
    """The share of traffic that should alert at the bundle's threshold, and the most that it could be."""
    test, scores = bundle.card.test, bundle.reference.scores
    if volume := bundle.card.volume:
        rate = volume.share_at(bundle.threshold)
        return rate, share_interval(rate * volume.rows, volume.rows)[1]
    assert test
    rate, highest = test.alert_rate, share_interval(test.alert_rate * test.rows, test.rows)[1]
    if bundle.threshold >= bundle.card.threshold:
        return rate, highest
    # The card has no figure for a lower threshold. The bands of validation scores set a ceiling.
    ceiling = sum(scores.shares[int(np.searchsorted(scores.edges, bundle.threshold)) :])
    return max(rate, ceiling), max(highest, ceiling)
