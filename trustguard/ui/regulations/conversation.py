"""The question box and its answer, for the Regulations page and for a case."""

import secrets
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path

import streamlit as st

from trustguard.reports.answers.answering import MAX_QUESTION_LENGTH
from trustguard.reports.answers.excerpts import Excerpt
from trustguard.reports.answers.follow_ups import MAX_TURNS
from trustguard.reports.answers.results import Answer
from trustguard.reports.results import SUMMARY_LABEL
from trustguard.services.context import Context
from trustguard.services.regulations.reports import may_use_llm
from trustguard.ui.components import address
from trustguard.ui.components.fields import field, remembered
from trustguard.ui.components.session import session
from trustguard.ui.components.widgets import plain
from trustguard.workspace.settings import load_settings

Questions = tuple[str, ...]


@dataclass(frozen=True)
class Conversation:
    """A question may tell of a customer, so the address holds only a random name for each turn.

    The browser's memory holds its words, and those of the questions before it.
    """

    subject: str
    """The name in the address."""
    about: Hashable

    def ask(self, label: str, placeholder: str) -> Questions:
        """Draw the box. Gives this turn's question last, after those that it may follow up."""
        turn = address.subject(self.subject)
        questions: Questions = session().memory.get((self.about, "turn", turn), ())
        address.show_subject(self.subject, turn if questions else None)
        field(
            st.text_input,
            label,
            name=(self.about, "question", turn),  # After Back, a shared box would ask its text again.
            value=questions[-1] if questions else "",
            on_change=lambda text: self._turn_to((*questions, text) if text.strip() else ()),
            max_chars=MAX_QUESTION_LENGTH,
            placeholder=placeholder,
            icon=":material/search:",
            label_visibility="collapsed",
        )
        return questions

    def offer(self, examples: Sequence[str]) -> None:
        with st.container(horizontal=True):
            for example in examples:
                st.button(example, on_click=self._turn_to, args=((example,),))

    def answer(
        self, context: Context, questions: Questions, answer_to: Callable[..., Answer], version: object
    ) -> Answer:
        """Show the answer. It is worked out again only when something that it depends on has changed."""
        shown, footer = st.container(gap="xsmall"), st.container(horizontal=True, vertical_alignment="center")
        footer.caption("To follow up, type the next question in the same box.", width="stretch")
        with footer:
            llm = _ask_for_llm(context)
        inputs, name = (self.about, questions, llm, version), f"answer_{self.subject}"
        with shown:
            if st.session_state.get(name, (None,))[0] != inputs:
                with st.spinner("Waiting for the language model" if llm else "Reading the provisions"):
                    st.session_state[name] = inputs, answer_to(questions[-1], questions[:-1], llm=llm)
            answer: Answer = st.session_state[name][1]
            if answer.follows:
                with st.container(horizontal=True, vertical_alignment="center"):
                    st.caption(f"Read as a follow-up: {plain(answer.read_as)}", width="content")
                    st.button(
                        "Ask it by itself", type="tertiary", on_click=self._turn_to, args=(questions[-1:],)
                    )
            _show_answer(answer)
        return answer

    def _turn_to(self, questions: Questions) -> None:
        turn = secrets.token_hex(4) if questions else None
        session().memory.put((self.about, "turn", turn), questions[-MAX_TURNS:])
        address.go(None, **{self.subject: turn})


def edition_label(edition: str) -> str:
    return f"{edition} edition" if edition else "undated"


def _ask_for_llm(context: Context) -> bool:
    settings = load_settings()
    return may_use_llm(context) and remembered(
        st.toggle,
        "Word it with a language model",
        name=("answer", "llm"),
        default=settings.llm_writer,
        help=plain(
            f"Sends your question and the quoted provisions to {settings.llm_model}. Card, account and phone "
            "numbers are masked, but names are not: leave them out."
        ),
    )


def _show_answer(answer: Answer) -> None:
    if answer.text:
        st.html(Path(__file__).with_name("answer.css"))
        with st.container(border=True):
            st.html(f'<div class="tg-answer" dir="auto">{_answer_html(answer)}</div>')
    else:
        st.info(
            "Nothing in the library answers this. Try other words, or add the circular or policy that covers "
            "it under Documents on the Regulations page.",
            icon=":material/search_off:",
        )
    for notice in filter(None, (answer.superseded, *answer.notices)):
        st.warning(plain(notice), icon=":material/info:")
    for document in answer.missing:
        st.warning(plain(document.notice), icon=":material/unknown_document:")


def _answer_html(answer: Answer) -> str:
    parts = [f"<p>{escape(fact)}</p>" for fact in answer.facts]
    if answer.facts and answer.excerpts:
        parts.append("<hr>")
    if answer.wording:
        worded = " ".join(f"{escape(claim.text)} [{claim.citation}]" for claim in answer.wording)
        note = f"Worded by {escape(answer.writer)}. Its figures and quotations were checked against these:"
        parts.append(f'<p>{worded}</p><p class="tg-source">{note}</p>')
    for number, excerpt in enumerate(answer.excerpts, 1):
        parts.append(_excerpt_html(excerpt, f"[{number}] " if answer.wording else ""))
    return "".join(parts)


def _excerpt_html(excerpt: Excerpt, number: str) -> str:
    source = excerpt.whole
    name = escape(f"{number}{source.short_title}, {source.place} · {edition_label(source.edition)}")
    if source.official:
        return f'<blockquote>{escape(source.text)}</blockquote><p class="tg-source">{name}</p>'
    return f'<p>{escape(source.text)}</p><p class="tg-source"><b>{SUMMARY_LABEL}</b> · {name}</p>'
