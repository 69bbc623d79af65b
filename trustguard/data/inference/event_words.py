"""The words and codes in which banks say which way money went, and what became of a payment."""

import re
from functools import lru_cache

from trustguard.data.payment_kinds import is_incoming
from trustguard.data.schema import Column, Meaning, Role
from trustguard.data.values import category_key, words

_DIRECTIONS = {
    Meaning.OUT: r"d|dr|db|dbt|dbit|deb|debit(?:ed|o)?|débito?|out(?:ward|going|bound|flow)?|sent|send|"
    r"(?:paid|money) out|withdrawal|expense|soll|af",
    Meaning.IN: r"c|cr|cdt|crdt|cred|credit(?:ed|o)?|crédito?|in(?:ward|coming|bound|flow)?|received?|"
    r"(?:paid|money) in|deposit|income|haben|bij",
}
_SUCCESS = (
    r"approv\w*|appr|apprvd|succe\w+|succ|complete\w*|settled|posted|booked|book|cleared|paid|processed|"
    r"executed|authori[sz]ed|accepted|captured|done|ok|acsc|accc|acsp|accp"
)
_OUTCOMES = (
    # The first match wins: a failed reversal moved no money, and "approved, reversed" was reversed.
    (
        Meaning.DECLINED,
        rf"declin\w*|decl|reject\w*|rjct|fail\w*|denied|deny|refused|(?:un|not )(?:{_SUCCESS})|"
        r"insufficient|nsf|do not hono\w+|dishono\w+|bounced|timed? ?out|expired|cancel\w*|canc|aborted|"
        r"blocked|(?<!no )errors?|invalid|incorrect|wrong|bad (?:pin|cvv|card|zip\w*|expiration)|"
        r"exceed\w*|not (?:permitted|allowed)|(?:lost|stolen|restricted) card|technical glitch",
    ),
    (
        Meaning.REVERSED,
        r"revers\w*|reverted|rev|rvsl|rvsd|revd|void\w*|returned|refunded|recalled|rolled back",
    ),
    (Meaning.SETTLED, rf"{_SUCCESS}|pending|pdng|processing|in progress|no errors?|^none$"),
)
_REVERSAL = r"\b(?:reversal|reversed|rev|rvsl|void(?:ed)?)\b"
_APPROVING_CODES = frozenset({0, 8, 10, 11, 16, 85})
_DECLINING_CODES = frozenset(
    {*range(1, 8), *range(12, 16), 19, 25, 30, 31, *range(33, 45), *range(51, 69), 75, 78, 82, *range(90, 97)}
    | {*range(100, 130), *range(201, 211), *range(902, 915)}
)
"""ISO 8583: two digits in its edition of 1987, and three in that of 1993. 200 is also HTTP's success."""
_FLAGS = dict.fromkeys(("1", "true", "t", "yes", "y"), True) | dict.fromkeys(
    ("0", "false", "f", "no", "n"), False
)


def value_key(value: str) -> str:
    """
    >>> value_key("05") == value_key("5"), value_key("Not OK") == value_key("not_ok")
    (True, True)
    """
    return str(int(value)) if re.fullmatch(r"\d{1,9}", value) else category_key(value)


@lru_cache(maxsize=4096)
def meaning_of(column: Column, value: str) -> Meaning | None:
    """What the schema says that a cell means, or else what its words usually mean. None if neither tells."""
    key = value_key(value)
    known = next((meaning for spelling, meaning in column.meanings if value_key(spelling) == key), None)
    return known or usual_meaning(column.role, value)


def meaning_in_use(column: Column, value: str) -> Meaning | None:
    """As `meaning_of`, but a type's words count only where the schema reads directions from types."""
    meaning = meaning_of(column, value)
    return (
        Meaning.OUT
        if meaning is Meaning.IN and column.role is Role.TYPE and not column.says(meaning)
        else meaning
    )


def usual_meaning(role: Role, value: str) -> Meaning | None:
    """
    >>> [str(usual_meaning(Role.STATUS, cell)) for cell in ("00", "51", "Not Approved", "REVERSAL", "X7")]
    ['settled', 'declined', 'declined', 'reversed', 'None']
    """
    plain = " ".join(words(value)).casefold()
    if role is Role.TYPE:
        if re.search(_REVERSAL, plain):
            return Meaning.REVERSED
        return Meaning.IN if is_incoming(value) else Meaning.OUT
    if role is Role.DIRECTION:
        signed = {"-": Meaning.OUT, "+": Meaning.IN}.get(value)
        return next((way for way, pattern in _DIRECTIONS.items() if re.fullmatch(pattern, plain)), signed)
    worded = (outcome for outcome, pattern in _OUTCOMES if re.search(rf"\b(?:{pattern})\b", plain))
    return next(worded, None) or _code_meaning(plain.partition(" ")[0])


def _code_meaning(code: str) -> Meaning | None:
    if not re.fullmatch(r"\d{2,3}", code) or re.fullmatch(r"00[1-7]", code):
        return None  # 005 approves in one edition, and is a padded decline in the other.
    if int(code) in _APPROVING_CODES:
        return Meaning.SETTLED
    return Meaning.DECLINED if int(code) in _DECLINING_CODES else None


def flag_meaning(role: Role, header: str, value: str) -> Meaning | None:
    """What yes or no means in a column such as `Is Credit` or `Declined`."""
    named = [word for word in words(header) if word.lower() not in ("is", "was", "flag", "ind", "txn")]
    if len(named) != 1 or value.lower() not in _FLAGS or (if_set := usual_meaning(role, named[0])) is None:
        return None
    opposites = {Meaning.IN: Meaning.OUT, Meaning.OUT: Meaning.IN, Meaning.SETTLED: Meaning.DECLINED}
    return if_set if _FLAGS[value.lower()] else opposites.get(if_set, Meaning.SETTLED)
