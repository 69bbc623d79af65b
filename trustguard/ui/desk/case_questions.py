"""The Case page's Ask tab."""

from datetime import datetime
from functools import partial

import streamlit as st

from trustguard.desk.cases import Alert
from trustguard.reports.results import MARKING
from trustguard.services.context import Context
from trustguard.services.desk.cases import CaseFile
from trustguard.services.desk.questions import ask_about_case
from trustguard.services.regulations.library import library
from trustguard.ui.regulations.conversation import Conversation

EXAMPLES = (
    "When is our answer due?",
    "Must we file an STR here?",
    "Why was this flagged?",
    "What should I do next?",
)


def show_case_questions(context: Context, file: CaseFile, alert: Alert) -> None:
    case = file.case
    conversation = Conversation("case_asked", ("case", case.number))
    questions = conversation.ask("Question", "Ask about this case, or about the rules that apply to it")
    if not questions:
        conversation.offer(EXAMPLES)
        return
    overdue = [deadline.at < datetime.now().astimezone() for deadline in file.deadlines]
    version = (case, alert, file.deadlines, overdue, library(context))
    conversation.answer(
        context, questions, partial(ask_about_case, context, case.number, alert=alert), version
    )
    st.caption(MARKING)
