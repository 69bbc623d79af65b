"""A lived-in desk for the demo: six days of simulated alerts, most of the older ones worked.

It is made on the first visit to a desk page, so that the app's first start does not wait for it.
"""

from dataclasses import dataclass, field, replace
from datetime import date, datetime, timedelta

import polars as pl
import sqlalchemy as sa
from filelock import FileLock

from trustguard import shipped
from trustguard.data.facts import LABEL
from trustguard.demo import demo_transactions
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
from trustguard.models.bundle import Bundle, cached_bundle
from trustguard.reports.building import build_report
from trustguard.retrieval.library import Library
from trustguard.scoring.batch import read_for
from trustguard.services.admin.workspaces import DEMO_DATASET, FURNISHER, seeding
from trustguard.services.context import Clearance, Context
from trustguard.services.desk.cases import subject_of
from trustguard.services.history import history_of
from trustguard.services.ingestion import Arrival, ingest
from trustguard.services.scoring.batches import SAMPLE_ROWS
from trustguard.workspace import audit
from trustguard.workspace.database import now
from trustguard.workspace.folder import Workspace

FURNISHED = "demo queue seeded"
DAYS, WORKED_UNTIL_DAYS_AGO = 6, 3
ANALYSTS = ("Simulated analyst 1", "Simulated analyst 2")
_REASONS = {
    Outcome.FRAUD: "Simulated: the customer did not recognise the payment.",
    Outcome.LEGITIMATE: "Simulated: the customer confirmed the payment on a call.",
    Outcome.INCONCLUSIVE: "Simulated: the customer could not be reached.",
}


def needs_seeding(workspace: Workspace) -> bool:
    done = sa.select(audit.table.c.number).where(audit.table.c.action == FURNISHED).limit(1)
    return workspace.demo and not workspace.rows(done)


def seed_demo(context: Context) -> None:
    context.require(Clearance.ANALYST)
    workspace = context.workspace
    if needs_seeding(workspace):
        with FileLock(workspace.folder / "seeding.lock"):
            if needs_seeding(workspace):
                _seed(seeding(context.actor, workspace), cached_bundle(shipped.DEMO_MODEL))


def _rules() -> list[Rule]:
    large = Condition("amount", ">", 100_000.0), Condition("new_payee", "is", True)
    slight = Condition("amount", "<", 25_000.0), Condition("score", "<", 0.7)
    return [
        Rule("Large payment to a new payee", large, on=True, currency="PKR"),
        Rule(
            "Close calls on small amounts", slight, Effect.SUPPRESS, True, date.today() + timedelta(30), "PKR"
        ),
    ]


def _blocked(connection: sa.Connection) -> list[ListEntry]:
    """The payees of the three largest frauds that were decided."""
    frauds = cases.alerts_where(connection, alerts.c.outcome == Outcome.FRAUD, limit=3)
    return [
        ListEntry(
            ListName.BLOCK, payee, "Simulated: received a confirmed fraud.", case_number=alert.case_number
        )
        for alert in frauds
        if (payee := EntityName.of(EntityKind.ACCOUNT, alert.counterparty))
    ]


def _seed(context: Context, bundle: Bundle) -> None:
    """Each step can be repeated, and the last marks the desk as done."""
    # The last rows are the Batch page's sample, and are left for the visitor to file.
    frame, schema, start = demo_transactions().head(-SAMPLE_ROWS), bundle.schema, now()
    age = ((schema.seconds().max() - schema.seconds()) // DAY).cast(pl.Int64)
    with context.workspace.writing() as connection:
        for rule in _rules() if not rules.latest(connection) else ():
            rules.save(connection, rule, actor=FURNISHER.name, at=start - timedelta(DAYS))
    for days_ago in reversed(range(DAYS)):
        arrival = Arrival(
            DEMO_DATASET, bundle, read_for(bundle, frame.filter(age == days_ago)), f"Day {DAYS - days_ago}"
        )
        ingest(context, arrival, at=start - timedelta(days_ago, hours=2))
    history = history_of(context, DEMO_DATASET, schema)
    frauds = set(history.facts(pl.col(LABEL) == 1)[KEY])
    with context.workspace.writing() as connection:
        story = _Story(connection, bundle, frauds, history.present(start))
        opened = connection.scalars(
            sa.select(case_table.c.number).where(case_table.c.opened_at < start)
        ).all()
        for turn, number in enumerate(sorted(opened)):
            story.work(cases.get(connection, number), turn, start)
        lists.add(connection, _blocked(connection), actor=ANALYSTS[0], at=start)
        context.record(connection, FURNISHED, DEMO_DATASET, cases=len(opened))


@dataclass(frozen=True)
class _Story:
    """Simulated analysts, who close the older cases as the simulator labelled them."""

    connection: sa.Connection
    bundle: Bundle
    frauds: set[int]
    present: float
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
            casework.note(session, case.number, "wrote a note", "Simulated: left a message for the customer.")

    def _complain(self, session: CaseSession, case: Case, turn: int) -> None:
        notice = session.at.replace(second=0, microsecond=0) - timedelta(turn % 7, minutes=30)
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
            made.append(Decision(alert, outcome, record, self.present))
        outcome = min((decision.outcome for decision in made), key=list(Outcome).index)
        casework.close(session, case, outcome, _REASONS[outcome], made)
        details = {"outcome": outcome, "reason": _REASONS[outcome]}
        audit.append(self.connection, session.actor, "case closed", case.title, details)
