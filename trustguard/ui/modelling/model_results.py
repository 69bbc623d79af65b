"""One model in depth: its curves, the features it leans on, its mistakes, and its ablation."""

from functools import partial
from typing import Any

import polars as pl
import streamlit as st

from trustguard.data.display import BLANK, money, readable
from trustguard.data.schema import Role
from trustguard.data.score_kinds import ScoreKind
from trustguard.desk.results import categories_of
from trustguard.models.ablation import verdict
from trustguard.models.evaluation.curves import by_type, calibration_bands, curve
from trustguard.scoring.review import WORST, Review
from trustguard.services.context import Clearance, Context
from trustguard.services.modelling.evaluation import (
    EXPERIMENT,
    evaluation_job,
    held_out_outcomes,
    held_out_schema,
    latest_ablation,
    latest_job,
    start_ablation,
    start_evaluation,
    training_data,
)
from trustguard.services.modelling.registry import Entry
from trustguard.services.scoring.scorers import Scorer
from trustguard.ui.components.actions import Action
from trustguard.ui.components.address import choose_subject
from trustguard.ui.components.jobs import show_job
from trustguard.ui.components.measures import show_figures, show_volume
from trustguard.ui.components.results import choose_results
from trustguard.ui.components.theme import show_chart
from trustguard.ui.components.widgets import attempt, plain
from trustguard.ui.desk.trends import show_live_results
from trustguard.ui.modelling import model_charts as charts
from trustguard.ui.modelling.leaderboard import (
    SHARE,
    offer_run_on_dataset,
    outcome_row,
    rows_words,
    show_notes,
    show_table,
)

FEATURES_SHOWN = 15
ONE_LINE = 110
_NO_ROWS = (
    "This model came without scored rows",
    "A bundle holds no transactions. Its curves, SHAP values and mistakes need some.",
)
_NO_LABELS = (
    "This model has not been measured",
    "Its curves and mistakes need later transactions with labels.",
)
COUNT = st.column_config.NumberColumn(format="%,.0f")


def follow_measuring(context: Context, entry: Entry) -> None:
    """A model that came without scored rows is measured at once, if the data that it learnt from is here."""
    job = latest_job(context, evaluation_job, origin=entry.origin)
    untried = job is None and not entry.review_path.exists() and not entry.card.separate_test
    if untried and entry.card.test and (dataset := training_data(context, entry)):
        with attempt():
            job = start_evaluation(context, entry, dataset.id)
    if job:
        show_job(context, job)


def review_or_offer(context: Context, entry: Entry) -> Review | None:
    if review := entry.review:
        return review
    if not ((job := latest_job(context, evaluation_job, origin=entry.origin)) and job.running):
        title, why = _NO_ROWS if entry.card.test else _NO_LABELS
        with st.card(title, icon=":material/query_stats:", height="content"):
            st.markdown(why)
            _offer_measuring(context, entry)
    return None


def show_performance(context: Context, entry: Entry) -> None:
    card, summary, review = entry.card, entry.summary, entry.review
    own = not summary or summary.own_test
    threshold, baseline = entry.facts.threshold, card.baseline if own else None
    measured = entry.test_figures if own or not review else review.test.figures(threshold)
    figures = measured or card.test
    if figures is None:
        show_volume(card, threshold)
        show_notes(entry)
        review_or_offer(context, entry)
        return
    show_figures(figures, baseline=baseline, at_threshold=measured is not None)
    where = f" from {plain(summary.dataset)}" if summary else ", as its card reports"
    rows = rows_words(figures, simulated=summary.simulated if summary else card.simulated)
    st.caption(f"Alerting from {plain(entry.score_kind.shown(threshold))}, on {rows}{where}.")
    show_notes(entry)
    left, right = st.columns(2)
    with left:
        if review:
            points = curve(review.test)
            show_chart(charts.precision_recall_chart(points, figures, baseline), key="pr", height=350)
        if measured:
            show_chart(charts.confusion_chart(figures), key="confusion", height=330)
    with right:
        if review:
            show_chart(charts.roc_chart(points, figures, baseline), key="roc", height=350)
            if entry.score_kind is ScoreKind.PROBABILITY:
                bands = calibration_bands(review.test)
                show_chart(charts.calibration_chart(bands), key="calibration", height=330)
        else:
            review_or_offer(context, entry)
    if not own:
        _offer_measuring(context, entry)


def show_breakdown(context: Context, entry: Entry, scorer: Scorer) -> None:
    sources = {"test": "Test rows", "live": "Live traffic"}
    look: dict[str, Any] = {"widget": st.segmented_control, "required": True, "label_visibility": "collapsed"}
    if choose_subject("rows", "Rows", sources, default="test", **look) == "live":
        show_live_results(context, scorer)
    elif review_or_offer(context, entry) and (schema := held_out_schema(context, entry)) and entry.summary:
        outcomes = partial(held_out_outcomes, context, entry)
        choose_results("test_by", categories_of(schema), outcomes, timed=schema.has(Role.TIME))
        fit = "its held-out fit" if entry.card.refit and entry.summary.own_test else "the model"
        weight = " A sample's legitimate rows count by their weight." if entry.card.legit_weight > 1 else ""
        st.caption(f"The test rows of {plain(entry.summary.dataset)}, as {fit} scored them.{weight}")


def show_features(context: Context, entry: Entry) -> None:
    review = review_or_offer(context, entry)
    if review is None:
        st.markdown(f"**Its features:** {plain('; '.join(entry.card.features))}.")
        return
    importance = review.importance
    strongest = importance.features[:FEATURES_SHOWN]
    st.markdown(f"It leans most on {', '.join(f'**{plain(feature.label)}**' for feature in strongest[:3])}.")
    left, right = st.columns(2)
    height = 140 + 28 * len(strongest)
    with left:
        show_chart(charts.importance_chart(strongest), key="importance", height=height)
    with right:
        show_chart(charts.beeswarm_chart(strongest, importance.scale), key="beeswarm", height=height)
    st.caption(
        f"The strongest {len(strongest)} of {len(importance.features)} features, "
        f"on {importance.frauds:,} frauds and {importance.legitimate:,} legitimate rows "
        "drawn from the test rows. Right of zero raises the risk."
    )


def show_mistakes(context: Context, entry: Entry) -> None:
    review, summary = review_or_offer(context, entry), entry.summary
    if review is None or summary is None:
        return
    threshold, currency = entry.facts.threshold, entry.facts.currency
    if review.types is not None:
        st.subheader("By transaction type", anchor=False)
        _show_types(by_type(review.test, review.types, threshold))
    for title, listed, why, if_none in (
        ("Worst misses", review.misses(threshold), "Why it looked safe", "Every fraud raised an alert."),
        ("Worst false alerts", review.false_alerts(threshold), "Why it looked like fraud", "There are none."),
    ):
        st.subheader(title, anchor=False)
        if listed.is_empty():
            st.markdown(if_none)
        else:
            _show_listed(listed, why, currency, entry.score_kind)
    weight = review.test.legit_weight
    st.caption(
        f"Up to {WORST} each, from the {'simulated ' if summary.simulated else ''}test rows of "
        f"{plain(summary.dataset)}: the costliest misses and the surest false alerts. Rows count from 1."
        + f" It is a sample: in the counts, each legitimate row stands for {weight:g}."
        * (weight > 1)
    )


def show_ablation(context: Context, entry: Entry) -> None:
    if not entry.card.recipe.needs_labels:
        st.info("An ablation varies how a model learns from labels, and this one learns from none.")
        return
    job = latest_ablation(context, entry)
    if not (job and (job.running or job.result)):
        st.markdown(
            "Train the recipe again with one thing changed at a time: simulation, SMOTE, a GAN, "
            "derived features, transaction history and the number of trees. "
            "That is about ten trainings, and none is kept. On millions of rows it takes many minutes."
        )
        Action(context, Clearance.SCIENTIST, on=entry.origin).button(
            "Run the ablation",
            lambda: start_ablation(context, entry),
            type="primary",
            icon=":material/play_arrow:",
        )
    if job:
        show_job(context, job)
    if not (job and job.result):
        return
    experiment = EXPERIMENT.validate_python(job.result)
    headline, *findings = verdict(experiment)
    left, right = st.columns(2, gap="medium")
    left.subheader(plain(headline), anchor=False)
    left.markdown("\n".join(f"- {plain(finding)}" for finding in findings))
    for name, why in experiment.skipped.items():
        left.caption(f"Skipped: **{plain(name)}**. {plain(why)}")
    with right:
        changed = experiment.outcomes[1:]
        show_chart(charts.gains_chart(changed), key="gains", height=130 + 32 * len(changed))
    show_table(
        [
            outcome_row(outcome.name, outcome)
            | {"Training fraud rate": f"{outcome.stages[-1].fraud_rate:.2%}"}
            for outcome in experiment.outcomes
        ]
    )
    st.caption(
        f"The verdict rests on the validation rows. The table's other figures are from "
        f"{rows_words(experiment.outcomes[0].test, simulated=entry.card.simulated)}. "
        "The intervals cover the luck of the rows, not of the seed, "
        "and one in twenty excludes zero by chance."
    )


def _offer_measuring(context: Context, entry: Entry) -> None:
    label, start = "Score the rows that it never saw in", partial(start_evaluation, context, entry)
    offer_run_on_dataset(Action(context, on=entry.origin), entry, label, "Measure", start)


def _show_types(types: pl.DataFrame) -> None:
    table = types.select(
        pl.Series("Type", [readable(kind or BLANK) for kind in types["type"]]),
        pl.col("transactions", "frauds", "caught", "false_alerts").name.map(readable),
        (pl.col("recall", "precision") * 100).name.map(readable),
    )
    styles = {name: SHARE if name in ("Recall", "Precision") else COUNT for name in table.columns[1:]}
    st.dataframe(table, hide_index=True, column_config=styles, placeholder="–")


def _show_listed(listed: pl.DataFrame, why: str, currency: str | None, kind: ScoreKind) -> None:
    shown = {
        "Row": [f"{row:,}" for row in listed["row"]],
        kind.heading: list(map(kind.shown, listed["probability"])),
    }
    if "amount" in listed.columns:
        shown["Amount"] = [money(amount, currency) for amount in listed["amount"]]
    if "type" in listed.columns:
        shown["Type"] = [readable(kind or BLANK) for kind in listed["type"]]
    table = pl.DataFrame(shown | {why: listed["reasons"].to_list()})
    widths = {"Row": 70, kind.heading: 70, "Amount": 120, "Type": 90, why: 680}
    # Only rows this tall wrap their text.
    tall = 64 if max(map(len, table[why])) > ONE_LINE else 34
    st.dataframe(
        table,
        hide_index=True,
        row_height=tall,
        height=min(36 + tall * len(table), 356),
        column_config={name: st.column_config.TextColumn(width=width) for name, width in widths.items()},
    )
