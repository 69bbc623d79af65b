"""Searching for anyone, opening their profile and exporting their statement. Each is in the audit log."""

import polars as pl

from trustguard.data.events import Status
from trustguard.data.facts import ACCOUNT, AMOUNT, COUNTERPARTY, ID, INCOMING, LABEL, STATUS, TYPE
from trustguard.data.masking import masked, masked_text
from trustguard.data.writing import table_bytes
from trustguard.desk import profiles
from trustguard.desk.profiles import Profile
from trustguard.desk.search import Found, search
from trustguard.errors import InputError
from trustguard.features.entity_names import EntityName
from trustguard.ledger.activity import CLOCK
from trustguard.services.context import Clearance, Context

MAX_QUERY_LENGTH = 200
MAX_EXPORTED = 100_000


def search_for(context: Context, text: str, *, again: bool = False) -> Found:
    """`again` is for a page that draws what it has just shown, and so adds no audit entry."""
    context.require(Clearance.ANALYST)
    # A number that is pasted from a document or a chat often brings invisible marks along.
    text = "".join(filter(str.isprintable, " ".join(text.split()))).strip()
    if len(text) > MAX_QUERY_LENGTH:
        raise InputError(
            f"A search may have up to {MAX_QUERY_LENGTH} characters. Search for one name or number."
        )
    found = search(context.workspace, text)
    if not again:
        with context.changing(Clearance.ANALYST, "searched", text, found=found.count):
            pass
    return found


def open_profile(context: Context, name: EntityName, *, again: bool = False) -> Profile:
    """`again` is as in `search_for`."""
    context.require(Clearance.ANALYST)
    profile = profiles.profile_of(context.workspace, name)
    if not again:
        with context.changing(Clearance.ANALYST, "profile viewed", profile.name.title):
            pass
    return profile


def export_statement(context: Context, profile: Profile, suffix: str, where: pl.Expr | None = None) -> bytes:
    """The latest MAX_EXPORTED transactions, with card numbers and CNICs masked."""
    context.require(Clearance.ANALYST)
    rows = profile.activity.statement(0, MAX_EXPORTED, where)
    if rows.is_empty():
        raise InputError("The statement has no transactions to export.")

    def hidden(name: str) -> pl.Series:
        mask = masked if name in (ACCOUNT, COUNTERPARTY) else masked_text
        cells = rows[name].drop_nulls().unique()
        return rows[name].replace(cells, pl.Series([mask(cell) for cell in cells], dtype=pl.String))

    table = rows.select(
        time=CLOCK,
        product=hidden("product"),
        reference=hidden(ID),
        type=hidden(TYPE),
        account=hidden(ACCOUNT),
        counterparty=hidden(COUNTERPARTY),
        money_in=pl.when(INCOMING).then(AMOUNT),
        money_out=pl.when(~pl.col(INCOMING)).then(AMOUNT),
        currency="currency",
        status=pl.col(STATUS).replace_strict({each.value: each.name.lower() for each in Status}),
        fraud=LABEL,
    )
    with context.changing(Clearance.ANALYST, "statement exported", profile.name.title, rows=table.height):
        return table_bytes(table, suffix)
