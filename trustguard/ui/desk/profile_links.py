"""The way to an entity's profile from any page. Its address shows nothing of the entity."""

import json
from html import escape
from urllib.parse import urlencode

from trustguard.features.entity_names import EntityName
from trustguard.services.context import Context
from trustguard.ui.components.address import DEMO, OWN, WORKSPACE, go
from trustguard.workspace.sealing import sealed, unsealed

PAGE, ENTITY = "profile", "entity"


def go_to_profile(context: Context, name: EntityName) -> None:
    """From an action or a callback."""
    go(PAGE, **{ENTITY: token_of(context, name)}, profile_tab=None)


def profile_url(context: Context, name: EntityName) -> str:
    """Relative to any page."""
    workspace = DEMO if context.workspace.demo else OWN
    return f"{PAGE}?{urlencode({WORKSPACE: workspace, ENTITY: token_of(context, name)})}"


def profile_link(context: Context, name: EntityName) -> str:
    """HTML with the entity's masked label."""
    return f'<a href="{escape(profile_url(context, name))}" target="_self">{escape(name.label)}</a>'


def token_of(context: Context, name: EntityName) -> str:
    return sealed(context.workspace, json.dumps([name.kind, name.value], separators=(",", ":")))


def entity_of(context: Context, token: str) -> EntityName | None:
    text = unsealed(context.workspace, token)
    return EntityName(*json.loads(text)) if text else None
