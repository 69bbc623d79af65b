"""The Monitoring page's parts: the statement on its health, the desk's figures, and drift."""

import plotly.graph_objects as go
import polars as pl
import streamlit as st

from trustguard.data.display import money, readable
from trustguard.data.schema import Role, Schema
from trustguard.desk.drift import DRIFTED, WATCH, Drift, Shift
from trustguard.desk.health import Check, Level
from trustguard.desk.results import Outcomes
from trustguard.desk.retraining import POLICY
from trustguard.desk.workload import Workload
from trustguard.ledger.labels import ORIGIN
from trustguard.models.bundle import Bundle
from trustguard.models.tiers import Tier
from trustguard.reports.formats import document_bytes
from trustguard.services.context import Context
from trustguard.services.desk.management import management_document, report_months, usual_month
from trustguard.services.labels import CASE, DECISION
from trustguard.services.scoring.scorers import Scorer
from trustguard.services.scoring.what_if import NUMBER
from trustguard.ui.components.actions import Action
from trustguard.ui.components.address import choose_subject
from trustguard.ui.components.measures import show_tiles
from trustguard.ui.components.rows import button_column, number_formats, row_table
from trustguard.ui.components.theme import ACCENT, FRAUD, NEUTRAL, TIER_COLOURS, chart_text, show_chart
from trustguard.ui.components.widgets import link_to_training, plain
from trustguard.ui.desk.common import PRECEDENCE, age, counted, go_to_case, table_height
from trustguard.ui.modelling.model_charts import titled_figure

MAX_BARS = 9
MAX_CONFLICTS = 500
_LOOKS = {
    Level.PROBLEM: ("red", ":material/error:"),
    Level.WATCH: ("orange", ":material/visibility:"),
    Level.FINE: ("green", ":material/check_circle:"),
    Level.UNKNOWN: ("gray", ":material/help:"),
}


def show_health(context: Context, checks: list[Check]) -> None:
    """The worst in full, then a badge for each check."""
    worst = checks[0]
    box = {Level.PROBLEM: st.error, Level.WATCH: st.warning, Level.FINE: st.success}.get(worst.level, st.info)
    about = f" :gray[{plain(worst.title)}]" if worst.name == "file" else ""
    box(f"**{worst.headline}.**{about}  \n{plain(worst.words)}", icon=_LOOKS[worst.level][1])
    if worst.level is Level.PROBLEM and worst.name == "week":
        link_to_training(context, "Train on transaction history", icon="arrow_forward")
    elif worst.level is Level.PROBLEM and worst.name == "file":
        st.page_link("pages/batch.py", label="See the uploads", icon=":material/arrow_forward:")
    badges = [
        f":{_LOOKS[c.level][0]}-badge[{_LOOKS[c.level][1]} {plain(c.title.split(' (')[0])}]" for c in checks
    ]
    with st.expander("All checks: " + " ".join(badges), type="compact"):
        for check in checks:
            st.markdown(f"**{plain(check.title)}: {check.headline}.** {plain(check.words)}")
        st.caption(POLICY)


def offer_management_report(context: Context, scorer: Scorer) -> None:
    months = report_months(context, scorer)
    with st.popover("Management report", icon=":material/summarize:", disabled=not months):
        if months:
            titles = {each.name: each.title + ("" if each.over else " (so far)") for each in months}
            month = choose_subject("month", "Month", titles, default=usual_month(months).name, width=260)
            Action(context, on=(scorer.product, month)).download(
                "Download the PDF",
                f"fraud-report-{month}.pdf",
                lambda: document_bytes(management_document(context, scorer, month), ".pdf"),
            )


def show_workload(figures: Workload, results: Outcomes, days: int) -> None:
    verdicts, filed = figures.verdicts, sum(count for _, count, _ in figures.volume)
    caught = [money(round(value), currency) for currency, value in figures.caught.items()] or ["0"]
    more = "".join(f", and {value}" for value in caught[1:])
    total = results.total()
    frauds, missed = total["frauds"] or 0, (total["frauds"] or 0) - (total["caught"] or 0)
    lost = money(round(total["value_missed"] or 0), results.schema.currency)
    show_tiles(
        [
            (
                f"Alerts in {days} days",
                f"{filed:,}",
                f"And {sum(quiet for *_, quiet in figures.volume):,} suppressed.",
            ),
            (
                "Backlog",
                counted(sum(figures.backlog.values()), "case"),
                f"The oldest has waited {age(figures.oldest)}." if figures.oldest else "Nothing is waiting.",
            ),
            (
                "Confirmed precision",
                "–" if verdicts.precision is None else f"{verdicts.precision:.0%}",
                f"{verdicts.frauds:,} of {verdicts.decided:,}; {verdicts.inconclusive:,} inconclusive.",
            ),
            ("Value caught", caught[0], f"In alerts confirmed as fraud{more}."),
            (
                "Value missed",
                lost,
                f"{missed:,} of {counted(frauds, 'known fraud')} in the last {days} days of traffic."
                if frauds
                else "No fraud is known yet.",
            ),
        ]
    )


def show_volume(figures: Workload) -> None:
    if not figures.volume and not figures.oldest:
        st.info("No alert has been filed in this period. Scoring a file on the Batch page files its alerts.")
        return
    left, right = st.columns([3, 2])
    volume = titled_figure("Alerts filed each day", {"type": "category"}, {}).update_layout(barmode="stack")
    days = [f"{day.day} {day:%b}" for day, *_ in figures.volume]
    for place, (name, colour) in enumerate((("In the queue", ACCENT), ("Suppressed", NEUTRAL)), start=1):
        volume.add_bar(x=days, y=[row[place] for row in figures.volume], name=name, marker_color=colour)
    backlog = titled_figure("Backlog by age", {}, {})
    backlog.add_bar(
        x=list(figures.backlog), y=list(figures.backlog.values()), marker_color=ACCENT, texttemplate="%{y:,}"
    )
    for column, figure, key in ((left, volume, "volume"), (right, backlog, "backlog")):
        with column:
            show_chart(figure, key=key, height=320)


def show_conflicts(conflicts: pl.DataFrame, schema: Schema) -> None:
    def open_case(row: int) -> None:
        if number := listed[CASE][row]:
            go_to_case(number)

    if conflicts.is_empty():
        st.info(f"No two sources disagree on a transaction's label. {PRECEDENCE}")
        return
    listed = conflicts.head(MAX_CONFLICTS).with_row_index(NUMBER)
    roles = (Role.ID, Role.TIME, Role.ACCOUNT, Role.AMOUNT)
    table = row_table(listed, schema, [column for role in roles if (column := schema.column(role))])
    told = {
        "Label from": listed[ORIGIN].replace("chargeback", "confirmed frauds"),
        "Analyst's decision": listed[DECISION].str.to_titlecase(),
        "Case": "Case " + listed[CASE].cast(pl.String),
    }
    st.dataframe(
        table.drop("Row").with_columns(**told),
        hide_index=True,
        placeholder="",
        height=table_height(listed.height, 8),
        column_config=number_formats(table) | {"Case": button_column("conflict_opened", open_case)},
    )
    cut = f"The latest {MAX_CONFLICTS} are listed. " if conflicts.height > MAX_CONFLICTS else ""
    st.caption(f"{cut}The figures above, and training, use the label shown. {PRECEDENCE}")


def show_drift(drift: Drift | None, bundle: Bundle) -> None:
    if drift is None:
        st.info("There is too little recent traffic to compare. Score a file on the Batch page.")
        return
    steady = [drift.scores, *(shift for shift in drift.features if shift.counts)]
    every = {shift.label: shift for shift in (*steady, *drift.features)}
    left, right = st.columns(2)
    with left:
        show_chart(_shifts_chart(steady[:MAX_BARS]), key="shifts", height=330)
    with right.container(gap="xsmall"):
        worst = max(steady, key=lambda shift: shift.index)
        label = st.selectbox(
            "Compare",
            every,
            list(every).index(worst.label),
            lambda label: (
                f"{label} · {every[label].index:.2f}{'' if every[label].counts else ' (not counted)'}"
            ),
            label_visibility="collapsed",
        )
        show_chart(_bands_chart(every[label], bundle), key="bands", height=280)
    st.caption(
        f"On {drift.rows:,} recent transactions. Features that move by themselves are not counted: "
        "long windows fill as the history grows, and known outcomes arrive late."
    )


def _shifts_chart(shifts: list[Shift]) -> go.Figure:
    top = 1.15 * max(DRIFTED, *(shift.index for shift in shifts))
    figure = titled_figure(
        "Shift since calibration (stability index)", {"range": [0, top]}, {"autorange": "reversed"}
    )
    figure.add_bar(
        x=[shift.index for shift in shifts],
        y=[chart_text(shift.label) for shift in shifts],
        orientation="h",
        marker_color=list(map(_colour, shifts)),
        hovertemplate="%{x:.3f}<extra></extra>",
    )
    return figure.add_vline(DRIFTED, line={"color": FRAUD, "dash": "dot", "width": 1})


def _colour(shift: Shift) -> str:
    if not shift.counts:
        return NEUTRAL
    return FRAUD if shift.index >= DRIFTED else TIER_COLOURS[Tier.MEDIUM] if shift.index >= WATCH else ACCENT


def _bands_chart(shift: Shift, bundle: Bundle) -> go.Figure:
    if shift.name in bundle.categories:
        bands = ["Other", *map(readable, bundle.categories[shift.name])]
    else:
        edges = [f"{edge:,.0f}" if abs(edge) >= 100 else f"{edge:.3g}" for edge in shift.expected.edges]
        bands = [*(f"≤ {edge}" for edge in edges), f"> {edges[-1]}" if edges else "Any"]
    sides = {"At calibration": (shift.expected, NEUTRAL), "Recently": (shift.seen, ACCENT)}
    names = [*bands, "Blank"]
    used = [band for band in range(len(names)) if shift.expected.shares[band] or shift.seen.shares[band]]
    figure = go.Figure().update_layout(xaxis_type="category", yaxis_tickformat=".0%")
    for name, (side, colour) in sides.items():
        figure.add_bar(
            x=[chart_text(names[band]) for band in used],
            y=[side.shares[band] for band in used],
            name=name,
            marker_color=colour,
        )
    return figure
