"""Answering the scoring API's calls: each id is scored, filed and added to history exactly once."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import polars as pl
import sqlalchemy as sa
from filelock import Timeout
from pydantic_core import to_jsonable_python

from trustguard.data.conform import Conformed
from trustguard.data.facts import facts_of
from trustguard.data.identity import sides
from trustguard.desk import controls
from trustguard.errors import InputError, Unavailable
from trustguard.features.side_tables.lookup import SideTables, table_needed
from trustguard.ledger import store
from trustguard.ledger.index import Index
from trustguard.ledger.records import KEY
from trustguard.ledger.snapshot import Snapshot
from trustguard.memory import release_freed_memory
from trustguard.scoring.problems import SEPARATOR
from trustguard.scoring.verdicts import Recommendation
from trustguard.services.context import Actor, Clearance, Context
from trustguard.services.history import keeper_of
from trustguard.services.ingestion import Arrival, Receipt, applicable_rules, ingest, looking_back
from trustguard.services.labels import take_labels
from trustguard.services.products import scorer_for
from trustguard.services.scoring.scorers import Scorer, serving_scorers
from trustguard.services.scoring.submissions import (
    PROBLEM,
    Conflict,
    Refusal,
    Submission,
    Unknown,
    Unready,
    read_submissions,
    read_together,
)
from trustguard.services.scoring.what_if import typical_row
from trustguard.services.side_tables import tables_of
from trustguard.workspace import idempotency, products
from trustguard.workspace.database import new_id, now
from trustguard.workspace.folder import Workspace
from trustguard.workspace.idempotency import Answered

SERVER = Actor("scoring API", Clearance.ANALYST)
MAX_ROWS_BEHIND = 50_000
"""A round brings its index up to date by this many rows. With more, it reads the files instead."""
_NO_ALERT = {"action": Recommendation.ALLOW.value, "raised_by": None, "suppressed_by": None}


@dataclass(frozen=True)
class Call:
    caller: str
    submissions: Sequence[Submission]
    product: str | None = None


@dataclass(frozen=True)
class Reply:
    answers: list[dict[str, Any]]
    fresh: list[dict[str, Any]]
    """Those that were scored for this call; the others are retries."""


@dataclass(eq=False)
class _Accepted:
    """A call's transactions that have no answer yet."""

    call: Call
    scorer: Scorer
    new: dict[int, Submission]
    rows: pl.DataFrame | None

    @cached_property
    def sides(self) -> dict[int, int]:
        assert self.rows is not None
        return dict(zip(self.new, sides(facts_of(self.rows, self.scorer.bundle.schema)), strict=True))


@dataclass
class _Round:
    """The answers that a round's calls need: those given earlier, and those that it is about to give."""

    answered: dict[str, list[Answered]]
    pending: dict[str, list[tuple[_Accepted, int]]] = field(default_factory=dict)
    read: dict[Submission, tuple[pl.DataFrame, int]] = field(default_factory=dict)
    """For each call that was read together with others, their table and its row there."""

    def answer_to(self, one: Submission, product: str | None) -> dict[str, Any] | None:
        same = (each for each in self.answered.get(one.id, ()) if each.digest == one.digest)
        return next((each.answer for each in same if product in (None, each.product)), None)

    def accept_all(self, calls: Sequence[Call], chosen: list[Scorer | Refusal]) -> list[_Accepted | Refusal]:
        """`chosen` holds each call's model, or why it has none."""
        routed, outcomes = list(zip(calls, chosen, strict=True)), list[_Accepted | Refusal]()
        for scorer in {each.product: each for each in chosen if isinstance(each, Scorer)}.values():
            lone = [
                call.submissions[0] for call, its in routed if its is scorer and len(call.submissions) == 1
            ]
            self.read |= read_together(scorer.bundle, lone)
        for call, its in routed:
            try:
                outcomes.append(its if isinstance(its, Refusal) else self.accept(call, its))
            except Refusal as refusal:
                outcomes.append(refusal)
        return outcomes

    def rows_of(self, accepted: list[_Accepted]) -> pl.DataFrame:
        """One table for them all. Under load, that is mostly the one that they were read in."""
        table, _ = self.read.get(accepted[0].call.submissions[0], (None, 0))
        if table is not None and table.height == len(accepted):
            places = (self.read.get(each.call.submissions[0], (None, 0)) for each in accepted)
            if all(its is table and row == place for place, (its, row) in enumerate(places)):
                return table
        frames = [each.rows for each in accepted if each.rows is not None]
        return pl.concat(frames, how="diagonal_relaxed", rechunk=True) if len(frames) > 1 else frames[0]

    def accept(self, call: Call, scorer: Scorer) -> _Accepted:
        """Raises a refusal, and then nothing of the call is pending."""
        accepted, claims = _Accepted(call, scorer, {}, None), dict[str, list[tuple[_Accepted, int]]]()
        for position, one in enumerate(call.submissions):
            claimed = [
                c for c in (*self.pending.get(one.id, ()), *claims.get(one.id, ())) if c[0].scorer == scorer
            ]
            repeats = any(other.new[place].digest == one.digest for other, place in claimed)
            if not repeats and self.answer_to(one, call.product and scorer.product) is None:
                accepted.new[position] = one
                claims[one.id] = [*claimed, (accepted, position)]
        if accepted.new:
            if len(call.submissions) == 1 and (found := self.read.get(call.submissions[0])):
                accepted.rows = found[0].slice(found[1], 1)
            else:
                accepted.rows = read_submissions(scorer.bundle, accepted.new)
        for position, one in accepted.new.items():
            taken = [each.side for each in self.answered.get(one.id, ()) if each.product == scorer.product]
            rivals = claims[one.id][: claims[one.id].index((accepted, position))]
            if (taken or rivals) and accepted.sides[position] in (
                *taken,
                *(o.sides[place] for o, place in rivals),
            ):
                raise Conflict(
                    "This id was sent with a different transaction. Give each its own.", position, "id"
                )
        for name, claimed in claims.items():
            self.pending[name] = list(dict.fromkeys([*self.pending.get(name, ()), *claimed]))
        return accepted


class Serving:
    """The live models, rules, lists and history are checked every round, so a change needs no restart."""

    def __init__(self, workspace: Workspace) -> None:
        self.context = Context(SERVER, workspace)
        self._indexes: dict[str, Index | None] = {}
        self._served: tuple[object, list[Scorer]] = (None, [])
        self._failed: Sequence[Call] = ()
        self._buffered = Counter[str]()
        """Each product's rows that this server has put in the buffer since it last emptied it."""
        self._advanced: dict[str, bool] = {}
        """Whether a product's latest round since the last upkeep left its index up to date."""

    def scorers(self, listed: Sequence[products.Product] | None = None) -> list[Scorer]:
        """The default first."""
        if listed is None:
            with self.context.workspace.reading() as connection:
                listed = products.listed(connection)
        state = [(each.name, each.live_model, each.conventions) for each in listed]
        if self._served[0] != state:
            self._served = state, serving_scorers(self.context)
        return self._served[1]

    def keep_up(self) -> None:
        """Only speed depends on it: without an index, a call reads its history from the files."""
        workspace, scorers = self.context.workspace, self.scorers()
        with workspace.reading() as connection:
            crowded = store.crowded_buffers(connection)
        filled = [name for name, rows in list(self._buffered.items()) if rows >= store.MAX_BUFFERED_ROWS]
        for product in {*crowded, *filled}:
            with suppress(Timeout), store.sole_writer(workspace, product, timeout=0):
                self._buffered[product] = 0
                store.compact(workspace, product)
                release_freed_memory()
        for product in self._indexes.keys() - {scorer.product for scorer in scorers}:
            del self._indexes[product]
        for scorer in scorers:
            schema, keeper = scorer.bundle.schema, keeper_of(self.context, scorer.bundle.schema)
            _ = tables_of(self.context, scorer.product, schema).indexes  # Ready before a call needs them.
            obstacles = applicable_rules(self.context, scorer.product, scorer.bundle)
            applied = [rule for rule, obstacle in obstacles.items() if not obstacle]
            rules, held = looking_back(scorer.bundle, applied, ready=True), self._indexes.get(scorer.product)
            serves = held is not None and held.serves(schema, rules)
            if serves and self._advanced.pop(scorer.product, False):
                continue  # Catching up beside the rounds could put an older index in the place of theirs.
            index = held.caught_up(keeper) if held and serves else None
            if index is None:
                self._indexes[scorer.product] = held = None  # Its memory is needed for the next.
                index = Index.of(Snapshot.of(keeper, scorer.product, schema), rules)
                release_freed_memory()
            if index is not held:
                self._indexes[scorer.product] = index

    def answer(self, calls: Sequence[Call]) -> list[Reply | Refusal]:
        """Calls that arrived together are scored as one batch. Each is carried out whole or refused whole."""
        try:
            # Another server may commit one of these ids first. The next round then finds its answer.
            for _ in range(sum(len(call.submissions) for call in calls)):
                with suppress(sa.exc.IntegrityError):
                    return self._round(calls)
            return self._round(calls)
        except Unavailable:
            self._failed = calls
            raise

    def rehearse(self) -> None:
        """Score a typical payment of each product and keep nothing of it. This raises whatever scoring would.

        Damage may touch only some payments, so the last calls that met an outage are tried until they pass.
        """
        if failed := self._failed:
            with suppress(sa.exc.IntegrityError):  # Their retry has just been answered.
                self._round(failed, rehearsal=True)
            self._failed = ()
        for scorer in self.scorers():
            self._tables(scorer)
            typical = Submission(new_id(), to_jsonable_python(typical_row(scorer.bundle)))
            self._round([Call(SERVER.name, [typical], scorer.product)], rehearsal=True)

    def label(self, context: Context, told: Sequence[tuple[str, bool]], product: str | None) -> int:
        """Labels for ids that were scored here. Returns how many say something new."""
        scorers = self.scorers()
        named = product and scorer_named(scorers, product, ()).product
        with context.workspace.reading() as connection:
            answered = idempotency.find(connection, [name for name, _ in told])
        schemas, by_product = (
            {s.product: s.bundle.schema for s in scorers},
            dict[Any, list[tuple[int, bool]]](),
        )
        for position, (name, fraud) in enumerate(told):
            found = [each for each in answered.get(name, ()) if not named or each.product == named]
            if not found:
                raise Unknown(
                    "The API has scored no transaction with this id. Score it first.", position, "id"
                )
            if len({each.product for each in found}) > 1:
                raise Refusal(
                    "Several products have a transaction with this id. Name the product.", position, "id"
                )
            if found[0].key is None or found[0].product not in schemas:
                message = "This transaction is in no live product's history, so it cannot take a label."
                raise Unknown(message, position, "id")
            by_product.setdefault((found[0].product, schemas[found[0].product]), []).append(
                (found[0].key, fraud)
            )
        return take_labels(context, by_product)

    def _round(self, calls: Sequence[Call], *, rehearsal: bool = False) -> list[Reply | Refusal]:
        with self.context.workspace.reading() as connection:
            listed, revision = controls.products_and_revision(connection)
            revision = controls.at_revision(self.context.workspace, connection, revision).revision
            known = _Round(
                idempotency.find(connection, [one.id for call in calls for one in call.submissions])
            )
            scorers, tables = self.scorers(listed), dict[str, SideTables]()
            chosen: list[Scorer | Refusal] = []
            for call in calls:
                try:
                    scorer = scorer_named(scorers, call.product, call.submissions[0].transaction)
                    if scorer.product not in tables:
                        tables[scorer.product] = self._tables(scorer, connection)
                    chosen.append(scorer)
                except Refusal as refusal:
                    chosen.append(refusal)
        outcomes = known.accept_all(calls, chosen)
        revisions = {product.name: product.revision for product in listed}
        for scorer in scorers:
            accepted = [
                each
                for each in outcomes
                if isinstance(each, _Accepted) and each.scorer == scorer and each.new
            ]
            if not accepted:
                continue
            for answered in self._decide(
                scorer,
                accepted,
                known.rows_of(accepted),
                tables[scorer.product],
                revisions,
                revision,
                rehearsal,
            ):
                known.answered.setdefault(answered.id, []).append(answered)
        return [outcome if isinstance(outcome, Refusal) else _reply(known, outcome) for outcome in outcomes]

    def _tables(self, scorer: Scorer, connection: sa.Connection | None = None) -> SideTables:
        tables = tables_of(self.context, scorer.product, scorer.bundle.schema, connection)
        if missing := tables.missing:
            raise Unready(str(table_needed(missing, tables.remedy)), None)
        return tables

    def _decide(
        self,
        scorer: Scorer,
        accepted: list[_Accepted],
        rows: pl.DataFrame,
        tables: SideTables,
        revisions: dict[str, int],
        controls_revision: controls.Revision,
        rehearsal: bool,
    ) -> list[Answered]:
        """Answers, alerts and history are committed together, before any caller is told."""
        sent = [(each.call.caller, one) for each in accepted for one in each.new.values()]
        answers: list[Answered] = []

        def keep_answers(connection: sa.Connection, receipt: Receipt) -> None:
            facts = receipt.assessment.scored.facts
            keys = facts[KEY].to_list() if receipt.counts else [None] * facts.height
            at = now()
            answers[:] = [
                Answered(one.id, scorer.product, side, one.digest, caller, at, {"id": one.id, **answer}, key)
                for (caller, one), answer, side, key in zip(
                    sent, _answers(receipt), sides(facts), keys, strict=True
                )
            ]
            idempotency.add(connection, answers)

        index, keeper = self._indexes.get(scorer.product), keeper_of(self.context, scorer.bundle.schema)
        if index and (
            keeper != self.context.workspace or index.product.revision != revisions.get(scorer.product, 0)
        ):
            index = index.caught_up(keeper, MAX_ROWS_BEHIND)
            self._indexes[scorer.product] = index or self._indexes.get(scorer.product)
        read = tables.joined(replace(Conformed.of(rows), problems=rows[PROBLEM]))
        ids = [one.id for _, one in sent]
        arrival = Arrival(
            scorer.product, scorer.bundle, read, call_ids=ids, revision=controls_revision, tables=tables
        )
        if sent[0][0] == SERVER.name and rehearsal:  # PostgreSQL would use up a case number for a probe.
            arrival = replace(arrival, files_alerts=False)
        receipt = ingest(self.context, arrival, index=index, finish=keep_answers, rehearsal=rehearsal)
        if receipt.counts and not rehearsal:
            self._buffered[scorer.product] += len(sent)
            self._advanced[scorer.product] = receipt.index is not None
            if receipt.index:
                self._indexes[scorer.product] = receipt.index
        return answers


def scorer_named(scorers: list[Scorer], product: str | None, fields: Any) -> Scorer:
    try:
        return scorer_for(scorers, product, fields)
    except Unavailable:
        raise
    except InputError as error:
        raise Unknown(str(error), None, "product") from error


def _reply(known: _Round, accepted: _Accepted) -> Reply:
    product = accepted.call.product and accepted.scorer.product
    answers = [known.answer_to(one, product) or {} for one in accepted.call.submissions]
    return Reply(answers, [answers[position] for position in accepted.new])


def _answers(receipt: Receipt) -> Iterator[dict[str, Any]]:
    scored = receipt.assessment.scored
    verdicts = {verdict["row"]: verdict for verdict in receipt.assessment.verdicts.to_dicts()}
    cases = {new.alert[KEY]: new.case for new in receipt.alerts}
    model = {"model": scored.bundle.version, "simulated": scored.bundle.schema.simulated}
    for row, (result, key) in enumerate(zip(scored.results.to_dicts(), scored.facts[KEY], strict=True)):
        verdict = verdicts.get(row, _NO_ALERT)
        yield (
            {"action": verdict["action"]}
            | result
            | {"reasons": result["reasons"].split(SEPARATOR) if result["reasons"] else []}
            | {
                "raised_by": verdict["raised_by"],
                "quietened_by": verdict["suppressed_by"],
                "case": cases.get(key),
            }
            | model
        )
