"""The amounts, periods and percentages in a text, whether written in digits or in words."""

import re
from dataclasses import dataclass
from decimal import Decimal

from trustguard.data.currencies import CODES

_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_VALUES = {word: value for value, word in enumerate(_SMALL.split())}
_VALUES |= {word: 10 * value for value, word in enumerate(_TENS.split(), start=2)}
_SCALES = {"thousand": 10**3, "k": 10**3, "lakh": 10**5, "lac": 10**5, "crore": 10**7, "billion": 10**9}
_SCALES |= {"million": 10**6, "mn": 10**6, "m": 10**6}
_CURRENCIES = {code.lower(): code for code in CODES if code != "TRY"} | {
    **dict.fromkeys(("rs", "rupee", "rupees", "₨"), "PKR"),
    **dict.fromkeys(("$", "dollar", "dollars"), "USD"),
    **dict.fromkeys(("€", "euro", "euros"), "EUR"),
    **dict.fromkeys(("£", "pounds"), "GBP"),
}
PERIODS = ("minute", "hour", "day", "business day", "week", "fortnight", "month", "year")

_WORD = "(?:" + "|".join([*_VALUES, "hundred", "thousand", "lakh", "million", "crore", "billion"]) + r")\b"
_CURRENCY = "|".join(map(re.escape, sorted(_CURRENCIES, key=len, reverse=True)))
_FIGURE = re.compile(
    rf"(?:(?<![a-z])(?P<sign>{_CURRENCY})\.? ?|(?<![\w.]))"
    rf"(?P<number>\d+(?:,\d{{2,3}})*(?:\.\d+)?(?: ?(?:{'|'.join(_SCALES)})s?\b)?"
    rf"|{_WORD}(?:(?:[ -]+|(?<=hundred) and ){_WORD})*"
    # "Within a week" sets a period; "Rs 25,000 a day" does not.
    r"|(?:(?<=within )|(?<=for )|(?<=after )|(?<=than ))an?\b|an?(?= (?:million|lakh|crore)\b) \w+)"
    r"(?: \(\d+\))?\)?"
    rf"(?:[ -]*(?P<unit>%|per ?cent\b|(?:{_CURRENCY})(?![a-z])(?!\.? ?\d)"
    r"|(?:(?:business|working|calendar)[ -])?(?:minute|hour|hr|day|week|fortnight|month|year)s?\b))?"
)


@dataclass(frozen=True)
class Figure:
    value: Decimal
    unit: str
    """A currency's code, one of PERIODS, "%", or "" for a bare number."""

    def __str__(self) -> str:
        return f"{self.value.normalize():,f} {self.unit}".strip()


def figures_in(text: str) -> set[Figure]:
    """
    >>> sorted(map(str, figures_in("Rs. 2.5 million, forty-eight hours, ten (10) Working Days or 15%")))
    ['10 business day', '15 %', '2,500,000 PKR', '48 hour']
    """
    found = set()
    for match in _FIGURE.finditer(" ".join(re.sub(r"[\[\]]", "", text).lower().split())):
        unit = _unit(match["sign"] or match["unit"] or "")
        # A bare "one" is a pronoun more often than a figure.
        if unit or match["number"] not in ("one", "a", "an"):
            found.add(Figure(_value(match["number"]), unit))
    return found


def _value(number: str) -> Decimal:
    total = group = Decimal(0)
    for word in re.findall(r"[\d.]+|[a-z]+", number.replace(",", "")):
        if word == "hundred":
            group = (group or Decimal(1)) * 100
        elif scale := _SCALES.get(word.removesuffix("s")):
            total, group = total + (group or 1) * scale, Decimal(0)
        elif word != "and":
            group += Decimal(word) if word[0].isdigit() else _VALUES.get(word, 1)
    return total + group


def _unit(words: str) -> str:
    if words in _CURRENCIES:
        return _CURRENCIES[words]
    if words.startswith(("%", "per")):
        return "%"
    period = words.replace("-", " ").removesuffix("s").removeprefix("calendar ")
    return period.replace("working", "business").replace("hr", "hour")
