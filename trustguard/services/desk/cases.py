"""Reading a case, and every step that an analyst takes on it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache

import polars as pl

from trustguard.data.masking import masked_values
from trustguard.data.schema import Role
from trustguard.desk import cases, casework, evidence, filing, policy, queue
from trustguard.desk.cases import Alert, Case, Event, Outcome
from trustguard.desk.casework import CaseSession, Decision, written
from trustguard.desk.deadlines import Deadline, deadlines
from trustguard.desk.evidence import Record
from trustguard.desk.screening import verdict_of
from trustguard.desk.tables import alerts
from trustguard.desk.timeline import AccountTimeline, account_timeline
from trustguard.errors import InputError
from trustguard.ledger import labels
from trustguard.ledger.labels import CONFLICT, REPORTED_FRAUD
from trustguard.ledger.records import KEY
from trustguard.models.bundle import Bundle
from trustguard.reports.findings import ReportRequest
from trustguard.reports.results import Report
from trustguard.reports.rulebook import circumstances
from trustguard.scoring.results import Explanation
from trustguard.services.admin.team import release_cases, teammates
from trustguard.services.context import Clearance, Context
from trustguard.services.history import history_of
from trustguard.services.regulations.reports import write_report
from trustguard.workspace import registry
from trustguard.workspace.database import now

MAX_LISTED_ALERTS = 200
MAX_NAME_LENGTH = 200


@dataclass(frozen=True)
class CaseFile:
    case: Case
    alerts: list[Alert]
    """The worst first."""
    history: list[Event]
    deadlines: list[Deadline]
    reported: set[int]
    """The numbers of its alerts whose transactions are confirmed frauds, whatever an analyst decides."""
    conflicts: set[int]
    """Those of its alerts on which the decision and another source disagree."""


def open_file(context: Context, number: int) -> CaseFile:
    context.require(Clearance.ANALYST)
    with context.workspace.reading() as connection:
        case = cases.get(connection, number)
        filed = cases.alerts_where(connection, alerts.c.case_number == number, limit=MAX_LISTED_ALERTS)
        owed = deadlines(case, policy.current(connection)) if case.due_on else []
        history = cases.history(connection, number)
    outcomes = history_of(context, case.product, model_of(context, filed[0]).schema).outcomes(
        pl.Series([alert.key for alert in filed]).unique()
    )
    reported, conflicts = (set(outcomes.filter(which)[KEY]) for which in (REPORTED_FRAUD, CONFLICT))
    return CaseFile(
        case,
        filed,
        history,
        owed,
        *({a.number for a in filed if a.key in keys} for keys in (reported, conflicts)),
    )


def reported_frauds(context: Context, chosen: Sequence[Case]) -> dict[int, int]:
    """For each of these cases that has any, how many undecided transactions are confirmed frauds already."""
    context.require(Clearance.ANALYST)
    counts = {}
    with context.workspace.reading() as connection:
        for case in chosen:
            keys = pl.Series(KEY, [alert.key for alert in undecided(context, case)], pl.Int64)
            if count := len(labels.reported_frauds(labels.read(connection, case.product, keys))):
                counts[case.number] = count
    return counts


def model_of(context: Context, alert: Alert) -> Bundle:
    context.require(Clearance.ANALYST)
    return evidence.kept_model(context.workspace, alert.model)


def model_name(context: Context, alert: Alert) -> str:
    """Its number, as on the Models page, or its version once it has been deleted."""
    bundle = model_of(context, alert)
    wanted = bundle.version, bundle.threshold
    for model in registry.listed(context.workspace):
        if (model.details.get("version"), model.details.get("threshold")) == wanted:
            return f"v{model.number}"
    return f"model {alert.model_version}"


def types_of(context: Context, filed: Sequence[Alert]) -> list[str | None]:
    context.require(Clearance.ANALYST)
    inputs = evidence.stored_inputs(context.workspace, [alert.number for alert in filed])
    return [inputs[a.number].get(model_of(context, a).schema.name(Role.TYPE) or "") for a in filed]


def explanation_of(context: Context, alert: Alert) -> Explanation:
    context.require(Clearance.ANALYST)
    if alert.outcome:
        decided = evidence.as_decided(context.workspace, alert.number).explanation
        return replace(decided, verdict=verdict_of(vars(alert)))
    return _as_filed(context, alert)


def report_on(context: Context, case: Case, alert: Alert) -> Report:
    """A decided alert has the report that it was decided on."""
    context.require(Clearance.ANALYST)
    decided = evidence.as_decided(context.workspace, alert.number) if alert.outcome else None
    return masked_values((decided or _record(context, case, alert)).report)


def timeline_of(context: Context, file: CaseFile) -> AccountTimeline | None:
    context.require(Clearance.ANALYST)
    bundle = model_of(context, file.alerts[0])
    shared_ids = bool(bundle.features.history and bundle.features.history.accounts_receive)
    return account_timeline(
        history_of(context, file.case.product, bundle.schema), file.alerts, shared_ids=shared_ids
    )


def current(context: Context, seen: Sequence[Case]) -> list[Case]:
    """These cases as they are now."""
    context.require(Clearance.ANALYST)
    with context.workspace.reading() as connection:
        return [cases.get(connection, case.number) for case in seen]


def require_unchanged(context: Context, seen: Sequence[Case]) -> None:
    """Refuse, saying who did what, if any of these cases has changed since it was read."""
    context.require(Clearance.ANALYST)
    with context.workspace.reading() as connection:
        for case in seen:
            if cases.get(connection, case.number).version != case.version:
                raise casework.stale(connection, case)


def take_next(context: Context) -> Case | None:
    """In a team, a case that is held by someone who is no member counts as free."""
    team = _team(context)
    with case_session(context) as session:
        if team:
            release_cases(context, session.connection, set(queue.assignees(session.connection)) - set(team))
        if case := casework.take_next(session):
            context.record(session.connection, "case taken", case.title)
    return case


def assign(context: Context, chosen: Sequence[Case], assignee: str | None) -> list[Case]:
    context.require(Clearance.ANALYST)
    name = " ".join((assignee or "").split())[:MAX_NAME_LENGTH] or None
    if name and (team := _team(context)):
        name = name.lower()
        if name not in team:
            raise InputError(f"{name} is no member of the team, so nobody would work the case. Choose one.")
    return _each(
        context, chosen, "case assigned", lambda session, case: casework.assign(session, case, name), to=name
    )


def escalate(context: Context, chosen: Sequence[Case], reason: str) -> list[Case]:
    why = written(reason, "reason")
    return _each(
        context,
        chosen,
        "case escalated",
        lambda session, case: casework.escalate(session, case, why),
        reason=why,
    )


def close(context: Context, chosen: Sequence[Case], outcome: Outcome, reason: str) -> list[Case]:
    """Alerts with no decision of their own take the case's outcome. A confirmed fraud keeps its label."""
    context.require(Clearance.ANALYST)
    why, decided = written(reason, "reason"), decider(context, now())
    rest = {
        case.number: [decided(case, alert, outcome) for alert in undecided(context, case)] for case in chosen
    }

    def closing(session: CaseSession, case: Case) -> Case:
        return casework.close(session, case, outcome, why, rest[case.number])

    return _each(context, chosen, "case closed", closing, outcome=outcome, reason=why)


def decide(context: Context, case: Case, alert: Alert, outcome: Outcome) -> Case:
    """One transaction of a case that stays open."""
    context.require(Clearance.ANALYST)
    if alert.case_number != case.number:
        raise InputError(f"Alert {alert.number} is not part of {case.title}. Open its own case.")
    decision = decider(context, now())(case, alert, outcome)
    details = {"alert": alert.number, "outcome": outcome}

    def deciding(session: CaseSession, _: Case) -> Case:
        casework.decide(session, case, decision)
        if alert.held and outcome is Outcome.LEGITIMATE:
            filing.add_up(session, [case.number])
        return cases.get(session.connection, case.number)

    return take_step(context, case, "alert decided", deciding, **details)


def reopen(context: Context, case: Case, reason: str) -> Case:
    why = written(reason, "reason")
    return take_step(
        context, case, "case reopened", lambda session, _: casework.reopen(session, case, why), reason=why
    )


def add_note(context: Context, number: int, text: str) -> None:
    """A note changes nothing that a colleague is deciding on, so it is never stale."""
    with case_session(context) as session:
        case = cases.get(session.connection, number)
        casework.note(session, number, casework.NOTED, written(text, "note"))
        context.record(session.connection, "note added", case.title)


def state_facts(context: Context, case: Case, facts: Sequence[str]) -> Case:
    context.require(Clearance.ANALYST)
    if facts:
        ReportRequest(facts=facts)  # It refuses a fact that the rulebook does not know.
    return take_step(
        context,
        case,
        "facts stated",
        lambda session, _: casework.state_facts(session, case, facts),
        facts=facts,
    )


def answer_suggestion(context: Context, case: Case, key: str, *, holds: bool) -> Case:
    """Confirm or clear something that was read from the case's notes."""
    context.require(Clearance.ANALYST)
    ReportRequest(facts=[key])  # It refuses a fact that the rulebook does not know.
    return take_step(
        context,
        case,
        "suggestion confirmed" if holds else "suggestion cleared",
        lambda session, _: casework.answer_suggestion(session, case, key, holds=holds),
        fact=key,
    )


def works_alone(context: Context) -> bool:
    """The machine's owner has no colleagues, and nor has a visitor to the demo."""
    return context.actor.owns_machine or context.workspace.demo


def undecided(context: Context, case: Case) -> list[Alert]:
    context.require(Clearance.ANALYST)
    with context.workspace.reading() as connection:
        filed = cases.alerts_where(connection, alerts.c.case_number == case.number)
    return [alert for alert in filed if alert.outcome is None and not alert.withdrawn_at]


def decider(context: Context, at: datetime) -> Callable[[Case, Alert, Outcome], Decision]:
    """Decisions are prepared before their transaction begins, so that writing a report holds nobody up."""
    context.require(Clearance.ANALYST)

    @cache
    def present(product: str, model: str) -> float:
        return history_of(context, product, evidence.kept_model(context.workspace, model).schema).present(at)

    def decided(case: Case, alert: Alert, outcome: Outcome) -> Decision:
        return Decision(alert, outcome, _record(context, case, alert), present(alert.product, alert.model))

    return decided


def _as_filed(context: Context, alert: Alert) -> Explanation:
    with context.workspace.reading() as connection:
        filed = evidence.as_filed(connection, model_of(context, alert), alert.number)
    return replace(filed, verdict=verdict_of(vars(alert)))


def _record(context: Context, case: Case, alert: Alert) -> Record:
    explanation = _as_filed(context, alert)
    with context.workspace.reading() as connection:
        history = cases.history(connection, case.number)
    return Record(
        explanation, write_report(context, subject_of(case, alert, explanation, history), llm=False)
    )


def subject_of(
    case: Case, alert: Alert, explanation: Explanation, history: Sequence[Event] = ()
) -> ReportRequest:
    """A report takes in what the case has shown so far."""
    implied = {"disputed": case.notice_on, "suspicion": case.str_recommended_by, "unusual": alert.raised_by}
    complained_of = [case.complaint.kind] if case.complaint.kind in circumstances() else []
    facts = tuple(
        dict.fromkeys([*case.facts, *complained_of, *(fact for fact, holds in implied.items() if holds)])
    )
    return ReportRequest(
        explanation=explanation,
        facts=facts,
        case_notes=tuple(event.text for event in reversed(history) if event.action == casework.NOTED),
        cleared=tuple(event.text for event in history if event.action == casework.CLEARED),
    )


def _team(context: Context) -> list[str]:
    """Everyone who may hold a case. Where nobody signs in, and in the demo, any name may."""
    return [] if context.workspace.demo else teammates(context)


def case_session(context: Context) -> AbstractContextManager[CaseSession]:
    """A transaction in which the actor changes cases."""
    context.require(Clearance.ANALYST)

    @contextmanager
    def opened() -> Iterator[CaseSession]:
        with context.workspace.writing() as connection:
            yield CaseSession(connection, context.actor.name, now())

    return opened()


def _each(
    context: Context,
    chosen: Sequence[Case],
    action: str,
    step: Callable[[CaseSession, Case], Case],
    **details: object,
) -> list[Case]:
    """All of them or none."""
    changed = []
    with case_session(context) as session:
        for case in chosen:
            changed.append(step(session, case))
            context.record(session.connection, action, case.title, **details)
    return changed


def take_step(
    context: Context, case: Case, action: str, step: Callable[[CaseSession, Case], Case], **details: object
) -> Case:
    return _each(context, [case], action, step, **details)[0]
