"""Answering the scoring API's calls: each id is scored, filed and added to history exactly once."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import date
from enum import Enum, StrEnum, auto
from typing import Any

import polars as pl
import sqlalchemy as sa
from pydantic_core import to_jsonable_python

from trustguard.data.conform import Conformed
from trustguard.data.schema import Role
from trustguard.desk import filing, rules
from trustguard.desk.evidence import keep_model
from trustguard.desk.fields import fields_of, history_rules
from trustguard.desk.rules import Rule
from trustguard.desk.screening import Scored, look_at_history, screen, velocity_read_by
from trustguard.desk.velocity import others_than
from trustguard.errors import Unavailable
from trustguard.features.transactions import Transactions
from trustguard.models.bundle import Bundle
from trustguard.models.tiers import Tier
from trustguard.scoring.batch import Batch
from trustguard.scoring.problems import SEPARATOR
from trustguard.scoring.scores import score_batch
from trustguard.services.alerts import file_drafts, files_alerts
from trustguard.services.context import Actor, Clearance, Context
from trustguard.services.history import keeper_of, records
from trustguard.services.scorers import serving_scorer
from trustguard.services.scoring import typical_row
from trustguard.services.submissions import Conflict, Refusal, Submission, read_submissions
from trustguard.workspace import answers, ledger, recent, registry
from trustguard.workspace.answers import Kept
from trustguard.workspace.arrivals import Arrivals
from trustguard.workspace.database import new_id, now
from trustguard.workspace.folder import Workspace
from trustguard.workspace.index import Index
from trustguard.workspace.segments import segments_of

SERVER = Actor("scoring API", Clearance.ANALYST)
_NO_ALERT = {"raised_by": None, "quietened_by": None}


class Action(StrEnum):
    ALLOW = "allow"
    REVIEW = "review"
    HOLD = "hold"


class _Purpose(Enum):
    ANSWER = auto()
    REPLAY = auto()
    """Every step, and then undone."""
    PROBE = auto()
    """The same, but without an alert, for which PostgreSQL would use up a case number."""


@dataclass(frozen=True)
class Call:
    caller: str
    submissions: Sequence[Submission]


@dataclass(frozen=True)
class Reply:
    answers: list[dict[str, Any]]
    fresh: list[dict[str, Any]]
    """Those that were scored for this call; the others are retries."""


@dataclass(frozen=True)
class Served:
    live_id: str | None
    name: str
    source: str
    bundle: Bundle


class Serving:
    """The live model, the rules and the ledger are read for every round, so a change needs no restart."""

    def __init__(self, workspace: Workspace) -> None:
        self.context = Context(SERVER, workspace)
        self._index = Index()
        self._served: Served | None = None
        self._failed: Sequence[Call] = ()

    def served(self, connection: sa.Connection | None = None) -> Served:
        if connection is None:
            with self.context.workspace.reading() as connection:
                return self.served(connection)
        live_id, served = registry.live_id(connection), self._served
        if served is None or served.live_id != live_id:
            scorer = serving_scorer(self.context)
            self._served = served = Served(live_id, scorer.name, scorer.source, scorer.bundle)
        return served

    def refresh_index(self) -> None:
        """Only speed depends on it: a segment that is not held yet is read from its file."""
        served = self.served()
        keeper = keeper_of(self.context, served.bundle.schema)
        with keeper.reading() as connection:
            segments = segments_of(connection, served.source, ledger.clock_of(served.bundle.schema))
        self._index.refresh(keeper, segments)

    def answer(self, calls: Sequence[Call]) -> list[Reply | Refusal]:
        """Calls that arrived together are scored as one batch. Each is carried out whole or refused whole."""
        try:
            # Another server may commit one of these ids first. The next round then finds its answer.
            for _ in range(sum(len(call.submissions) for call in calls)):
                with suppress(sa.exc.IntegrityError):
                    return self._round(calls, _Purpose.ANSWER)
            return self._round(calls, _Purpose.ANSWER)
        except Unavailable:
            self._failed = calls
            raise

    def rehearse(self) -> None:
        """Score a typical payment and keep nothing of it. This raises whatever scoring would.

        Damage may touch only some payments, so the last calls that met an outage are tried until they pass.
        """
        if failed := self._failed:
            with suppress(sa.exc.IntegrityError):  # Their retry has just been answered.
                self._round(failed, _Purpose.REPLAY)
            self._failed = ()
        typical = to_jsonable_python(typical_row(self.served().bundle))
        self._round([Call(SERVER.name, [Submission(new_id(), typical)])], _Purpose.PROBE)

    def _round(self, calls: Sequence[Call], purpose: _Purpose) -> list[Reply | Refusal]:
        with self.context.workspace.reading() as connection:
            served, in_force = self.served(connection), rules.in_force(connection, date.today())
            kept = answers.find(connection, [one.id for call in calls for one in call.submissions])
        digests = {name: earlier.digest for name, earlier in kept.items()}
        outcomes: list[list[Submission] | Refusal] = []
        frames, accepted = [], []
        for call in calls:
            try:
                new = dict(_unanswered(call, digests))
                frames += [read_submissions(served.bundle, new)] if new else []
            except Refusal as refusal:
                outcomes.append(refusal)
                continue
            outcomes.append(list(new.values()))
            digests |= {one.id: one.digest for one in new.values()}
            accepted += [(call.caller, one) for one in new.values()]
        if frames:
            rows = pl.concat(frames, how="vertical_relaxed") if len(frames) > 1 else frames[0]
            kept |= self._decide(served, in_force, rows, accepted, purpose)
        return [
            outcome
            if isinstance(outcome, Refusal)
            else Reply(*([kept[one.id].answer for one in part] for part in (call.submissions, outcome)))
            for call, outcome in zip(calls, outcomes, strict=True)
        ]

    def _decide(
        self,
        served: Served,
        in_force: list[Rule],
        rows: pl.DataFrame,
        sent: list[tuple[str, Submission]],
        purpose: _Purpose,
    ) -> dict[str, Kept]:
        """Answers, alerts and history are committed together, before any caller is told."""
        context, bundle, schema = self.context, served.bundle, served.bundle.schema
        applied = [rule for rule in in_force if not rule.obstacle(fields_of(bundle), schema.currency)]
        arrivals = None
        if schema.has(Role.TIME):
            arrivals = Arrivals(keeper_of(context, schema), served.source, rows, schema, self._index)
        history, ids = arrivals.history() if arrivals else None, [one.id for _, one in sent]
        arrivals = arrivals if records(context, schema) else None
        new = arrivals.new_records(ids) if arrivals else []
        scored = _scored(served, applied, rows, history)
        # A payment under a new id counts towards a limit even if a stored one is just like it.
        repeats = len(new) < rows.height and velocity_read_by(applied, bundle)
        others = others_than(rows, history, schema) if repeats else history
        verdicts = screen(scored, applied, scored.batch.transactions, others)
        parts = []
        if verdicts.height and files_alerts(context, bundle) and purpose is not _Purpose.PROBE:
            parts = list(filing.drafted(scored, verdicts, keep_model(context.workspace, bundle)))
        identities = arrivals.identities() if arrivals else [None] * len(ids)
        with _writing(context.workspace, purpose) as connection:
            for drafts in parts:
                file_drafts(context, connection, scored, drafts)
            cases = {draft.row: draft.case for drafts in parts for draft in drafts}
            kept = [
                Kept(one.id, one.digest, served.source, caller, now(), {"id": one.id, **answer}, identity)
                for (caller, one), answer, identity in zip(
                    sent, _answers(scored, verdicts, cases), identities, strict=True
                )
            ]
            answers.add(connection, kept)
            recent.add(connection, new)
        return dict(zip(ids, kept, strict=True))


@contextmanager
def _writing(workspace: Workspace, purpose: _Purpose) -> Iterator[sa.Connection]:
    """A rehearsal is undone inside a transaction that still commits, so that a full disk fails it too."""
    with workspace.writing() as connection:
        rehearsal = None if purpose is _Purpose.ANSWER else connection.begin_nested()
        yield connection
        if rehearsal:
            rehearsal.rollback()


def _unanswered(call: Call, digests: dict[str, str]) -> Iterator[tuple[int, Submission]]:
    own: dict[str, str] = {}
    for position, one in enumerate(call.submissions):
        earlier = digests.get(one.id) or own.get(one.id)
        if earlier is None:
            own[one.id] = one.digest
            yield position, one
        elif earlier != one.digest:
            raise Conflict(
                "This id was sent with a different transaction. Give each its own.", position, "id"
            )


def _scored(served: Served, applied: list[Rule], rows: pl.DataFrame, earlier: pl.DataFrame | None) -> Scored:
    bundle = served.bundle
    looks_back = bundle.uses_history or look_at_history(applied, bundle)
    transactions = Transactions(rows, bundle.schema, history_rules(bundle) if looks_back else None, earlier)
    batch = Batch(Conformed.of(rows), transactions)
    return Scored(served.source, bundle, batch, score_batch(bundle, batch))


def _answers(
    scored: Scored, verdicts: pl.DataFrame, cases: dict[int, int | None]
) -> Iterator[dict[str, Any]]:
    alerts = {verdict["row"]: verdict for verdict in verdicts.to_dicts()}
    model = {"model": scored.bundle.version, "simulated": scored.bundle.schema.simulated}
    for row, result in enumerate(scored.results.to_dicts()):
        verdict = alerts.get(row, _NO_ALERT)
        action = Action.HOLD if result["risk_tier"] == Tier.CRITICAL else Action.REVIEW
        stands = row in alerts and not verdict["quietened_by"]
        yield (
            {"action": (action if stands else Action.ALLOW).value}
            | result
            | {"reasons": result["reasons"].split(SEPARATOR) if result["reasons"] else []}
            | {name: verdict[name] for name in _NO_ALERT}
            | {"case": cases.get(row)}
            | model
        )
