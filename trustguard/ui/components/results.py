"""Results by period or by category, as the Monitoring and Models pages show them."""

from collections.abc import Callable, Sequence

import polars as pl
import streamlit as st

from trustguard.data.display import column_label
from trustguard.data.schema import Column
from trustguard.desk.results import GROUP, SMALL, Outcomes, Period
from trustguard.ui.components.address import choose_subject
from trustguard.ui.desk.common import table_height

_COUNT, _SHARE = (st.column_config.NumberColumn(format=form) for form in ("%,.0f", "%.0f%%"))
_HEADINGS = {
    "transactions": "Transactions",
    "alerts": "Alerts",
    "frauds": "Frauds",
    "caught": "Caught",
    "false_alerts": "False alerts",
    "undecided": "No label yet",
    "recall": "Recall",
    "precision": "Precision",
    "ap": "AP",
    "value_caught": "Value caught",
    "value_missed": "Value missed",
}


def choose_results(
    name: str, categories: Sequence[Column], outcomes: Callable[..., Outcomes], *, timed: bool
) -> None:
    """`outcomes` is given the name of the chosen category, or nothing if a period is chosen."""
    periods = {period.value: period.capitalize() for period in reversed(Period)} if timed else {}
    titles = periods | {f"column:{column.name}": column_label(column) for column in categories}
    if not titles:
        st.info("This data has no time and no category to break the results down by.")
        return
    chosen = choose_subject(name, "Break down by", titles, default=next(iter(titles)), width=280)
    if chosen in periods:
        table = outcomes().by_period(Period(chosen)).reverse()
    else:
        column = chosen.removeprefix("column:")
        table = outcomes(column).by_category(column)
    show_results(table, titles[chosen])


def show_results(table: pl.DataFrame, heading: str, without: Sequence[str] = ()) -> None:
    """A column that has nothing to say, such as a value where there are no amounts, is left out."""
    if table.is_empty():
        st.info("No traffic has been scored yet. Score a file on the Batch page.")
        return
    optional = ("undecided", "ap", "value_caught", "value_missed")
    names = [
        n for n in _HEADINGS if n in table and n not in without and (n not in optional or table[n].sum())
    ]
    marked = "small" not in without
    shown = table.with_columns(pl.col("recall", "precision") * 100).select(
        (pl.col(GROUP) + pl.when(pl.col("small") & marked).then(pl.lit(" *")).fill_null("")).alias(
            f"{heading} "
        ),
        *(pl.col(name).alias(_HEADINGS[name]) for name in names),
    )
    styles = dict.fromkeys(shown.columns[1:], _COUNT) | dict.fromkeys(("Recall", "Precision"), _SHARE)
    styles["AP"] = st.column_config.NumberColumn(format="%.3f", help="Average precision.")
    height = table_height(shown.height, 14)
    st.dataframe(shown, hide_index=True, column_config=styles, placeholder="–", height=height)
    if marked and table["small"].any():
        st.caption(f"\\* A small group: with fewer than {SMALL} known frauds, its rates say little.")
