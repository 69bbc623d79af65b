"""The shortest quotations that can stand alone: a sentence with all that changes its meaning.

That is the lead-in of its list, the sentence that it refers back to, and its provisos and exceptions.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import lru_cache
from itertools import groupby, pairwise, takewhile

from trustguard.retrieval.provisions import Clause, Document, Provision, letters_and_digits, number_key
from trustguard.retrieval.search.passages import introduces, is_only_a_heading, provision_of

GAP = " … "
SHORT_PARAGRAPH, SHORT_LIST, LONG_LIST = 450, 600, 1_600
"""In characters. A short list is always quoted whole, and a long one only item by item."""

_SENTENCE_END = re.compile(r"(\S*[.?!][\]”’)]*)\s+(?=[\[“]?[A-Z])")
_ABBREVIATION = re.compile(r"(?i)\W*(rs|no|nos|mr|mrs|ms|dr|viz|vs|cf|sec|ltd|[ivx]+|\w|(\w\.)+\w)\.")
_MIN_SENTENCE_LENGTH = 30
_AROUND = 6
_MARKER = r"\W*(?:\w{1,4}[.)]\s+)?"
_QUALIFIES = re.compile(
    rf"(?i){_MARKER}(provided|however|except|unless|but|save|subject to (this|that)|nevertheless|otherwise"
    r"|notwithstanding (this|that|the (above|foregoing))|explanation|exception|note)\b"
    r"|.{0,40}, however,"
)
_REFERS_BACK = re.compile(
    r"(?i)(\w+,? ){0,2}(this(?! act| section| regulation| policy| circular)|these|such|those"
    r"|the (same|said|above))\b"
    r"|(it|they|he|she|hence|thus|therefore|accordingly|thereafter|then|if (so|not))\b"
)
_EXEMPTS = re.compile(
    r"(?i)\bnot (be )?(appl(y|icable)|required|needed)|\bexempt|\bexclude|\bwaive"
    r"|\bnothing (contained )?in\b"
)
_NAMES_A_PART = re.compile(r"(?i)(?:section|para(?:graph)?|clause|rule)s? ?(\(\w+\)|\d+(?:\.\d+)*)")
_NAMES_THE_WHOLE = re.compile(r"(?i)\b(?:this (section|regulation|rule|article)|above|foregoing|preceding)\b")
_CONDITIONAL = re.compile(r"(?i)\b(if|unless|except|where|when|provided|subject to|conditions?)\b")
_ANNOUNCES = re.compile(r"(?i)\b(following|follows|below|namely)\b")
_YES_OR_NO = re.compile(r"(?i)(yes|no)\W*")
_BULLET = re.compile(r"[^\w\s\[(“\"‘]|[a-z]")


@dataclass(frozen=True)
class Excerpt:
    """`pieces` are unbroken runs of the document's words. `whole` joins them, and marks what is left out."""

    whole: Provision
    pieces: tuple[Provision, ...]
    sentences: frozenset[int] = frozenset()

    def overlaps(self, other: "Excerpt") -> bool:
        same_words = not self.sentences.isdisjoint(other.sentences) or self.whole.text == other.whole.text
        return self.whole.document == other.whole.document and same_words


@dataclass(frozen=True)
class _Sentence:
    clause: Clause
    paragraph: int
    start: int
    text: str


def excerpts_in(document: Document, passage: Provision) -> list[Excerpt]:
    """One for each sentence of the passage. A summary is never cut."""
    whole = Provision(**{field.name: getattr(passage, field.name) for field in fields(Provision)})
    found = _outline(document).excerpts_in(passage) if document.official else []
    return found or [Excerpt(whole, (whole,))]


def excerpts_around(document: Document, excerpt: Excerpt) -> list[Excerpt]:
    """Those of the sentences just before and after it, where a follow-up's answer often stands."""
    if not excerpt.sentences:
        return []
    first, last = min(excerpt.sentences), max(excerpt.sentences)
    return _outline(document).excerpts_of([*range(first - _AROUND, first), *range(last + 1, last + _AROUND)])


class _Outline:
    """A document's sentences, and which others each of them needs."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self._sentences = [
            _Sentence(clause, number, start, clause.text[start:end].strip())
            for number, clause in enumerate(document.clauses)
            if not _is_heading(clause)
            for start, end in _sentence_spans(clause)
        ]
        self._needs: dict[int, set[int]] = defaultdict(set)
        self._lists: dict[int, list[int]] = defaultdict(list)
        self._link_lists()
        for _, section in groupby(range(len(self._sentences)), key=self._section_of):
            self._link_qualifiers(list(section))

    def excerpts_in(self, passage: Provision) -> list[Excerpt]:
        text = letters_and_digits(passage.text)

        def is_shown(sentence: _Sentence) -> bool:
            """A passage may end in the middle of a long sentence. A short one may occur elsewhere too."""
            words = letters_and_digits(sentence.text)
            if len(words) <= 80:
                return words in text and (
                    len(words) > 40 or sentence.clause.heading.startswith(passage.heading)
                )
            return words[:80] in text or words[-80:] in text or text in words

        return self.excerpts_of(
            at
            for at, sentence in enumerate(self._sentences)
            if -1 <= sentence.clause.page - passage.page <= 2 and is_shown(sentence)
        )

    def excerpts_of(self, sentences: Iterable[int]) -> list[Excerpt]:
        lists = {at: self._lists.get(at, []) for at in sentences if 0 <= at < len(self._sentences)}
        needed = (
            self._closure([at, *items]) for at, items in lists.items() if self._length(items) <= LONG_LIST
        )
        return [self._excerpt(each) for each in dict.fromkeys(needed)]

    def _link_lists(self) -> None:
        """An item needs its lead-in. It needs the other items too if they are few, or are conditions."""
        leads: list[int] = []
        for _, grouped in groupby(enumerate(self._sentences), key=lambda pair: pair[1].paragraph):
            paragraph = [at for at, _ in grouped]
            while leads and not self._hangs_from(paragraph[0], leads[-1]):
                leads.pop()
            for lead in leads:
                self._lists[lead] += paragraph
            for at in paragraph:
                self._needs[at].update(leads)
            first, *rest = paragraph
            if rest and self._sentences[first].text.endswith("?"):  # A question and its answer.
                self._lists[first] += rest
                for at in rest:
                    self._needs[at].add(first)
            if _may_lead(self._sentences[paragraph[-1]]):
                leads.append(paragraph[-1])
        for lead, items in self._lists.items():
            text, length = self._sentences[lead].text, self._length(items)
            all_count = any(self._sentences[at].text.rstrip("] ").endswith(" and") for at in items)
            conditions = _CONDITIONAL.search(text[-40:]) or (all_count and _CONDITIONAL.search(text))
            if length <= SHORT_LIST or (conditions and length <= LONG_LIST) or _QUALIFIES.match(text):
                self._needs[lead].update(items)
            elif text.endswith("?"):
                self._needs[lead].add(items[0])

    def _hangs_from(self, at: int, lead: int) -> bool:
        item, opening = self._sentences[at], self._sentences[lead]
        outer, inner = opening.clause.trail, item.clause.trail
        if inner != outer:
            return bool(outer) and inner[: len(outer)] == outer
        if item.clause.heading != opening.clause.heading or _QUALIFIES.match(item.text):
            return False
        follows = at == lead + 1 and introduces(opening.clause)
        return follows or bool(_BULLET.match(item.text)) or (bool(outer) and opening.text.endswith("?"))

    def _link_qualifiers(self, section: Sequence[int]) -> None:
        """A rule and its proviso need each other. A sentence that refers back needs the one before it."""
        earlier: dict[tuple[str, ...], list[int]] = defaultdict(list)
        for at in section:
            sentence = self._sentences[at]
            own = earlier[sentence.clause.trail]
            qualifies, exempts = _QUALIFIES.match(sentence.text), _EXEMPTS.search(sentence.text)
            # A numbered proviso qualifies the item before it.
            before = own or ([at - 1] if qualifies and at > section[0] else [])
            continues = sentence.text[0].islower() or _is_row(sentence.clause)
            if before and (qualifies or continues or _REFERS_BACK.match(sentence.text)):
                self._needs[at].add(before[-1])
            if before and (qualifies or continues or exempts):
                paragraph = self._sentences[before[-1]].paragraph
                for rule in takewhile(lambda i: self._sentences[i].paragraph == paragraph, reversed(before)):  # noqa: B023
                    if at not in self._lists.get(rule, ()):
                        self._needs[rule].add(at)
            if exempts:
                for rule in self._exempted_by(at, section):
                    self._needs[rule].add(at)
            if exempts and self._length(self._lists.get(at, [])) <= LONG_LIST:
                self._needs[at].update(self._lists.get(at, []))
            own.append(at)

    def _exempted_by(self, at: int, section: Sequence[int]) -> Iterator[int]:
        """The rules that an exception names: "the above limits", "this section", "sub-section (1)"."""
        text, trail = self._sentences[at].text, self._sentences[at].clause.trail
        named = [key for label in _NAMES_A_PART.findall(text) if (key := number_key(label))]
        whole = _NAMES_THE_WHOLE.search(text)
        kind = whole and whole[1] and whole[1].lower()
        scope = next((number for number in trail if kind and number.lower().startswith(kind)), None)
        for rule in section if named or whole else ():
            theirs = self._sentences[rule].clause.trail
            is_sibling = bool(theirs) and theirs[:-1] == trail[:-1]
            is_named = is_sibling and any(number_key(theirs[-1])[-len(key) :] == key for key in named)
            is_covered = whole and not named and rule < at and (theirs == trail or scope in theirs)
            if rule != at and (is_named or is_covered):
                yield rule

    def _section_of(self, at: int) -> object:
        clause = self._sentences[at].clause
        return clause.trail[:1] or clause.heading

    def _length(self, sentences: Iterable[int]) -> int:
        return sum(len(self._sentences[at].text) for at in sentences)

    def _closure(self, start: Iterable[int]) -> frozenset[int]:
        needed, waiting = set(), set(start)
        while waiting:
            needed.add(at := waiting.pop())
            waiting |= self._needs.get(at, set()) - needed
        return frozenset(needed)

    def _excerpt(self, needed: frozenset[int]) -> Excerpt:
        runs: list[list[_Sentence]] = []
        for at in sorted(needed):
            sentence = self._sentences[at]
            if at - 1 not in needed or sentence.paragraph > runs[-1][-1].paragraph + 1:
                runs.append([])
            runs[-1].append(sentence)
        pieces = tuple(map(self._cite, runs))
        sentences = [sentence for run in runs for sentence in run]
        # A lead-in is part of its item, so the quotation is cited by the item.
        items = [self._sentences[at] for at in sorted(needed) if at not in self._lists]
        cited = self._cite(items if len(runs) > 1 and items else sentences)
        whole = replace(cited, text=GAP.join(piece.text for piece in pieces))
        return Excerpt(whole, pieces, needed)

    def _cite(self, run: Sequence[_Sentence]) -> Provision:
        levels = zip(*(sentence.clause.trail for sentence in run), strict=False)
        shared = [level[0] for level in takewhile(lambda level: len(set(level)) == 1, levels)]
        clauses = []
        for _, (first, *rest) in groupby(run, key=lambda sentence: sentence.paragraph):
            text = " ".join(sentence.text for sentence in (first, *rest))
            turns = tuple((at - first.start, page) for at, page in first.clause.turns)
            clauses.append(
                replace(first.clause, text=text, page=first.clause.page_at(first.start + 1), turns=turns)
            )
        return provision_of(self._document, clauses, shared[-1] if shared else "")


@lru_cache(maxsize=32)
def _outline(document: Document) -> _Outline:
    return _Outline(document)


def _sentence_spans(clause: Clause) -> Iterable[tuple[int, int]]:
    """A short paragraph stays whole, and so does a table's row, whose cells explain each other."""
    starts = [0]
    is_whole = _is_row(clause) or len(clause.text) <= SHORT_PARAGRAPH
    for end in () if is_whole else _SENTENCE_END.finditer(clause.text):
        if not _ABBREVIATION.fullmatch(end[1]) and end.end() - starts[-1] > _MIN_SENTENCE_LENGTH:
            starts.append(end.end())
    return pairwise([*starts, len(clause.text)]) if clause.text.strip() else ()


def _is_row(clause: Clause) -> bool:
    return "\n" in clause.text or (bool(clause.trail) and "row " in clause.trail[-1])


def _may_lead(sentence: _Sentence) -> bool:
    unfinished = not sentence.text.rstrip("]”) ").endswith((".", ";"))
    return not _is_row(sentence.clause) and (unfinished or bool(_ANNOUNCES.search(sentence.text)))


def _is_heading(clause: Clause) -> bool:
    """The parser takes some headings in capitals for text. A bare "No." answers a question."""
    text = clause.text
    in_capitals = sum(map(str.islower, text)) * 5 < sum(map(str.isupper, text)) and not text.endswith(
        (".", ":")
    )
    return (in_capitals or is_only_a_heading(clause)) and not _YES_OR_NO.fullmatch(text) and text[-1:] != "?"
