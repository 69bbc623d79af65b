"""The Data page's views of what a dataset holds."""

import polars as pl
import streamlit as st

from trustguard.data.display import moment
from trustguard.data.masking import masked
from trustguard.data.profiling.distributions import MAX_CORRELATED, ROWS_A_CLASS
from trustguard.data.profiling.profile import Profile
from trustguard.data.schema import Role, Schema
from trustguard.data.values import as_text
from trustguard.services.context import Context
from trustguard.services.modelling.datasets import Inspection, inspect_dataset
from trustguard.ui.components.theme import show_chart
from trustguard.ui.components.widgets import plain
from trustguard.ui.modelling import profile_charts as charts
from trustguard.workspace.datasets import Dataset

_FIRST_ROWS = 100


def inspection_of(context: Context, dataset: Dataset) -> Inspection:
    return _inspected(context, str(dataset.path), dataset.id, repr(dataset.schema))


@st.cache_resource(max_entries=16, show_spinner="Profiling the dataset")
def _inspected(_context: Context, path: str, dataset_id: str, schema: str) -> Inspection:
    return inspect_dataset(_context, dataset_id)


def show_balance(profile: Profile, schema: Schema) -> None:
    balance, sample = profile.balance, schema.legit_weight > 1
    title = "Transactions in the sample" if sample else "Transactions"
    tiles = {title: (f"{profile.rows:,}", _span(profile, schema))}
    if balance.frauds or balance.legitimate:
        unlabelled = f", {balance.unlabelled:,} unlabelled" if balance.unlabelled else ""
        one_in = f"1 in {1 / balance.fraud_rate:,.0f}" if balance.frauds else "none"
        tiles |= {
            "Frauds": (f"{balance.frauds:,}", f"{balance.legitimate:,} legitimate{unlabelled}"),
            "Fraud rate, weighted" if sample else "Fraud rate": (
                f"{balance.fraud_rate:.2%}",
                f"{one_in}; {balance.rate_in_file:.1%} of the sample" if sample else one_in,
            ),
            "Accuracy with no alerts": (
                f"{balance.always_legitimate_accuracy:.2%}",
                "so accuracy cannot judge a model",
            ),
        }
    for place, (label, (figure, note)) in zip(st.columns(4), tiles.items(), strict=False):
        with place.container(border=True, gap=None):
            st.metric(label, figure)
            st.caption(note)


def _span(profile: Profile, schema: Schema) -> str:
    if profile.span is None:
        return "with no times"
    if schema.dated:
        return " to ".join(moment(charts.as_date(seconds).date(), schema) for seconds in profile.span)
    days = (profile.span[1] - profile.span[0]) / 86_400
    return f"over {days:,.0f} days" if days >= 3 else f"over {24 * days:.0f} hours"


def show_patterns(profile: Profile, schema: Schema) -> None:
    labelled = profile.balance.frauds > 0
    amount = f"amount ({schema.currency})" if schema.currency else "amount"
    hour = "hour of day" if schema.dated else "hour (time 0 as midnight)"
    groups = {"type": profile.by_type, hour: profile.by_hour, amount: profile.by_amount}
    present = {title: rates for title, rates in groups.items() if rates is not None and rates.height}
    if not present and profile.by_period is None:
        st.info("These charts need a time, a type or an amount. If the file has one, name it under Roles.")
        return
    for place, (title, rates) in zip(st.columns(len(present) or 1), present.items(), strict=False):
        with place:
            show_chart(charts.rate_chart(rates, title, labelled=labelled, across=title == "type"), height=300)
    if profile.by_period is not None:
        show_chart(charts.volume_chart(profile, profile.by_period, schema), height=320)


def show_distributions(profile: Profile, dataset: Dataset) -> None:
    if not profile.distributions:
        st.info("No column is an input yet. Choose some under Roles.")
        return
    labels = charts.column_labels(dataset.schema)
    left, right = st.columns(2, gap="large")
    with left:
        name = st.selectbox(
            "Column", profile.distributions, format_func=labels.__getitem__, key=f"spread_{dataset.id}"
        )
        show_chart(charts.distribution_chart(profile.distributions[name], labels[name]), height=330)
        st.caption(f"From up to {ROWS_A_CLASS:,} rows of each class. The outermost bins hold the tails.")
    if profile.correlations is not None:
        with right:
            show_chart(charts.correlation_chart(profile.correlations, dataset.schema), height=414)
            st.caption(f"Pearson's, at the real fraud rate, for up to {MAX_CORRELATED} columns.")


def show_quality(profile: Profile, dataset: Dataset) -> None:
    blanks = {name: count for name, count in profile.blanks.items() if count}
    st.markdown(
        f"**Duplicate rows: {profile.duplicates:,}.** :gray[They repeat an earlier row in every column.]  \n"
        f"**Columns with blanks: {len(blanks):,}.** :gray[A blank is read as unknown, never as zero.]  \n"
        f"**Rows that cannot be read: {profile.unreadable:,}.**"
    )
    if profile.unreadable:
        st.dataframe(unreadable_rows(profile, dataset), hide_index=True)
    if blanks:
        shares = [count / profile.rows for count in blanks.values()]
        st.dataframe(
            pl.DataFrame(
                {"Column": list(blanks), "Blank or unreadable": list(blanks.values()), "Share": shares}
            ),
            hide_index=True,
            column_config={
                "Share": st.column_config.ProgressColumn(format="percent", min_value=0, max_value=1)
            },
        )
    st.markdown(f"**The first rows of {plain(dataset.name)}**")
    st.dataframe(first_rows(dataset), hide_index=True)


def unreadable_rows(profile: Profile, dataset: Dataset) -> pl.DataFrame:
    """The first of them, each by its place in the imported file."""
    origin, problems = dataset.origin, profile.problems
    return pl.DataFrame(
        {origin.unit: origin.numbers(problems["row"].to_numpy() - 1), "Problem": problems["problem"]}
    )


def first_rows(dataset: Dataset) -> pl.DataFrame:
    """As the file has them, but for card numbers."""
    rows = dataset.scan().head(_FIRST_ROWS).collect()
    shown = [
        pl.Series(cells.name, [cell and masked(cell) for cell in as_text(cells)], pl.String)
        for cells in rows
        if not cells.dtype.is_float() and cells.name != dataset.schema.name(Role.TIME)
    ]
    return rows.with_columns(shown)
