"""Choosing a model's threshold on its validation rows: by hand, by cost, by alerts a day or by recall."""

import numpy as np
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from trustguard.data.display import money
from trustguard.models.alert_volume import AlertVolume
from trustguard.models.evaluation.scored_rows import ScoredRows
from trustguard.models.thresholds import Tradeoff
from trustguard.services.context import Clearance, Context
from trustguard.services.modelling.registry import Entry, set_threshold
from trustguard.ui.components.actions import Action
from trustguard.ui.components.fields import remembered
from trustguard.ui.components.theme import show_chart
from trustguard.ui.components.widgets import attempt, plain
from trustguard.ui.modelling.leaderboard import select_model
from trustguard.ui.modelling.model_charts import tradeoff_chart
from trustguard.ui.modelling.model_results import review_or_offer

BY_HAND, BY_COST, BY_ALERTS, BY_RECALL = "By hand", "By cost", "Alerts a day", "Recall target"
_FINE = np.array([1e-4, 2e-4, 5e-4, 1e-3, 2e-3, 5e-3])
STEPS = np.concatenate([_FINE, np.arange(1, 100) / 100, 1 - _FINE[::-1]]).round(4)


def show_threshold(context: Context, entry: Entry) -> None:
    if entry.card.volume and not entry.review:
        _choose_by_volume(context, entry, entry.card.volume)
        return
    if review := review_or_offer(context, entry):
        _choose(context, entry, review.validation)
        return
    chosen = _by_hand(entry)
    _offer_saving(context, entry, chosen, BY_HAND)


def _choose_by_volume(context: Context, entry: Entry, volume: AlertVolume) -> None:
    """Without labels, the team's capacity is all there is to go by."""
    current, name = entry.facts.threshold, ("threshold", entry.model.id, "volume")
    if a_day := volume.a_day_at(current):
        label = "Alerts that the team can review a day"
        wanted = remembered(
            st.number_input,
            label,
            name=name,
            default=round(a_day, 1) or 0.1,
            min_value=0.1,
            step=1.0,
            format="%g",
            width=300,
        )
        chosen, basis = current, f"for {wanted:g} alerts a day"
        with attempt():
            chosen = current if wanted == round(a_day, 1) else volume.threshold_for(wanted)
    else:
        chosen, basis = _by_hand(entry), BY_HAND
    _show_choice(entry, chosen)
    st.markdown(f"That gives {volume.words(chosen)}.")
    _offer_saving(context, entry, chosen, basis)


def _show_choice(entry: Entry, chosen: float) -> None:
    st.subheader(f"Alert from {entry.score_kind.exact(chosen)}", anchor=False)
    st.caption(f"It is {entry.score_kind.exact(entry.facts.threshold)} now.")


@st.fragment
def _choose(context: Context, entry: Entry, rows: ScoredRows) -> None:
    current, currency = entry.facts.threshold, entry.facts.currency
    possible = {BY_HAND: True, BY_COST: rows.amounts is not None, BY_ALERTS: rows.days, BY_RECALL: True}
    left, right = st.columns([2, 3], gap="large")
    with left:
        ways = [way for way, offered in possible.items() if offered]
        way = remembered(
            st.segmented_control,
            "Choose",
            ways,
            name=("threshold", entry.origin, "way"),
            default=BY_HAND,
            required=True,
            label_visibility="collapsed",
        )
        chosen, basis = current, BY_HAND
        with attempt():
            chosen, basis = (_by_hand(entry), BY_HAND) if way == BY_HAND else _by_goal(way, entry, rows)
        tradeoff = Tradeoff.at(rows, [*STEPS, current, chosen])
        _show_choice(entry, chosen)
        _offer_saving(context, entry, chosen, basis)
    with right:
        show_chart(tradeoff_chart(tradeoff, chosen, entry.score_kind), key="tradeoff", height=340)
    now, then = (_effects(tradeoff, threshold) for threshold in (current, chosen))
    for place, name in zip(st.columns(len(then)), then, strict=True):
        _show_effect(place, name, then[name], now[name], currency)
    summary = entry.summary
    assert summary
    period = f", which stand for {rows.days:,.1f} days" if rows.days else ""
    scaled = ""
    if rows.legit_weight > 1:
        scaled = f" They are a sample: each legitimate one stands for {rows.legit_weight:.4g}."
    kind = "simulated validation" if summary.simulated else "validation"
    st.caption(
        f"On {len(rows.rows):,} {kind} rows with "
        f"{int(rows.labels.sum()):,} frauds{period}.{scaled} The test rows play no part in this choice."
    )


def _by_hand(entry: Entry) -> float:
    current = entry.facts.threshold
    steps = sorted({entry.score_kind.exact(step): step for step in (*STEPS.tolist(), current)}.values())
    return remembered(
        st.select_slider,
        "Threshold",
        steps,
        name=("threshold", entry.model.id),
        default=current,
        format_func=entry.score_kind.exact,
    )


def _by_goal(way: str, entry: Entry, rows: ScoredRows) -> tuple[float, str]:
    """The goal is remembered by the original model, so it is still set after saving a new version."""
    tradeoff, name = Tradeoff.of(rows), ("threshold", entry.origin, way)
    if way == BY_RECALL:
        target = remembered(
            st.slider,
            "Share of frauds to catch",
            name=name,
            default=90,
            min_value=1,
            max_value=100,
            format="%d%%",
        )
        return tradeoff.for_recall(target / 100), f"to catch {target}% of frauds"
    if way == BY_ALERTS:
        usual = _effects(Tradeoff.at(rows, [entry.facts.threshold]), entry.facts.threshold)[BY_ALERTS]
        max_alerts = remembered(
            st.number_input,
            "Alerts that the team can review a day",
            name=name,
            default=int(usual) + 1,
            min_value=1,
        )
        return tradeoff.for_alerts_a_day(max_alerts), f"for {max_alerts:,} alerts a day"
    assert tradeoff.value_caught is not None
    currency = entry.facts.currency
    price = remembered(
        st.number_input,
        "Price of reviewing one alert" + (f" ({plain(currency)})" if currency else ""),
        min_value=0.0,
        default=float(f"{0.02 * tradeoff.value_caught[-1] / tradeoff.caught[-1]:.1g}"),
        step=1.0,
        help="A missed fraud costs its amount. The starting price is only a guess: 2% of the average fraud.",
        name=name,
    )
    chosen = tradeoff.for_cost(price)
    now, then = (round(Tradeoff.at(rows, [one]).cost(price)[0]) for one in (entry.facts.threshold, chosen))
    st.caption(
        plain(f"Missed fraud plus reviews: {money(then, currency)}, against {money(now, currency)} now.")
    )
    return chosen, f"by cost, at {money(price, currency)} a review"


def _effects(tradeoff: Tradeoff, threshold: float) -> dict[str, float]:
    at = int(np.flatnonzero(tradeoff.thresholds == threshold)[0])
    effects = {
        "Frauds caught": tradeoff.recall[at],
        "Alerts that are fraud": tradeoff.precision[at],
        "False alerts": tradeoff.false_alerts[at],
        BY_ALERTS if tradeoff.days else "Alerts": tradeoff.alerts[at] / (tradeoff.days or 1),
    }
    if tradeoff.value_caught is not None:
        effects["Fraud value missed"] = tradeoff.value_caught[-1] - tradeoff.value_caught[at]
    return {name: float(value) for name, value in effects.items()}


def _show_effect(place: DeltaGenerator, name: str, value: float, now: float, currency: str | None) -> None:
    share = name in ("Frauds caught", "Alerts that are fraud")
    style = ".1%" if share else ",.1f" if name == BY_ALERTS else ",.0f"
    label = f"{name} ({plain(currency)})" if currency and "value" in name else name
    change = f"{value - now:+{style}}" if value != now else None
    place.metric(label, f"{value:{style}}", change, delta_color="off")


def _offer_saving(context: Context, entry: Entry, chosen: float, basis: str) -> None:
    """The button stays enabled, because a goal that is being typed has not moved the threshold yet."""
    Action(context, Clearance.SCIENTIST, on=(entry.model.id, entry.live)).button(
        "Use this threshold",
        lambda: select_model(set_threshold(context, entry.model.id, chosen, basis=basis)),
        "The new version is live." if entry.live else "Kept as a new version.",
        type="primary",
    )
    going_live = ", which goes live at once and can be rolled back" if entry.live else ""
    st.caption(f"It is kept as a new version{going_live}.")
