"""Recognises the marker that begins a provision: "Regulation 7", "4.2", "7A.", "(b)" or a bullet."""

import re
from dataclasses import dataclass
from enum import IntEnum

from trustguard.retrieval.parsing.lines import Line


class Rank(IntEnum):
    """A marker closes every open level of its own rank or a later one; lists nest among themselves."""

    ANNEX = 0
    PART = 1
    CHAPTER = 2
    NAMED = 3
    LETTERED = 4
    DECIMAL = 5
    LIST = 6


@dataclass(frozen=True)
class Marker:
    rank: Rank
    kind: str  # the word ("Regulation"), or the counting and its brackets: "(a)", "i)", "1."
    label: str
    ordinal: tuple[int, ...]  # (7, 1) for "7A", (4, 2) for "4.2"; empty for a bullet
    rest: str

    @property
    def counting(self) -> str:
        return self.kind.strip("(.)")

    def steps_after(self, other: "Marker") -> int:
        """1 if this is the very next number, more if some were skipped, 0 or less if it is not later."""
        if self.ordinal[0] == other.ordinal[0]:
            return int(self.ordinal > other.ordinal)
        return self.ordinal[0] - other.ordinal[0]


ADDRESS = "address"
_RANKS = {
    **dict.fromkeys(("annexure", "annex", "appendix", "schedule", "attachment"), Rank.ANNEX),
    "part": Rank.PART,
    "chapter": Rank.CHAPTER,
    **dict.fromkeys(
        ("regulation", "section", "article", "rule", "clause", "principle", "recommendation", "standard"),
        Rank.NAMED,
    ),
}
_DASH = r"[\s\[\-–—―:#]"
_NAMED = re.compile(
    rf"\[?(?:(?i:the) )?(?P<nth>(?i:first|second|third|fourth|fifth) )?(?P<word>(?i:{'|'.join(_RANKS)}))"
    rf"(?:{_DASH}+(?:No\. ?)?[“\"'(]?"
    r"(?P<label>(?:[A-Z]{1,3} ?[-–] ?)?(?:\d+(?:\.\d+)*[A-Z]?|[IVXL]+|[A-Z]))"
    r"[”\"')\]]?(?![\w(]))?(?P<rest>.*)"
)
_QUESTION = re.compile(r"(?:Q|Question)[ .]*(?:No\.? ?)?(\d{1,3})[.:)\- ]+(.*)")
_DECIMAL = re.compile(r"\[?(\d{1,2}(?:\.\d{1,2}){1,4})\.?(?:\s+|$|(?=[A-Z]))(.*)")
# A rulebook's full address of a rule: "7.1.1.(2)", "7.2.Guidance.1.", "CM-1.2.3", "A4.2", "§ 1020.220".
_NUMBER = r"\d{1,4}[A-Z]?"
_STEP = rf"\.{_NUMBER}|\.?\(\w{{1,4}}\)|\.[A-Z][\w ,’'-]{{0,80}}?(?=\.[\d(])|\.Guidance"
_PREFIX = r"§ ?|[A-Z]{1,5}[- ]?|(?:Part|Chapter|Schedule) "
_ADDRESS = re.compile(
    rf"(?P<label>(?P<prefix>{_PREFIX})?{_NUMBER}(?=\.\S)(?:{_STEP}){{1,8}})"
    r"\.?(?: (?P<rest>.*))?"
)
_ITEM = re.compile(
    r"\[?(\(?)(\d{1,3}(?:-?[A-Z]{1,2})?|[a-z]{1,7}|[A-Z]{1,5})(\)\.?|\.(?!\d|[a-zA-Z]\.))\s*(.*)"
)
_BULLET = re.compile(r"(?:[•●▪■◦○·➢✓]\s*|[-*+–o]\s+)(.+)")
_ROMAN = re.compile(r"(l?x{0,3}|xl)(ix|iv|v?i{0,3})")


def possible_markers(line: Line) -> list[Marker]:
    """Every marker that the line's beginning could be: "(i)" is the ninth letter and the first numeral."""
    text = line.text
    if line.row:
        return []
    if address := _address(text):
        return [address]
    if named := _NAMED.fullmatch(text):
        return _named(named, line)
    if question := _QUESTION.fullmatch(text):
        return [Marker(Rank.NAMED, "question", question[1], (int(question[1]),), question[2])]
    if decimal := _DECIMAL.fullmatch(text):
        ordinal = tuple(map(int, decimal[1].split(".")))
        if ordinal[1:] == (0,):
            return [Marker(Rank.LIST, "1.", str(ordinal[0]), (ordinal[0], 0), decimal[2])]
        return [Marker(Rank.DECIMAL, "1.1", decimal[1], ordinal, decimal[2])]
    if item := _ITEM.fullmatch(text):
        return _items(item[1], item[2], item[3][0], item[4], line)
    bare = re.fullmatch(r"(\d{1,2}) ([A-Z].*)", text)
    if bare and (line.bold or (is_title_case(bare[2]) and not re.search(r"[\d.,;]", bare[2]))):
        return [Marker(Rank.LIST, "1.", bare[1], (int(bare[1]), 0), bare[2])]
    if bullet := _BULLET.fullmatch(text):
        return [Marker(Rank.LIST, "•", "", (), bullet[1])]
    return []


def _address(text: str) -> Marker | None:
    """Plain decimals are left to the stricter rules for them, since they may be amounts or dates."""
    match = _ADDRESS.fullmatch(text)
    if match is None:
        return None
    label, prefix, rest = match["label"], match["prefix"] or "", match["rest"] or ""
    is_plain = re.fullmatch(r"[\d.]+", label.removeprefix(prefix)) is not None
    is_amount = re.fullmatch(r"[A-Z]{2,3} ?\d+\.\d\d", label) is not None
    if (is_plain and prefix in ("", "Part ", "Chapter ", "Schedule ")) or is_amount or rest[:1].islower():
        return None
    label = re.sub(r" ?\.(?=\()| (?=\.)", "", label)
    return Marker(Rank.DECIMAL, ADDRESS, label, tuple(map(int, re.findall(r"\d+", label))), rest)


def _named(match: re.Match[str], line: Line) -> list[Marker]:
    word, rank = match["word"], _RANKS[match["word"].lower()]
    label = re.sub(r" ?[-–] ?", "-", match["label"] or "")
    rest = match["rest"].strip(" .:-–—―]")
    set_off = re.match(r"\s*[.:\-–—―]", match["rest"]) is not None
    is_title = not rest or (not rest[0].islower() and (line.bold_start or set_off or is_title_case(rest)))
    if word.islower() or not is_title or (not label and (rest or rank != Rank.ANNEX)):
        return []
    if not rest and line.text.endswith(".") and not (line.bold or word.isupper()):
        return []  # a sentence that ends in a cross-reference
    kind = f"{match['nth'] or ''}{word}".title()
    return [Marker(rank, kind, label, (1,), match["rest"].lstrip(" .:-–—―]"))]


def _items(opening: str, label: str, closing: str, rest: str, line: Line) -> list[Marker]:
    if opening and closing != ")":
        return []
    countings: list[tuple[str, tuple[int, ...]]] = []
    if number := re.match(r"(\d+)-?(\w*)", label):
        countings.append(("1", (int(number[1]), *(map(_letter, number[2]) if number[2] else [0]))))
    else:
        if len(set(label)) == 1 and len(label) <= 2:  # after z come aa, bb
            countings.append(("a", (_letter(label[0]) + 26 * (len(label) - 1), 0)))
        if len(label) == 2 and label[0] == "z":  # or za, zb
            countings.append(("a", (26 + _letter(label[1]), 0)))
        if _ROMAN.fullmatch(label.lower()):
            countings.append(("i", (_roman(label.lower()), 0)))
        if opening and label == "l":  # a typist's 1
            return [Marker(Rank.LIST, "(a)", "l", (12, 0), rest), Marker(Rank.LIST, "(1)", "1", (1, 0), rest)]
        if label.isupper():
            countings = [(counting.upper(), ordinal) for counting, ordinal in countings]
    if label.isupper() and label.isalpha() and countings and rest and (line.bold or is_capitals(rest)):
        return [Marker(Rank.LETTERED, "part", label, (1,), rest)]
    return [
        Marker(Rank.LIST, f"{opening}{kind}{closing}", label, ordinal, rest) for kind, ordinal in countings
    ]


def _letter(letter: str) -> int:
    return ord(letter.lower()) - ord("a") + 1


def _roman(numeral: str) -> int:
    values = [{"i": 1, "v": 5, "x": 10, "l": 50}[letter] for letter in numeral]
    return sum(
        -value if value < after else value for value, after in zip(values, [*values[1:], 0], strict=True)
    )


def is_capitals(text: str) -> bool:
    """True of "RULES FOR BANKs" too."""
    return len(re.findall("[A-Z]", text)) > 4 * len(re.findall("[a-z]", text)) + 3


def is_title_case(text: str) -> bool:
    words = re.findall(r"\b[^\W\d_]{5,}", text) or text.split()
    return (
        len(text) < 110 and text[0].isupper() and sum(word[0].isupper() for word in words) >= 0.8 * len(words)
    )
