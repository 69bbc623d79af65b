"""Models side by side: choosing one, the leaderboard, and challenger against champion."""

from collections.abc import Callable
from functools import partial
from statistics import fmean, stdev
from typing import Any

import polars as pl
import streamlit as st

from trustguard.data.inference.assumptions import assumptions
from trustguard.models.card_text import fit_notes
from trustguard.models.evaluation.metrics import Metrics
from trustguard.models.variants import VariantResult
from trustguard.services.context import Clearance, Context
from trustguard.services.modelling.evaluation import (
    CHAMPION_CHALLENGER,
    ChampionChallenger,
    comparison_job,
    comparison_on_record,
    is_outdated,
    latest_job,
    start_comparison,
)
from trustguard.services.modelling.registry import Entry
from trustguard.ui.components.actions import Action
from trustguard.ui.components.address import choose_subject, go
from trustguard.ui.components.fields import remembered
from trustguard.ui.components.jobs import duration, show_job
from trustguard.ui.components.widgets import link_to_training, plain
from trustguard.workspace import datasets

SPLITS = {"time": "split by time", "random": "split at random"}
SHARE = st.column_config.NumberColumn(format="%.1f%%")
_BY_THRESHOLD = ("Precision", "Recall", "F1", "Value caught")
_COLUMNS = {
    "Model": st.column_config.TextColumn(pinned=True),
    "Val. AP": st.column_config.NumberColumn(format="%.4f", help="On the validation rows. Choose by this."),
    "AP": st.column_config.NumberColumn(format="%.4f", help="Average precision on the test rows."),
    "AUC": st.column_config.NumberColumn(format="%.4f"),
    "Precision": SHARE,
    "Recall": SHARE,
    "F1": st.column_config.NumberColumn(format="%.3f"),
    "Value caught": st.column_config.NumberColumn(format="%.1f%%", help="The share of fraud value caught."),
    "CV AP": st.column_config.TextColumn(help="Mean and standard deviation over the folds."),
}


def select_model(entry: Entry) -> None:
    go(version=entry.model.number)


def choose_model(entries: list[Entry], *, with_product: bool) -> Entry:
    by_number = {str(entry.model.number): entry for entry in entries}
    titles = {number: entry.title for number, entry in by_number.items()}
    if with_product:
        titles = {number: f"{entry.model.product} · {entry.title}" for number, entry in by_number.items()}
    return by_number[choose_subject("version", "Model", titles, label_visibility="collapsed", width=340)]


def rows_words(figures: Metrics, *, simulated: bool) -> str:
    weight = figures.legit_weight
    sample = f" of a sample, each legitimate one standing for {weight:g}," if weight > 1 else ""
    return (
        f"{figures.rows:,} {'simulated ' if simulated else ''}rows{sample} with {figures.frauds:,} frauds "
        f"(a fraud rate of {figures.fraud_rate:.2%})"
    )


def show_notes(entry: Entry) -> None:
    """What qualifies a model's figures stays in view. How it was made opens on demand."""
    card, twin = entry.card, _twin(entry)
    if figures := card.by_protocol:
        st.caption(
            f"By the published protocol ({card.recipe.protocol}): AP {figures.ap:.3f}, "
            f"AUC {figures.auc:.4f}, precision {figures.precision:.3f}, "
            f"recall {figures.recall:.3f}, F1 {figures.f1:.3f}."
        )
    notes = [f"Without the balances, the same recipe gets AP {twin.test.ap:.3f}."] if twin else []
    if notes := [*notes, *card.notes]:
        st.caption(plain(" ".join(notes)))
    if details := [*fit_notes(card), *assumptions(entry.bundle.schema)]:
        with st.expander(f"How v{entry.model.number} was trained, and how its data was read", type="compact"):
            st.markdown("\n".join(f"- {plain(detail)}" for detail in details))


def figure_cells(figures: Metrics) -> dict[str, Any]:
    low, high = figures.ap_interval
    return {
        "AP": figures.ap,
        "95% interval": f"{low:.3f}–{high:.3f}",
        "AUC": figures.auc,
        "Precision": 100 * figures.precision,
        "Recall": 100 * figures.recall,
        "F1": figures.f1,
        "Value caught": None if figures.value_caught is None else 100 * figures.value_caught,
    }


def show_table(rows: list[dict[str, Any]]) -> None:
    table = pl.DataFrame(rows, infer_schema_length=None)
    if "CV AP" in table and not table["CV AP"].count():
        table = table.drop("CV AP")
    st.dataframe(table, hide_index=True, column_config=_COLUMNS, placeholder="–", height="content")


def show_leaderboard(entries: list[Entry]) -> None:
    """For models of one split."""
    ranked = sorted(entries, key=lambda entry: (-(entry.card.validation_ap or 0), -entry.model.number))
    strongest = max(
        (entry.card for entry in ranked), key=lambda card: card.baseline.ap if card.baseline else 0
    )
    if strongest.test is None or strongest.baseline is None:
        show_table([_unmeasured_row(entry) for entry in ranked])
        return
    last_of_each = {entry.facts.version: entry for entry in ranked}
    rows = []
    for entry in ranked:
        rows += [
            _model_row(entry),
            *(_twin_rows(entry) if last_of_each[entry.facts.version] is entry else []),
        ]
    how = "in a separate dataset" if strongest.separate_test else SPLITS[strongest.split]
    show_table([*rows, {"Model": "One rule"} | figure_cells(strongest.baseline)])
    st.caption(
        "Ranked by validation AP. The other figures are from "
        f"{rows_words(strongest.test, simulated=strongest.simulated)}, "
        f"{how}. "
        f"The one rule: {plain(strongest.baseline_rule)}."
    )


def show_comparisons(context: Context, entries: list[Entry], chosen: Entry) -> None:
    champion = next((entry for entry in entries if entry.live), None)
    if champion is None:
        st.info("No model is live yet. Promote one, and the Score and Batch pages will use it.")
    elif champion is not chosen:
        _show_comparison(context, chosen, champion)
    _show_leaderboards(context, entries, chosen)


def _show_leaderboards(context: Context, entries: list[Entry], chosen: Entry) -> None:
    """Figures from different rows cannot be compared, so each split has its own board."""
    groups: list[list[Entry]] = []
    for entry in (chosen, *(entry for entry in entries if entry is not chosen)):
        if group := next((group for group in groups if group[0].shares_rows_with(entry)), None):
            group.append(entry)
        else:
            groups.append([entry])
    show_leaderboard(groups[0])
    show_notes(chosen)
    if len(entries) == 1:
        link_to_training(context, "Train a challenger")
    for group in groups[1:]:
        more = f" and {len(group) - 1} more" if len(group) > 1 else ""
        with st.expander(f"Tested on other rows: {plain(group[0].title)}{more}"):
            show_leaderboard(group)


def _show_comparison(context: Context, challenger: Entry, champion: Entry) -> None:
    title = f"Challenger v{challenger.model.number} against the live model, v{champion.model.number}"
    with st.card(title, icon=":material/compare_arrows:", height="content"):
        ids = {"challenger_id": challenger.model.id, "champion_id": champion.model.id}
        job = latest_job(context, comparison_job, **ids)
        if job:
            show_job(context, job)
        compared = comparison_on_record(challenger, champion)
        if job and job.result and is_outdated(context, job):
            st.info("The dataset of the last comparison has been corrected since. Compare the two again.")
        elif job and job.result:
            compared = CHAMPION_CHALLENGER.validate_python(job.result)
        if compared:
            _show_outcome(compared, challenger, champion)
        if job and job.running:
            return
        other = Action(context, Clearance.SCIENTIST, on=challenger.model.id)
        with other.popover("Compare on another dataset") if compared else st.container():
            _offer_comparison(context, challenger, champion)


def offer_run_on_dataset(
    action: Action, entry: Entry, label: str, button: str, start: Callable[[str], object]
) -> None:
    """`start` gets the chosen dataset's id. The choice begins at the model's own."""
    context = action.context
    names = {dataset.id: dataset.name for dataset in datasets.listed(context.workspace)}
    if not names:
        st.page_link(
            "pages/data.py", label="Import labelled transactions first", icon=":material/upload_file:"
        )
        return
    own = entry.facts.test_dataset_id or entry.model.dataset_id
    with st.container(horizontal=True, vertical_alignment="bottom"):
        chosen = remembered(
            st.selectbox,
            label,
            names,
            name=(button, entry.origin),
            default=own if own in names else next(iter(names)),
            format_func=names.__getitem__,
            width=340,
        )
        action.button(button, lambda: start(chosen))


def _offer_comparison(context: Context, challenger: Entry, champion: Entry) -> None:
    action = Action(context, Clearance.SCIENTIST, on=(challenger.model.id, champion.model.id))
    label = "Score both on the rows that neither saw in"
    offer_run_on_dataset(
        action, challenger, label, "Compare", partial(start_comparison, context, challenger, champion)
    )


def _show_outcome(compared: ChampionChallenger, challenger: Entry, champion: Entry) -> None:
    comparison = compared.comparison
    st.markdown(f"**{plain(comparison.verdict)}**")
    show_table(
        [
            {"Model": _short(entry), **figure_cells(figures), "Alerts from": _start(entry)}
            for entry, figures in ((challenger, comparison.challenger), (champion, comparison.champion))
        ]
    )
    rows = rows_words(comparison.challenger, simulated=compared.simulated)
    st.caption(f"From {plain(compared.dataset)}: {rows}. {plain(compared.basis)}")


def _start(entry: Entry) -> str:
    return entry.score_kind.shown(entry.facts.threshold)


def _unmeasured_row(entry: Entry) -> dict[str, Any]:
    assert entry.card.volume
    return {
        "Model": _short(entry),
        "Alerts from": _start(entry),
        "Raises": entry.card.volume.words(entry.facts.threshold),
    }


def _short(entry: Entry) -> str:
    name = entry.model.name.partition(" on ")[0]
    return f"v{entry.model.number} · {name}" + (" (live)" if entry.live else "")


def outcome_row(name: str, outcome: VariantResult) -> dict[str, Any]:
    cells = figure_cells(outcome.test)
    return {"Model": name, "Val. AP": outcome.validation.ap, **cells, "Trained in": duration(outcome.seconds)}


def _model_row(entry: Entry) -> dict[str, Any]:
    card, folds, figures = entry.card, entry.card.cross_validation, entry.test_figures
    if card.test is None:
        return {"Model": _short(entry)}
    return {
        "Model": _short(entry),
        "Val. AP": card.validation_ap,
        **figure_cells(figures or card.test),
        **({} if figures else dict.fromkeys(_BY_THRESHOLD)),
        "CV AP": f"{fmean(folds.ap):.3f} ± {stdev(folds.ap):.3f}" if folds else None,
        "Trained in": duration(card.seconds),
    }


def _twin(entry: Entry) -> VariantResult | None:
    return summary.without_balances if (summary := entry.summary) else None


def _twin_rows(entry: Entry) -> list[dict[str, Any]]:
    twin = _twin(entry)
    return [outcome_row(f"↳ v{entry.model.number} without balances", twin)] if twin else []
