"""Answering a question about a case from its record, with the provisions that its duties rest on."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from trustguard.data.masking import masked_values
from trustguard.desk.cases import Alert
from trustguard.progress import Progress, silent
from trustguard.reports.answers.answering import asked, citing, from_library, not_reworded, reworded
from trustguard.reports.answers.results import Answer
from trustguard.reports.answers.selection import best_excerpts
from trustguard.reports.answers.topics import LIBRARY, topic_of
from trustguard.reports.results import Report
from trustguard.retrieval.library import Library
from trustguard.services.context import Clearance, Context
from trustguard.services.desk import cases
from trustguard.services.desk.cases import CaseFile
from trustguard.services.regulations.library import library
from trustguard.services.regulations.reports import llm_wanted, llm_writer

MAX_STEPS = 5
_EFT_ACT = "eft-act"
_OF_AN_STR = re.compile(r"(?i)\b(STRs?|SARs?|FMU|goAML|suspici\w+|tip\w*[ -]off|financial monitoring)\b")


@dataclass(frozen=True)
class _Reply:
    sentences: Sequence[str]
    cites: Sequence[tuple[str, str]] = ()
    """Each a document's key and a provision's number."""


def ask_about_case(
    context: Context,
    number: int,
    question: str,
    earlier: Sequence[str] = (),
    *,
    alert: Alert | None = None,
    llm: bool | None = None,
    progress: Progress = silent,
) -> Answer:
    """`alert` is the transaction that is meant, by default the one with the largest expected loss.

    A language model words only the provisions. It gets nothing of the case but the names of its findings.
    """
    context.require(Clearance.ANALYST)
    start, file, held = asked(question, earlier), cases.open_file(context, number), library(context)
    report = cases.report_on(context, file.case, alert or file.alerts[0])
    # A follow-up may turn to another part of the record: "and why was it flagged?"
    topic = LIBRARY if held.lacking(start.read_as, by_topic=False) else topic_of(start.question)
    if topic == LIBRARY:
        held.prepare(progress)
        answer = from_library(start, held)
    else:
        answer = _from_record(
            replace(start, read_as=start.question, follows=""), held, _TOPICS[topic](file, report)
        )
    if topic in ("clocks", "steps"):
        touched = held.lacking(start.read_as, [finding.key for finding in report.findings])
        answer = replace(
            answer, missing=tuple(each for each in touched if not _OF_AN_STR.search(each.notice))
        )
    answer = replace(answer, facts=masked_values(answer.facts))
    if not answer.excerpts or not llm_wanted(context, llm):
        return answer
    # Even asking about an STR in a case could disclose one (AML Act, section 34).
    if _OF_AN_STR.search(f"{answer.read_as} {answer.text}"):
        return not_reworded(answer, "nothing about a case's STR leaves this machine")
    findings = [f.label for f in report.findings if not _OF_AN_STR.search(f"{f.key} {f.label}")]
    writer = llm_writer(context, llm, "an answer")
    return reworded(answer, writer, findings) if writer else answer


def _from_record(start: Answer, held: Library, reply: _Reply) -> Answer:
    provisions = filter(None, (held.provision(*place) for place in dict.fromkeys(reply.cites)))
    excerpts = [best_excerpts(held, start.question, [provision])[0] for provision in provisions]
    return citing(replace(start, facts=tuple(reply.sentences)), held, excerpts)


def _clocks(file: CaseFile, _: Report) -> _Reply:
    case = file.case
    if case.notice_on is None:
        none = "No dispute is recorded in this case, so no clock is running. Record one if the customer has complained."
        return _Reply([none], [(_EFT_ACT, "section 36(2)")])
    owed = [f"{each.duty} by {_when(each.due)} ({each.basis})." for each in file.deadlines]
    notice = f"The customer disputed it on {_when(case.notice_on)}."
    if case.by_cheque:
        notice += " The EFT Act does not cover cheques, so its clocks do not run."
    elif not owed:
        notice += " No clock is still running."
    return _Reply([*owed, notice], [(_EFT_ACT, d.provision) for d in file.deadlines if d.provision])
