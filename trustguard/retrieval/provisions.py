"""Documents, their clauses, the provisions that are cited, and lookup of a provision by its number."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

_LEVEL_WORDS = {"para", "paragraph", "section", "s", "question", "q", "clause", "item", "row", "no"}


@dataclass(frozen=True, kw_only=True)
class Clause:
    """A paragraph of a document. A provision is a run of clauses whose trail holds its number."""

    trail: tuple[str, ...]  # outermost first: ("section 7", "section 7(1)"); empty if unnumbered
    heading: str
    page: int
    text: str
    turns: tuple[tuple[int, int], ...] = ()  # (offset in the text, page) wherever a new page starts

    def page_at(self, offset: int) -> int:
        return max([self.page, *(page for start, page in self.turns if start <= offset)])


@dataclass(frozen=True, kw_only=True)
class Document:
    """One edition of one document: its own text (`official`), or our digest of it."""

    name: str  # the file's name
    key: str = ""  # the catalogue's key, for the catalogued edition only
    title: str
    short_title: str
    issuer: str = ""
    edition: str = ""  # "" if the document states no date
    sha256: str
    text_sha256: str = ""  # the same for any copy with the same words on the same pages
    pages: int  # 0 for Markdown and plain text
    ocr_pages: tuple[int, ...] = ()
    official: bool = True
    notice: str = ""  # what the user should know about how it was read
    clauses: tuple[Clause, ...]

    def cite(self, number: str, clauses: Sequence[Clause]) -> "Provision":
        first, last = clauses[0], clauses[-1]
        return Provision(
            document=self.name,
            key=self.key,
            title=self.title,
            short_title=self.short_title,
            edition=self.edition,
            provision=number,
            heading=first.heading,
            page=first.page,
            paged=self.pages > 0,
            text="\n".join(clause.text for clause in clauses),
            official=self.official,
            scanned=any(first.page <= page <= last.page_at(len(last.text)) for page in self.ocr_pages),
        )


@dataclass(frozen=True, kw_only=True)
class Provision:
    """A citable piece of a document. Unless `official`, `text` is a model-written summary, never a quote."""

    document: str
    key: str
    title: str
    short_title: str
    edition: str
    provision: str
    heading: str
    page: int
    paged: bool = True
    text: str
    official: bool
    scanned: bool = False  # some of its text was read by OCR

    @property
    def place(self) -> str:
        """Such as "Regulation 2, para 21(e), p. 18"."""
        has_page = self.paged and self.provision != f"page {self.page}"
        place = f"{self.provision}, p. {self.page}" if has_page else self.provision
        return f"{place} (read by OCR)" if self.scanned else place


@dataclass(frozen=True, kw_only=True)
class Hit(Provision):
    score: float
    """The cross-encoder's logit or, with no models, the share of the keywords. The order rests on more."""


def number_key(number: str) -> tuple[str, ...]:
    """A provision's number however it was punctuated. A provision's key begins with its parent's.

    >>> number_key("Regulation-2, para 21 (e)"), number_key("s.7D(2)")
    (('regulation', '2', '21', 'e'), ('7d', '2'))
    """
    words = re.findall(r"\(\w+\)|[^\W_]+", number.lower())
    return tuple(word.strip("()") for word in words if word not in _LEVEL_WORDS)


def letters_and_digits(text: str) -> str:
    """Text as it is compared, since spacing and punctuation differ between any two readings of a PDF."""
    return re.sub(r"[\W_]+", "", text.lower())


class ProvisionIndex:
    """Every numbered provision of one document, with all the clauses that it holds."""

    def __init__(self, document: Document) -> None:
        self._clauses: dict[str, list[Clause]] = defaultdict(list)
        for clause in document.clauses:
            for number in dict.fromkeys(clause.trail):
                self._clauses[number].append(clause)
        self._by_key: dict[tuple[str, ...], list[str]] = defaultdict(list)
        for number in self._clauses:
            self._by_key[number_key(number)].append(number)

    def find(self, number: str) -> tuple[str, list[Clause]] | None:
        """The number as the document has it, and the provision's clauses."""
        key = number_key(number)
        found = [number] if number in self._clauses else self._by_key.get(key) or self._under_heading(key)
        return (found[0], self._clauses[found[0]]) if found else None

    def _under_heading(self, key: tuple[str, ...]) -> list[str]:
        """People name a part by its heading: "Definitions, para 25" for "Part B, para 25"."""
        named = max((at + 1 for at, word in enumerate(key) if word.isalpha() and len(word) > 3), default=0)
        words, tail = set(key[:named]), key[named:]
        if (
            not words
            or not tail
            or key[named - 1] in {"regulation", "annexure", "schedule", "part", "chapter"}
        ):
            return []
        return [
            number
            for own, numbers in self._by_key.items()
            if own[-len(tail) :] == tail
            for number in numbers
            if words <= {*own, *re.findall(r"\w+", self._clauses[number][0].heading.lower())}
        ]
