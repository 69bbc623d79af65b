"""Finding a circumstance's words in a sentence, and telling whether the sentence affirms or denies them.

A cue is a regular expression with four additions: `<name>` is a family of words, ` ~ ` skips a few words,
` & ` joins parts that may stand anywhere in the sentence, and what follows ` && ` anywhere in the note.
"""

import re
from functools import cache

from trustguard.reports.rulebook import Circumstance, word_families

NEGATOR = r"(?:no|not|never|neither|nor|non|none|nothing|nobody|without|ruled? out|cleared of|free of)"
_SKIP = r"[,:]? (?:(?!but )\S+ ){0,7}?"
# A denial reaches only across these words: "did not notice that the card was stolen" denies no theft.
_LINKING = (
    "a|an|the|any|anything|anyone|one|be|been|being|is|are|was|were|has|have|had|longer|yet|ever|at|all|as|"
    "of|to|on|in|for|with|by|from|about|it|this|that|there|he|she|they|his|her|customer|account|transaction|"
    "transfer|payment|money|known|considered|reported|report|listed|found|find|flagged|marked|raised|made|"
    "appears?|seems?|looks?|like|shows?|suggests?|signs?|evidence|indications?|reason|grounds?|related|"
    "linked|connected|links?|currently|particularly|believed?|think|involve[ds]?|holds?|held|relative|family|"
    "member|associate|match|name|domestic|foreign|serving|former|government|un|filed|lodged|received|wish|"
    "party|parties|person|sender|beneficiary|payee|holder|client|them"
)
_ITEM = r"(?:[\w-]+ ){0,2}[\w-]+, "
_DENIED_BEFORE = re.compile(
    rf"\b{NEGATOR}[ -](?:(?:{_ITEM})*(?:[\w-]+,? ){{0,6}}n?or )?(?:(?:{_LINKING})[ -])*$"
)
_LIST_OPENS = re.compile(rf"\b{NEGATOR} (?:{_ITEM})+(?:an? )?$")
_LIST_CLOSES = re.compile(r"(?:,? [\w-]+){0,6}?,? n?or ")
_DENIED_AFTER = re.compile(
    r"(?: (?:and|or) \w+)?(?: (?:screening|checks?|status|flags?|lists?|match(?:es)?|results?))*"
    r"(?:\s?[:=?-] ?(?:no|none|nil|negative|false|clear)(?=$|[,.;])"
    r"| (?:(?:is|was|were|are|has|have|been|came|back|both|all) )*"
    r"(?:negative|clear|cleared(?! by)|clean|ruled out|not (?:suspected|found)|(?:found|returned) no\w*))\b"
)
_DISMISSED = re.compile(r"(?<!not a )\bfalse (?:positive|alarm|match|hit)")
_SENTENCE_END = re.compile(
    r"(?<!\brs)(?<!\bmr)(?<!\bmrs)(?<!\b[ap]\.m)(?:[.!]|(?<=\?))\s+(?!(?:no|none)\b[,.])|[;\n]+",
    re.IGNORECASE,
)
_CONTRACTIONS = ((r"won't", "will not"), (r"can(?:no|')t", "can not"), (r"n't\b|(?<=\bdid)nt\b", " not"))


def sentences(text: str) -> list[str]:
    """
    >>> sentences("Rs. 500 left at 3 a.m. today. She disputes it; no PEP.")
    ['Rs. 500 left at 3 a.m. today', 'She disputes it', 'no PEP.']
    """
    return [" ".join(part.split()) for part in _SENTENCE_END.split(text) if re.search(r"\w", part)]


def normalised(text: str) -> str:
    """
    >>> normalised("He won't say, isn't sure and cannot pay")
    'he will not say, is not sure and can not pay'
    """
    text = " ".join(text.lower().replace("’", "'").split())
    for contraction, words in _CONTRACTIONS:
        text = re.sub(contraction, words, text)
    return text


def verdict(circumstance: Circumstance, sentence: str, note: str) -> bool | None:
    """True if a sentence of the note affirms the circumstance, False if it denies it, None if it is silent.

    Both texts are `normalised`.
    """
    verdicts = {cue_verdict(cue, sentence, note) for cue in circumstance.cues} - {None}
    if verdicts and circumstance.not_with and cue_verdict(circumstance.not_with, note, note):
        return None
    if verdicts and circumstance.key.endswith("match") and _DISMISSED.search(note):
        return False
    return any(verdicts) if verdicts else None


def mentions(circumstance: Circumstance, text: str) -> bool:
    """Whether a `normalised` text is about the circumstance. A rule is, even where it says "shall not"."""
    return any(cue_verdict(cue, text, text) is not None for cue in circumstance.cues)


def cue_verdict(cue: str, sentence: str, note: str) -> bool | None:
    affirmed = True
    for part, anywhere in _compiled(cue):
        text = note if anywhere else sentence
        matches = list(part.finditer(text))
        if not matches:
            return None
        affirmed &= not all(_denied(match, text) for match in matches)
    return affirmed


def _denied(match: re.Match[str], text: str) -> bool:
    before, after = text[max(match.start() - 120, 0) : match.start()], text[match.end() :]
    return bool(
        _DENIED_BEFORE.search(before)
        or _DENIED_AFTER.match(after)
        or (_LIST_OPENS.search(before) and _LIST_CLOSES.match(after))
        or any(_DENIED_BEFORE.search(skipped or "") for skipped in match.groupdict().values())
    )


@cache
def _compiled(cue: str) -> list[tuple[re.Pattern[str], bool]]:
    near, *far = re.sub(r"<(\w+)>", lambda name: f"(?:{word_families()[name[1]]})", cue).split(" && ")
    return [(re.compile(rf"\b(?:{_with_skips(part)})\b"), part in far) for part in (*near.split(" & "), *far)]


def _with_skips(part: str) -> str:
    first, *rest = part.split(" ~ ")
    return first + "".join(f"(?P<skipped{index}>{_SKIP}){piece}" for index, piece in enumerate(rest))
