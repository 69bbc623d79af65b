"""The way to an entity's profile from any page. Its address shows nothing of the entity."""

import json
from collections.abc import Callable, Hashable
from html import escape
from typing import TypeVar
from urllib.parse import urlencode

import streamlit as st

from trustguard.desk.cases import Case
from trustguard.features.entity_names import EntityName
from trustguard.services.context import Context
from trustguard.ui.components.address import DEMO, OWN, WORKSPACE, go
from trustguard.ui.components.session import session
from trustguard.workspace.sealing import sealed, unsealed

PAGE, ENTITY = "profile", "entity"
Result = TypeVar("Result")


def go_to_profile(context: Context, name: EntityName) -> None:
    """From an action or a callback."""
    go(PAGE, **{ENTITY: token_of(context, name)}, profile_tab=None)


def profile_url(context: Context, name: EntityName) -> str:
    """Relative to any page."""
    return _url(context, PAGE, **{ENTITY: token_of(context, name)})


def profile_link(context: Context, name: EntityName) -> str:
    """HTML with the entity's masked label."""
    return _link(profile_url(context, name), name.label)


def case_link(context: Context, case: Case) -> str:
    return _link(_url(context, "case", case=case.number), case.title)


def audited_once(service: Callable[..., Result], context: Context, subject: Hashable) -> Result:
    """A page runs again after every click, and only its first look at a subject is for the audit log."""
    seen = session().results.setdefault("audited", set())
    with st.spinner("Looking through transaction history"):
        result = service(context, subject, again=(context.workspace, subject) in seen)
        seen.add((context.workspace, subject))
    return result


def go_to_search(context: Context, text: str) -> None:
    """A search has the same place in the address as a profile, so that Back stops at each."""
    go(PAGE, **{ENTITY: token_of(context, text)}, profile_tab=None)


def token_of(context: Context, about: EntityName | str) -> str:
    told = about if isinstance(about, str) else [about.kind, about.value]
    return sealed(context.workspace, json.dumps(told, separators=(",", ":"), ensure_ascii=False))


def subject_of(context: Context, token: str) -> EntityName | str | None:
    """An entity or the text of a search. None if the token is not this workspace's."""
    told = json.loads(unsealed(context.workspace, token) or "null")
    return EntityName(*told) if isinstance(told, list) else told


def _url(context: Context, page: str, **subjects: object) -> str:
    return f"{page}?{urlencode({WORKSPACE: DEMO if context.workspace.demo else OWN} | subjects)}"


def _link(url: str, label: str) -> str:
    """`browser.js` follows it without loading the app again."""
    return f'<a class="tg-link" href="{escape(url)}">{escape(label)}</a>'
