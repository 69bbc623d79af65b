"""What the visitor is working on: a model, a transaction being tried out, and the one last explained."""

from dataclasses import dataclass, field

import streamlit as st

from trustguard.data.schema import Column, Role
from trustguard.scoring.balances import settle
from trustguard.scoring.results import Explanation
from trustguard.services.context import Context
from trustguard.services.scorers import Scorer, list_scorers
from trustguard.services.scoring import Example, Row, examples, try_transaction
from trustguard.ui.widgets import simulated_badge

TRANSACTION, DRAFT, MODEL = "current_transaction", "draft", "model"
MOVES_BALANCES = (Role.AMOUNT, Role.TYPE, Role.BALANCE_BEFORE, Role.COUNTERPARTY_BALANCE_BEFORE)


@dataclass
class Draft:
    """The transaction in the Score page's form."""

    scorer: Scorer
    examples: list[Example]
    start: Example
    edits: Row = field(default_factory=dict)
    probability: float | None = None
    before: float | None = None
    """The probability before the last edit."""

    @property
    def row(self) -> Row:
        return self.start.row | self.edits

    def begin(self, start: Example) -> None:
        self.start, self.edits, self.before = start, {}, None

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
    """The model to score with, offered as a choice where there are several. A promotion resets the choice."""
    scorers = {scorer.key: scorer for scorer in list_scorers(context)}
    chosen = default = next(iter(scorers))
    if len(scorers) > 1:
        chosen = st.selectbox(
            "Model",
            scorers,
            format_func=lambda key: scorers[key].name + " (live)" * scorers[key].live,
            key=f"{MODEL}_{default}",
            persist_state="session",
            label_visibility="collapsed",
            width=280,
        )
    return scorers[chosen]


def mark_if_simulated(simulated: bool) -> None:
    if simulated:
        simulated_badge("Scored by a model trained on simulated data")


def draft_for(context: Context, scorer: Scorer) -> Draft:
    draft = st.session_state.get(DRAFT)
    if draft is None or draft.scorer != scorer:
        offered = examples(context, scorer)
        draft = st.session_state[DRAFT] = Draft(scorer, offered, offered[0])
    return draft


def remember_transaction(explanation: Explanation) -> None:
    st.session_state[TRANSACTION] = explanation


def current_transaction(context: Context) -> Explanation:
    """The transaction last opened on the Score or Batch page; before that, the Score page's first example."""
    if TRANSACTION not in st.session_state:
        remember_transaction(draft_for(context, list_scorers(context)[0]).explained(context))
    return st.session_state[TRANSACTION]
