"""The pages, grouped by who uses them. A visitor is shown only those that their role can use."""

from collections.abc import Collection

import streamlit as st

from trustguard.services.context import Clearance, Context
from trustguard.services.desk.strs import is_officer

_SECTIONS = {
    "": {"Home": "home"},
    "Analysts": {
        "Queue": "inbox",
        "Case": "work",
        "Profile": "person_search",
        "Score": "bolt",
        "Batch": "upload_file",
        "Report": "description",
        "Regulations": "gavel",
    },
    "Managers": {
        "Monitoring": "monitoring",
        "Rules": "rule",
        "STRs": "flag",
        "Audit": "receipt_long",
        "Admin": "admin_panel_settings",
    },
    "Data scientists": {
        "Data": "database",
        "Train": "model_training",
        "Models": "leaderboard",
        "GAN": "scatter_plot",
    },
}
"""Each page's title and icon. Its script in `pages/` and its address are the title in lower case."""
_NEEDS = {
    "train": Clearance.SCIENTIST,
    "gan": Clearance.SCIENTIST,
    "audit": Clearance.ADMIN,
    "admin": Clearance.ADMIN,
}
_HIDDEN = "hidden_pages"


def choose_page() -> st.Page:
    """The page that is asked for. Nobody is known yet, so the menu is that of this tab's last run."""
    return _draw(st.session_state.get(_HIDDEN, {*_NEEDS, "strs"}))


def admit_to(context: Context, page: str) -> None:
    """Fit the menu to the visitor, and refuse a page that it hides. The STRs page has its own refusal."""
    hidden = {name for name, needs in _NEEDS.items() if context.actor.clearance < needs}
    if not is_officer(context):
        hidden.add("strs")
    if st.session_state.get(_HIDDEN) != hidden:
        _draw(hidden)
        st.session_state[_HIDDEN] = hidden
    context.require(_NEEDS.get(page, Clearance.ANALYST))


def _draw(hidden: Collection[str]) -> st.Page:
    def page(title: str, icon: str) -> st.Page:
        name = title.lower()
        return st.Page(
            f"pages/{name}.py",
            title=title,
            icon=f":material/{icon}:",
            default=name == "home",
            visibility="hidden" if name in hidden else "visible",
        )

    sections = {who: [page(*each) for each in pages.items()] for who, pages in _SECTIONS.items()}
    return st.navigation(sections, expanded=True)
