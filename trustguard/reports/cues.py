"""Finding a circumstance's words in a sentence, and telling whether the sentence affirms or denies them.

A cue is a regular expression with two additions: ` ~ ` skips a few words, and ` & ` joins parts that may
stand anywhere in the sentence.
"""

import re
from functools import cache

from trustguard.reports.rulebook import Circumstance

NEGATOR = r"(?:no|not|never|neither|nor|non|none|nothing|nobody|without|ruled? out|cleared of|free of)"
_SKIP = r"[,:]? (?:(?!but )\S+ ){0,6}?"
# A denial reaches only across these words: "did not notice that the card was stolen" denies no theft.
_LINKING = (
    "a|an|the|any|anything|anyone|one|be|been|being|is|are|was|were|has|have|had|longer|yet|ever|at|all|as|of|to|on|"
    "in|for|with|by|from|about|it|this|that|there|he|she|they|his|her|customer|account|transaction|transfer|payment|"
    "known|considered|reported|report|listed|found|find|flagged|marked|raised|made|appears?|seems?|looks?|shows?|"
    "suggests?|signs?|evidence|indications?|reason|grounds?|related|linked|connected|links?|currently|remotely|"
    "particularly|believed?|think|involved?|involves|holds?|held|relative|family|member|associate|match|name|adverse"
)
_DENIED_BEFORE = re.compile(
    rf"\b{NEGATOR}[ -](?:(?:(?:[\w-]+ ){{0,2}}[\w-]+, )*(?:[\w-]+,? ){{0,4}}n?or )?(?:(?:{_LINKING}) )*$"
)
_LIST_OPENS = re.compile(rf"\b{NEGATOR} (?:(?:[\w-]+ ){{0,2}}[\w-]+, )+(?:an? )?$")
_LIST_CLOSES = re.compile(r"(?:,? [\w-]+){0,6}?,? n?or ")
_DENIED_AFTER = re.compile(
    r"(?: (?:and|or) \w+)?(?: (?:screening|checks?|status|flags?|lists?|match(?:es)?|results?))*"
    r"(?:\s?[:=?-] ?(?:no|none|nil|negative|false|clear)(?=$|[,.;])"
    r"| (?:(?:is|was|were|are|has|have|been|came|back|both|all) )*"
    r"(?:negative|clear|cleared(?! by)|clean|ruled out|excluded|withdrawn(?=$|[,.;])|not (?:suspected|found|confirmed)))\b"
)
_DISMISSED = re.compile(r"\bfalse (?:positive|alarm|match|hit)")
_SENTENCE_END = re.compile(
    r"(?<!\brs)(?<!\bmr)(?<!\bmrs)(?<!\b[ap]\.m)[.!?]\s+(?!(?:no|none)\b[,.])|[;\n]+", re.I
)


def sentences(text: str) -> list[str]:
    """
    >>> sentences("Rs. 500 left at 3 a.m. today. She disputes it; no PEP.")
    ['Rs. 500 left at 3 a.m. today', 'She disputes it', 'no PEP.']
    """
    return [" ".join(part.split()) for part in _SENTENCE_END.split(text) if re.search(r"\w", part)]


def normalised(sentence: str) -> str:
    """
    >>> normalised("He won’t say, isn't sure and cannot pay")
    'he will not say, is not sure and can not pay'
    """
    text = sentence.lower().replace("’", "'").replace("won't", "will not")
    return re.sub(
        r"n'?t\b(?<=n't)|(?<=\b(?:did|was|has))nt\b", " not", re.sub(r"can(?:no|')t", "can not", text)
    )


def verdict(circumstance: Circumstance, sentence: str) -> bool | None:
    """True if a normalised sentence affirms the circumstance, False if it denies it, None if it is silent."""
    verdicts = {_cue_verdict(cue, sentence) for cue in circumstance.cues} - {None}
    if verdicts and "sanctions" in circumstance.key and _DISMISSED.search(sentence):
        return False
    return any(verdicts) if verdicts else None


def _cue_verdict(cue: str, sentence: str) -> bool | None:
    affirmed = True
    for part in _compiled(cue):
        matches = list(part.finditer(sentence))
        if not matches:
            return None
        affirmed &= not all(_denied(match, sentence) for match in matches)
    return affirmed


def _denied(match: re.Match[str], sentence: str) -> bool:
    before, after = sentence[max(match.start() - 120, 0) : match.start()], sentence[match.end() :]
    skipped = (words for name, words in match.groupdict().items() if name.startswith("skipped") and words)
    return bool(
        _DENIED_BEFORE.search(before)
        or _DENIED_AFTER.match(after)
        or (_LIST_OPENS.search(before) and _LIST_CLOSES.match(after))
        or any(_DENIED_BEFORE.search(words) for words in skipped)
    )


@cache
def _compiled(cue: str) -> tuple[re.Pattern[str], ...]:
    return tuple(re.compile(rf"\b(?:{_with_skips(part)})\b") for part in cue.split(" & "))


def _with_skips(part: str) -> str:
    first, *rest = part.split(" ~ ")
    return first + "".join(f"(?P<skipped{index}>{_SKIP}){piece}" for index, piece in enumerate(rest))
