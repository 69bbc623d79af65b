"""What the visitor is working on: a model, a transaction being tried out, and the one last explained."""

from collections.abc import Callable
from dataclasses import dataclass, field

import streamlit as st

from trustguard import shipped
from trustguard.data.schema import Column
from trustguard.errors import InputError
from trustguard.scoring.balances import MOVES_BALANCES, settle
from trustguard.scoring.results import Explanation
from trustguard.services.context import Context
from trustguard.services.jobs.runs import list_jobs
from trustguard.services.products import has_several_products
from trustguard.services.scoring.scorers import Scorer, list_scorers
from trustguard.services.scoring.what_if import Example, Row, examples, find_example, try_transaction
from trustguard.ui.components.address import choose_subject, go, show_subject, subject
from trustguard.ui.components.session import session
from trustguard.ui.components.widgets import plain, simulated_badge

PAYMENT, TRANSACTION = "payment", "transaction"
"""The subjects of the Score page and of the Report page. The second also says what scored it."""
BY_MODEL, IN_BATCH = "model", "batch"
GONE = "That transaction is no longer here: its model, dataset or scored file was deleted. Score another."


@dataclass
class Draft:
    """The transaction in the Score page's form, with what has been changed in it."""

    scorer: Scorer
    start: Example
    edits: Row = field(default_factory=dict)
    probability: float | None = None
    before: float | None = None
    """The probability before the last edit."""

    @property
    def row(self) -> Row:
        return self.start.row | self.edits

    def edit(self, column: Column, value: object) -> None:
        row = self.row | {column.name: value}
        self.edits = settle(row, self.scorer.bundle) if column.role in MOVES_BALANCES else row
        self.before = self.probability

    def explained(self, context: Context) -> Explanation:
        original = self.start.row if self.edits else None
        explanation = try_transaction(context, self.scorer, self.row, instead_of=original)
        self.probability = explanation.probability
        return explanation


def choose_scorer(context: Context) -> Scorer:
    """The product and its model, each a choice where there are several. By default, the live one."""
    listed = list_scorers(context)
    if has_several_products(context):
        names = {scorer.product: scorer.product for scorer in listed}
        product = choose_subject(
            "product", "Product", names, resets=["model", PAYMENT], label_visibility="collapsed", width=170
        )
        listed = [scorer for scorer in listed if scorer.product == product]
    scorers = {scorer.key: scorer for scorer in listed}
    chosen = default = next(iter(scorers))
    if len(scorers) > 1:
        titles = {
            key: f"{scorer.name} (live)" if scorer.live else scorer.name for key, scorer in scorers.items()
        }
        chosen = choose_subject(
            "model",
            "Model",
            titles,
            default=default,
            resets=[PAYMENT],
            label_visibility="collapsed",
            width=310,
        )
    scorer = scorers[chosen]
    if not (any(each.live for each in listed) or scorer.path.is_relative_to(shipped.MODELS)):
        st.badge(
            "No model is live: this one is not promoted",
            icon=":material/warning:",
            color="orange",
            help=f"This page uses {plain(scorer.name)}. The API and `ingest` do not, until you promote it "
            "on the Models page.",
        )
    return scorer


def follow_live_model(product: str) -> None:
    """The pages that score turn to this product and its live model."""
    session().memory.put("product", product)
    session().memory.put("model", None)


def mark_if_simulated(simulated: bool) -> None:
    if simulated:
        simulated_badge("Scored by a model trained on simulated data")


def examples_for(context: Context, scorer: Scorer) -> list[Example]:
    if st.session_state.get("examples", (None,))[0] != scorer:
        st.session_state["examples"] = scorer, examples(context, scorer)
    return st.session_state["examples"][1]


def current_draft(context: Context, scorer: Scorer) -> Draft:
    """The Score page's transaction: the one in the address, or else the first example."""
    draft = _draft(context, scorer, subject(PAYMENT) or "") or _first_draft(context, scorer)
    show_subject(PAYMENT, draft.start.reference)
    remember_transaction(BY_MODEL, scorer.key, draft.start.reference)
    return draft


def begin(scorer: Scorer, start: Example) -> None:
    """Put a transaction into the Score page's form, without any earlier edits."""
    session().memory.put(("draft", scorer.key, start.reference), Draft(scorer, start))
    go(payment=start.reference)


def remember_transaction(kind: str, holder: str, row: object) -> None:
    """Say what the Report page should open on. `holder` is a model's key, or a batch's id."""
    session().memory.put(TRANSACTION, f"{kind}~{holder}~{row}")
    session().memory.put("on", None)


@dataclass(frozen=True)
class Shown:
    """The Report page's transaction."""

    reference: str
    explanation: Explanation
    edited_from: Row = field(default_factory=dict)
    """For a what-if: each column that was edited, with its real value."""


def current_transaction(context: Context) -> Shown:
    """The one in the address, else the last on the Score or Batch page, else the first example."""
    shown = _found(context, subject(TRANSACTION) or "")
    if shown is None:
        if session().asked.get(TRANSACTION):
            raise InputError(GONE)
        shown = _of_draft(context, _first_draft(context, list_scorers(context)[0]))
    show_subject(TRANSACTION, shown.reference)
    return shown


def _found(context: Context, reference: str) -> Shown | None:
    kind, _, rest = reference.partition("~")
    holder, _, row = rest.rpartition("~")
    if kind == IN_BATCH:
        from trustguard.services.scoring.batches import (  # The Score page starts sooner without it.
            BatchRun,
            batch_job,
        )

        jobs = (job for job in list_jobs(context, batch_job, limit=None) if job.id == holder and job.result)
        if (job := next(jobs, None)) and row.isdecimal():
            return Shown(reference, _once(reference, lambda: BatchRun(context, job).explain(int(row[:18]))))
        return None
    scorer = next((scorer for scorer in list_scorers(context) if scorer.key == holder), None)
    draft = _draft(context, scorer, row) if scorer else None
    return _of_draft(context, draft) if draft else None


def _of_draft(context: Context, draft: Draft) -> Shown:
    reference = f"{BY_MODEL}~{draft.scorer.key}~{draft.start.reference}"
    # An edit that was typed just before a quick click on the link can arrive after the page has opened.
    explanation = _once(f"{reference} {draft.edits!r}", lambda: draft.explained(context))
    real = draft.start.row
    return Shown(
        reference,
        explanation,
        {name: real.get(name) for name, value in draft.edits.items() if value != real.get(name)},
    )


def _once(name: str, explain: Callable[[], Explanation]) -> Explanation:
    """History may grow while the page is open. Its report must not change under the reader."""
    results = session().results
    return results[name] if name in results else results.setdefault(name, explain())


def _first_draft(context: Context, scorer: Scorer) -> Draft:
    first = examples_for(context, scorer)[0]
    return _draft(context, scorer, first.reference) or Draft(scorer, first)


def _draft(context: Context, scorer: Scorer, reference: str) -> Draft | None:
    memory, name = session().memory, ("draft", scorer.key, reference)
    if not memory.get(name) and (start := find_example(context, scorer, reference)):
        memory.put(name, Draft(scorer, start))
    return memory.get(name)
