"""What side tables and their events are called in labels, reasons and the model card."""

import re

import polars as pl

from trustguard.data.display import readable
from trustguard.data.inference.entities import noun_of
from trustguard.data.inference.headers import spoken
from trustguard.data.schema import Join, JoinedColumn, Role, Schema
from trustguard.features.feature import Absence, Feature, Unit
from trustguard.features.history import DAY
from trustguard.features.side_tables.layout import EVENT_WORDS

WINDOWS = {DAY: "24 hours", 30 * DAY: "30 days"}
_CLOCK_WORDS = r"\b(?:date|time|datetime|timestamp|stamp|ts|dt|at|on|of|utc|gmt|step|created|occurred|when)\b"
_PLAIN = ("", "event", "table", "data", "export", "file")
_PARTICIPLES = {"change": "changed", "swap": "swapped", "reset": "reset"}
_INTRANSITIVE = ("failed", "succeeded", "expired", "occurred")
_OUTCOME = r"(?:\w+ed|success\w*|failure|fail|ok|true|false|yes|no|y|n|\d+)"


def owner_noun(join: Join, schema: Schema) -> str:
    """Whom the table is about: the customer, the device or the merchant."""
    name, header = join.keys[0]
    roles = (role.value for role in (Role.ACCOUNT, Role.COUNTERPARTY) if schema.name(role) == name)
    fallback = "payment" if schema.name(Role.ID) == name else next(roles, _in_a_sentence(name))
    return noun_of(name) or noun_of(header) or fallback


def event_noun(join: Join, kind: str | None) -> str:
    """A noun that takes an s.

    >>> logins = Join("logins", (), events=True, time="Time", kind="Result")
    >>> [event_noun(logins, kind) for kind in (None, "FAILED", "SIM Change", "Payee Added", "E17")]
    ['login', 'failed login', 'SIM change', '“Payee added” event', '“E17” event']
    """
    named = (join.name.removesuffix("s"), " ".join(re.sub(_CLOCK_WORDS, "", spoken(join.time or "")).split()))
    telling = sorted(
        (noun for noun in named if noun not in _PLAIN), key=lambda n: not re.search(EVENT_WORDS, n)
    )
    table = _in_a_sentence(telling[0]) if telling else "event"
    if kind is None:
        return table
    words = _in_a_sentence(kind)
    if re.fullmatch(r"[a-z]+(?:ed|ful)", words):
        return f"{words} {table}"
    if re.fullmatch(_OUTCOME, words.lower()):
        return f"“{_in_a_sentence(join.kind or '')}: {words}” {table}"
    is_noun = re.fullmatch(r"[A-Za-z ]+", words) and not re.search(r"(?:ed|s|[^aeiou]y|[cs]h|x)$", words)
    return words if is_noun else f"“{readable(kind)}” event"


def event_label(join: Join, column: JoinedColumn) -> str:
    noun = event_noun(join, column.event)
    if not column.window:
        return f"Time since the last {noun}"
    return f"{noun[0].upper()}{noun[1:]}s in the last {WINDOWS[column.window]}"


def event_feature(join: Join, column: JoinedColumn, schema: Schema) -> Feature:
    noun, owner = event_noun(join, column.event), owner_noun(join, schema)
    label, cells = event_label(join, column), pl.col(column.name).cast(pl.Float64, strict=False)
    count = next(other.name for other in reversed(join.columns) if other.event == column.event)
    unknown = Absence(count, f"the {owner} is unknown")
    if column.window:
        phrase = f"the {owner} had {{}} {noun}(s) in the last {WINDOWS[column.window]}"
        return Feature(column.name, label, Unit.NUMBER, cells, phrase, absence=unknown)
    phrase = f"the {owner}'s last {noun} was {{}} earlier"
    if done := re.fullmatch(r"([A-Za-z]+) (change|swap|reset|[a-z]+ed)", _in_a_sentence(column.event or "")):
        thing, verb = done[1], _PARTICIPLES.get(done[2], done[2])
        article = "the" if verb in _PARTICIPLES.values() else "an" if thing[0].lower() in "aeio" else "a"
        phrase = phrase if verb in _INTRANSITIVE else f"{article} {thing} was {verb} {{}} earlier"
    return Feature(column.name, label, Unit.SECONDS, cells, phrase, f"no {noun} is on record", unknown)


def _in_a_sentence(text: str) -> str:
    words = readable(text)
    return words[0].lower() + words[1:] if words[1:2].islower() else words
