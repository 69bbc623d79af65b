"""A lived-in desk for the demo: some days of simulated alerts, most of the older ones worked.

It is made once the first page has been drawn, so that the app's first start does not wait for it.
"""

from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime, time, timedelta

import polars as pl
import sqlalchemy as sa
from filelock import FileLock

from trustguard import demo, shipped
from trustguard.data.facts import ID, LABEL, identifier_key
from trustguard.desk import cases, casework, disputes, evidence, lists, rules, strs
from trustguard.desk.cases import Case, Outcome
from trustguard.desk.casework import CaseSession, Decision
from trustguard.desk.complaints import CHANNELS, TAKEOVER, Complaint
from trustguard.desk.evidence import Record
from trustguard.desk.lists import ListEntry, ListName
from trustguard.desk.rules import Condition, Effect, Rule
from trustguard.desk.tables import alerts
from trustguard.desk.tables import cases as case_table
from trustguard.features.entity_names import EntityKind, EntityName
from trustguard.features.history import DAY
from trustguard.ledger.records import KEY
from trustguard.ledger.snapshot import Snapshot
from trustguard.models.bundle import Bundle, cached_bundle
from trustguard.reports.building import build_report
from trustguard.retrieval.library import Library
from trustguard.services.admin.workspaces import DEMO_BANK, DEMO_DATASET, FURNISHER, seeding
from trustguard.services.context import Clearance, Context
from trustguard.services.demo.products import NIGHTLY_RUN, bank_dataset, last_day_of
from trustguard.services.desk.cases import subject_of
from trustguard.services.history import history_of
from trustguard.services.ingestion import Arrival, ingest
from trustguard.services.side_tables import read_with_tables
from trustguard.workspace import audit, registry
from trustguard.workspace.database import now
from trustguard.workspace.datasets import Dataset
from trustguard.workspace.folder import Workspace

FURNISHED, SIM_SWAP = "demo queue seeded", "sim_swap_case"
DAYS, WORKED_UNTIL_DAYS_AGO = 6, 3
ANALYSTS = ("Simulated analyst 1", "Simulated analyst 2")
_REASONS = {
    Outcome.FRAUD: "Simulated: the customer did not recognise the payment.",
    Outcome.LEGITIMATE: "Simulated: the customer confirmed the payment on a call.",
    Outcome.INCONCLUSIVE: "Simulated: the customer could not be reached.",
}


@dataclass(frozen=True)
class _Traffic:
    """The days that the desk has lived through."""

    product: str
    bundle: Bundle
    files: dict[datetime, pl.DataFrame]
    """By when each was scored."""
    rules: list[Rule]
    is_fraud: pl.Expr
    """Over the history's facts."""
    sim_swaps: list[str] = field(default_factory=list)
    """The ids of the payments that went from a swapped SIM to a ring."""


def seeding_record(workspace: Workspace) -> str | None:
    """The details of the audit entry that marks the desk as done."""
    done = sa.select(audit.table.c.details).where(audit.table.c.action == FURNISHED).limit(1)
    return next((row["details"] for row in workspace.rows(done)), None)


def needs_seeding(workspace: Workspace) -> bool:
    return workspace.demo and seeding_record(workspace) is None


def seed_demo(context: Context) -> None:
    """With the bank's traffic or, in a demo that has no bank, with that of mobile money."""
    context.require(Clearance.ANALYST)
    workspace = context.workspace
    if needs_seeding(workspace):
        with FileLock(workspace.folder / "seeding.lock"):
            if needs_seeding(workspace):
                dataset = bank_dataset(workspace)
                traffic = _bank(workspace, dataset) if dataset else _mobile_money()
                _seed(seeding(context.actor, workspace), traffic)


def _bank(workspace: Workspace, dataset: Dataset) -> _Traffic:
    last_day, files = last_day_of(dataset), {}
    bank = demo.demo_bank(last_day)
    # A night's file has no labels but the frauds, which count from the day on which each was reported.
    rows = bank.transactions.with_columns(pl.col(demo.LABEL).replace(0, None))
    for days_ago in reversed(range(demo.DESK_DAYS)):
        day = last_day - timedelta(days_ago)
        scored_at = (datetime.combine(day + timedelta(1), time()) + NIGHTLY_RUN).astimezone(UTC)
        files[scored_at] = rows.filter(pl.col(demo.TIME).dt.date() == day)
    truth = bank.truth.with_columns(rows[demo.ID, "Dr/Cr"])
    is_swap = pl.col("scenario") == "sim swap", pl.col("ring").is_not_null(), pl.col("Dr/Cr") == "Dr"
    oldest = [model for model in registry.listed(workspace) if model.product == DEMO_BANK][-1]
    return _Traffic(
        DEMO_BANK,
        cached_bundle(oldest.path),
        files,
        [replace(rule, product=DEMO_BANK) for rule in _rules(large=400_000, small=2_000)],
        pl.col(ID).is_in(identifier_key(truth.filter("fraud")[demo.ID]).implode()),
        truth.filter(is_swap)[demo.ID].to_list(),
    )


def _mobile_money() -> _Traffic:
    from trustguard.services.scoring.batches import SAMPLE_ROWS

    # The last rows are the Batch page's sample, and are left for the visitor to file.
    frame, bundle = demo.demo_transactions().head(-SAMPLE_ROWS), cached_bundle(shipped.DEMO_MODEL)
    seconds, start = bundle.schema.seconds(), now()
    age = ((seconds.max() - seconds) // DAY).cast(pl.Int64)
    files = {start - timedelta(ago, hours=2): frame.filter(age == ago) for ago in reversed(range(DAYS))}
    return _Traffic(DEMO_DATASET, bundle, files, _rules(large=100_000, small=25_000), pl.col(LABEL) == 1)


def _rules(*, large: float, small: float) -> list[Rule]:
    unusual = Condition("amount", ">", float(large)), Condition("new_payee", "is", True)
    slight = Condition("amount", "<", float(small)), Condition("score", "<", 0.7)
    return [
        Rule("Large payment to a new payee", unusual, on=True, currency="PKR"),
        Rule(
            "Close calls on small amounts", slight, Effect.SUPPRESS, True, date.today() + timedelta(30), "PKR"
        ),
    ]


def _blocked(connection: sa.Connection, guided: int | None) -> list[ListEntry]:
    """The payees of the three largest frauds that were decided. That of the guided case is left to block."""
    spared = sa.select(alerts.c.counterparty).where(alerts.c.case_number == (guided or 0))
    decided = (alerts.c.outcome == Outcome.FRAUD) & alerts.c.counterparty.not_in(spared.correlate(None))
    frauds = cases.alerts_where(connection, decided, limit=3)
    return [
        ListEntry(
            ListName.BLOCK, payee, "Simulated: received a confirmed fraud.", case_number=alert.case_number
        )
        for alert in frauds
        if (payee := EntityName.of(EntityKind.ACCOUNT, alert.counterparty))
    ]


def _seed(context: Context, traffic: _Traffic) -> None:
    """Each step can be repeated, and the last marks the desk as done."""
    product, bundle = traffic.product, traffic.bundle
    with context.workspace.writing() as connection:
        for rule in traffic.rules if not rules.latest(connection) else ():
            rules.save(connection, rule, actor=FURNISHER.name, at=min(traffic.files) - timedelta(1))
    for number, (at, rows) in enumerate(traffic.files.items(), 1):
        read = read_with_tables(context, product, bundle, rows)
        ingest(context, Arrival(product, bundle, read, f"Day {number}", given=rows), at=at)
    history, start = history_of(context, product, bundle.schema), now()
    frauds = set(history.facts(traffic.is_fraud)[KEY])
    with context.workspace.writing() as connection:
        story = _Story(connection, bundle, frauds, history)
        simulated = case_table.c.product == product, case_table.c.opened_at <= max(traffic.files)
        opened = connection.scalars(sa.select(case_table.c.number).where(*simulated)).all()
        # The latest SIM-swap is left open, for the guided path.
        swaps = sa.select(alerts.c.case_number).where(
            alerts.c.transaction_id.in_(traffic.sim_swaps), alerts.c.case_number.is_not(None)
        )
        swap = connection.scalar(swaps.order_by(alerts.c.time.desc()))
        for turn, number in enumerate(sorted(opened)):
            if number != swap:
                story.work(cases.get(connection, number), turn, start)
        lists.add(connection, _blocked(connection, swap), actor=ANALYSTS[0], at=start)
        context.record(connection, FURNISHED, product, cases=len(opened), **{SIM_SWAP: swap})


@dataclass(frozen=True)
class _Story:
    """Simulated analysts, who close the older cases as the simulator labelled them."""

    connection: sa.Connection
    bundle: Bundle
    frauds: set[int]
    history: Snapshot
    digest: Library = field(default_factory=Library)
    """Not the user's library, whose own documents would have to be searched for every report."""

    def work(self, case: Case, turn: int, start: datetime) -> None:
        session = CaseSession(self.connection, ANALYSTS[turn % 2], case.opened_at + timedelta(hours=1))
        old = start - case.opened_at > timedelta(WORKED_UNTIL_DAYS_AGO)
        if turn % 19 == 2:
            self._complain(session, casework.assign(session, case, session.actor), turn)
        elif turn % 23 == 7:
            escalated = casework.escalate(session, case, "Simulated: the payee appears in other cases.")
            if turn % 2:
                strs.recommend(
                    session, escalated, "Simulated: the payee takes money from unrelated accounts."
                )
        elif old and turn % 6:
            self._close(session, case, unsure=turn % 17 == 4)
        elif turn % 9 == 0:
            casework.assign(session, case, session.actor)
            casework.note(session, case.number, casework.NOTED, "Simulated: left a message for the customer.")

    def _complain(self, session: CaseSession, case: Case, turn: int) -> None:
        # Where payments have dates, a complaint must not come before its payment.
        days_earlier = 0 if self.bundle.schema.dated else turn % 7
        notice = session.at.replace(second=0, microsecond=0) - timedelta(days_earlier, minutes=30)
        complaint = Complaint(number=f"C-{1000 + turn}")
        if turn % 2 == 0:
            complaint = replace(
                complaint,
                kind=TAKEOVER,
                channels=CHANNELS[:1],
                blocked_at=notice + timedelta(minutes=6),
                raised_at=notice + timedelta(minutes=22),
            )
        disputes.record(session, case, notice, complaint)

    def _close(self, session: CaseSession, case: Case, *, unsure: bool) -> None:
        made = []
        for alert in cases.alerts_where(self.connection, alerts.c.case_number == case.number):
            found = Outcome.FRAUD if alert.key in self.frauds else Outcome.LEGITIMATE
            outcome = Outcome.INCONCLUSIVE if unsure else found
            explanation = evidence.as_filed(self.connection, self.bundle, alert.number)
            report = build_report(subject_of(case, alert, explanation), self.digest)
            record = Record(explanation, replace(report, created_at=session.at.replace(microsecond=0)))
            made.append(Decision(alert, outcome, record, self.history.present(session.at)))
        outcome = min((decision.outcome for decision in made), key=list(Outcome).index)
        casework.close(session, case, outcome, _REASONS[outcome], made)
        details = {"outcome": outcome, "reason": _REASONS[outcome]}
        audit.append(self.connection, session.actor, "case closed", case.title, details)
