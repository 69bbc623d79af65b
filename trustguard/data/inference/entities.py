"""Finding the columns that say who, what or where, and those that a model must not learn from."""

import re

from trustguard.data.inference.headers import Naming, spoken
from trustguard.data.inference.shapes import Sampled, Shape
from trustguard.data.schema import Role

_NOT_ITSELF = r"\b(?:type|kind|os|age|count|score|risk|changed?|new|is|has|match|verified|status|distance)\b"
NOUNS = {
    noun: Naming((pattern,), unless=_NOT_ITSELF)
    for noun, pattern in {
        "country": r"country",
        "city": r"\b(?:city|town)\b",
        "e-mail domain": r"mail ?domain",
        "IP address": r"\bip(?:v ?[46])?\b|ipaddr",
        "e-mail address": r"\be ?mail\b",
        "device": r"device|\bimei\b|fingerprint|handset",
        "phone number": r"phone|\b(?:mobile|msisdn|cell)\b",
        "card": r"\bcard(?: (?:no|num|number|id|hash|token))?$|\bpan\b|\bcc num",
        "terminal": r"terminal|\batm\b|\btid\b",
        "merchant": r"merchant(?: (?:id|no|name|code))?$",
        "customer": r"\b(?:customer|cust|client|user) ?(?:id|no|num|number|code)?$|\b(?:cif|cnic|ssn)\b",
        "address": r"\b(?:address|street)\b",
    }.items()
}
"""What a sentence calls the values of a column with such a header. The first that fits counts."""
_IP_ADDRESS = r"^(?:\d{1,3}\.){3}\d{1,3}$|^(?i:[\da-f]{1,4}:[\da-f]{0,4}:[\da-f:]*[\da-f])$"
_EMAIL = r"^[^@\s]+@[^@\s]+$"
SENSITIVE = "It is a sensitive trait, such as sex or religion, by which a bank must not treat customers."

_SENSITIVE_HEADER = Naming(
    (
        r"\b(?:gender|sex|sexual\w*|religio\w*|faith|sect|caste|ethnic\w*|race|tribe|marital|married|"
        r"disabilit\w*|pregnan\w*|nationality|mother tongue|is (?:fe)?male)\b",
    )
)
_SENSITIVE_VALUES = (
    {"m", "f"},
    {"male", "female"},
    {"mr", "mrs", "ms", "miss"},
    {"islam", "muslim", "christian", "christianity", "hindu", "hinduism", "sikh", "ahmadi", "shia", "sunni"},
    {"married", "single", "divorced", "widowed"},
)
_LATITUDE, _LONGITUDE = r"\b(?:lat|latitude)\b", r"\b(?:lon|lng|long|longitude)\b"
_HOME = r"\b(?:home|cust\w*|client|user|bill\w*|resid\w*|holder|account|registered|address)\b"
_PAYMENT_PLACE = r"\b(?:merch\w*|terminal|txn|trans\w*|tx|device|gps|ip|store|shop|atm|pos|ship\w*)\b"
_JUDGED_ROWS = 200_000


def noun_of(header: str) -> str | None:
    """
    >>> noun_of("DeviceInfo"), noun_of("Client IP"), noun_of("card1")
    ('device', 'IP address', None)
    """
    return next((noun for noun, naming in NOUNS.items() if naming.rank(header) is not None), None)


def is_entity(column: Sampled) -> bool:
    """Whether a column with too many values to learn from can have a history."""
    if not (column.whole or column.shape is Shape.TEXT):
        return False
    if noun_of(column.name):
        return True
    if column.shape is Shape.TEXT and _mostly(column, f"{_IP_ADDRESS}|{_EMAIL}"):
        return True
    filled = column.cells.head(_JUDGED_ROWS).drop_nulls()
    return 0 < filled.n_unique() <= len(filled) / 2


def is_sensitive(column: Sampled) -> bool:
    if _SENSITIVE_HEADER.rank(column.name) is not None:
        return True
    if column.shape is not Shape.TEXT:
        return False
    values = column.sample.str.to_lowercase().str.strip_chars(" .")
    matches = (values.filter(values.is_in(known)) for known in _SENSITIVE_VALUES)
    return any(found.n_unique() > 1 and len(found) > 0.8 * len(values) for found in matches)


def coordinate_roles(columns: list[Sampled]) -> dict[str, Role]:
    """Pairs a latitude with the longitude whose header is otherwise the same, as a place or as a home."""

    def by_stem(word: str, limit: int) -> dict[str, str]:
        named = [c for c in columns if re.search(word, spoken(c.name)) and _are_degrees(c, limit)]
        return {re.sub(word, "", spoken(column.name)).strip(): column.name for column in named}

    latitudes, longitudes = by_stem(_LATITUDE, 90), by_stem(_LONGITUDE, 180)
    stems = [stem for stem in latitudes if stem in longitudes]
    home = next((stem for stem in stems if re.search(_HOME, stem)), None)
    others = sorted((s for s in stems if s != home), key=lambda stem: not re.search(_PAYMENT_PLACE, stem))
    if home is None and "" in others[1:]:  # Beside `merchant_lat`, a bare `lat` is the customer's.
        home = ""
    roles: dict[str, Role] = {}
    if others:
        roles |= {latitudes[others[0]]: Role.LATITUDE, longitudes[others[0]]: Role.LONGITUDE}
    if home is not None:
        roles |= {latitudes[home]: Role.HOME_LATITUDE, longitudes[home]: Role.HOME_LONGITUDE}
    return roles


def _are_degrees(column: Sampled, limit: int) -> bool:
    if column.shape is not Shape.NUMBER or column.whole or re.search("diff|delta|dist", spoken(column.name)):
        return False
    return (column.sample.abs() <= limit).sum() > 0.9 * len(column.sample)


def _mostly(column: Sampled, pattern: str) -> bool:
    return 2 * column.sample.str.contains(pattern).sum() > len(column.sample)
