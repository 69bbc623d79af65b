"""Putting entities on a list from wherever they are shown, and showing their entries there."""

from collections.abc import Hashable, Sequence
from datetime import date, timedelta
from functools import partial

import streamlit as st

from trustguard.data.display import clipped
from trustguard.desk.lists import ListEntry, ListName
from trustguard.features.entity_names import EntityName
from trustguard.services.context import Clearance, Context
from trustguard.services.desk.lists import MAX_REASON_LENGTH, add_entries, entries_of, remove_entries
from trustguard.ui.components.actions import Action
from trustguard.ui.components.fields import remembered
from trustguard.ui.components.widgets import plain
from trustguard.ui.desk.common import day

DONE = {ListName.BLOCK: "Blocked", ListName.WATCH: "Watched", ListName.ALLOW: "Allowed"}
MEANINGS = {
    ListName.BLOCK: "Its payments, in and out, are declined from now on.",
    ListName.WATCH: "Its payments go through, and each is filed for review.",
    ListName.ALLOW: "The model's alerts on its payments are suppressed. Rules still apply.",
}
COLOURS = {ListName.BLOCK: "red", ListName.WATCH: "orange", ListName.ALLOW: "blue"}
_PERIODS = {"No end": 0, "1 day": 1, "7 days": 7, "30 days": 30, "90 days": 90, "1 year": 365}
_MAX_SHOWN = 6


def offer_listing(
    context: Context,
    entities: Sequence[EntityName],
    *,
    case: int | None = None,
    label: str = "Block or watch",
    together: bool = False,
    titles: Sequence[str] = (),
) -> None:
    """A button for each entity, or with `together` one for all that are ticked. `titles` say what each is."""
    named = dict(zip(entities, titles or [entity.title for entity in entities], strict=True))
    if not named:
        return
    form = ("listing", case, tuple(named))
    with (
        Action(context, on=form).popover(label, icon=":material/block:"),
        st.container(width=540, gap="xsmall"),
    ):
        name, reason, until = ask_for_terms(form, reason=f"Case {case}" if case else "")
        listed = {
            e.entity
            for e in entries_of(context, list(named))
            if e.list_name is name and e.in_force(date.today())
        }

        def offer(chosen: Sequence[EntityName], words: str, *, disabled: bool) -> None:
            Action(context, clearance_for(name), on=(form, name, tuple(chosen))).button(
                words,
                partial(add_entries, context, name, chosen, reason, until=until, case=case),
                f"{DONE[name]}.",
                type="primary",
                disabled=disabled,
            )

        if together:
            with st.container(height=240 if len(named) > _MAX_SHOWN else "content", gap=None, border=False):
                ticked = [
                    entity
                    for entity, title in named.items()
                    if remembered(st.checkbox, plain(title), name=(form, entity), default=True)
                ]
            offer(ticked, f"{name.capitalize()} {len(ticked):,}", disabled=not ticked)
            return
        for entity, title in named.items():
            with st.container(horizontal=True, vertical_alignment="center", wrap=False):
                st.markdown(plain(title), width="stretch")
                offer(
                    [entity], DONE[name] if entity in listed else name.capitalize(), disabled=entity in listed
                )


def ask_for_terms(form: Hashable, *, reason: str = "") -> tuple[ListName, str, date | None]:
    """Which list, why, and until when."""
    with st.container(horizontal=True, vertical_alignment="top", gap="xsmall"):
        name = remembered(
            st.segmented_control,
            "List",
            list(ListName),
            name=(form, "list"),
            default=ListName.BLOCK,
            format_func=str.capitalize,
            required=True,
        )
        period = remembered(st.selectbox, "For", _PERIODS, name=(form, "for"), default="No end", width=110)
        why = remembered(
            st.text_input, "Reason", name=(form, "why"), default=reason, max_chars=MAX_REASON_LENGTH
        )
    st.caption(MEANINGS[name])
    return name, why, date.today() + timedelta(_PERIODS[period]) if _PERIODS[period] else None


def clearance_for(name: ListName) -> Clearance:
    return Clearance.SCIENTIST if name is ListName.ALLOW else Clearance.ANALYST


def show_entries_of(context: Context, entities: Sequence[EntityName]) -> None:
    """Nothing is drawn if none of them is on a list."""
    entries = entries_of(context, entities)
    for entry in entries[:_MAX_SHOWN]:
        with st.container(horizontal=True, vertical_alignment="center", gap="xsmall", wrap=False):
            told = f"{clipped(entry.reason, 80)} · {entry.added_by}"
            st.markdown(
                f"{badge(entry)} {plain(entry.entity.title)} :gray[· {plain(told)} ]", width="stretch"
            )
            offer_removal(context, [entry], type="tertiary")
    if len(entries) > _MAX_SHOWN:
        st.caption(f"And {len(entries) - _MAX_SHOWN:,} more, under Lists on the Rules page.")


def offer_removal(context: Context, entries: Sequence[ListEntry], **look: str) -> None:
    action = Action(context, on=tuple(entry.number for entry in entries))
    with action.popover("Remove", **look), st.container(width=360):
        reason = remembered(st.text_input, "Why it is removed", name=("unlisting", action.on), default="")
        action.button(
            "Take off the list", partial(remove_entries, context, entries, reason), "Removed.", type="primary"
        )


def badge(entry: ListEntry) -> str:
    until = f" until {day(entry.until)}" if entry.until else ""
    if not entry.in_force(date.today()):
        return f":gray-badge[Was {DONE[entry.list_name].lower()}{until}]"
    return f":{COLOURS[entry.list_name]}-badge[{DONE[entry.list_name]}{until}]"
