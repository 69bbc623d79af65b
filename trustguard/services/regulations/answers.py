"""Answering a question from the workspace's library."""

from collections.abc import Sequence

from trustguard.reports.answers.answering import asked, from_library, reworded
from trustguard.reports.answers.results import Answer
from trustguard.services.context import Clearance, Context
from trustguard.services.regulations.library import library
from trustguard.services.regulations.reports import llm_writer


def ask_library(
    context: Context, question: str, earlier: Sequence[str] = (), *, llm: bool | None = None
) -> Answer:
    """`earlier` are the questions before it, oldest first. `llm` overrules TRUSTGUARD_LLM_WRITER."""
    context.require(Clearance.ANALYST)
    answer = from_library(asked(question, earlier), library(context))
    writer = llm_writer(context, llm, "an answer") if answer.excerpts else None
    return reworded(answer, writer) if writer else answer
