"""The documents that a text names, and whether a library holds them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import dropwhile

from trustguard.retrieval.catalogue import MissingDocument
from trustguard.retrieval.provisions import Document
from trustguard.retrieval.search.vocabulary import terms

_CIRCULAR = re.compile(
    r"(?i)\b(?:(?P<issuer>[a-z&]{2,8}) )?(?P<kind>circular(?: letter)?|notification|directive|sro) ?"
    r"(?:no\.? ?|number |# ?)?(?P<number>\d{1,4})\b(?:(?: of |, | ?[/-] ?| )(?P<year>(?:19|20)\d\d)\b)?"
)
_TITLE = re.compile(
    r"(?i)\b(?P<kind>act|ordinance|regulations|rules|framework|guidelines|directive|manual)\b"
    r"(?:,? (?:of )?\(?(?P<year>(?:19|20)\d\d)\b)?"
)
_JOINING = ("and", "&", "of")
_LAST_WORDS = re.compile(r"(?:[\w&/()-]+ ){0,8}$")
# "Proscribed under the Anti-Terrorism Act" describes a person, and asks nothing about that Act.
_DESCRIBES = re.compile(
    r"(?i)\b(?:proscri\w+|designat\w+|listed|banned|frozen|freez\w+|licensed|registered|incorporated|"
    r"convicted|charged|schedule)\b(?: \w+){0,2} (?:under|of|to) (?:the )?$"
)


@dataclass(frozen=True)
class Circular:
    issuer: str
    kind: str
    number: int
    year: str

    def may_be(self, other: "Circular") -> bool:
        """People leave out the department or the year."""
        optional = ((self.issuer, other.issuer), (self.year, other.year))
        same = (self.kind, self.number) == (other.kind, other.number)
        return same and all(mine == theirs or not (mine and theirs) for mine, theirs in optional)


def named_but_missing(
    text: str, documents: Sequence[Document], missing: Sequence[MissingDocument]
) -> list[MissingDocument]:
    """The `missing` documents that the text names, then any other that is not among `documents`."""
    listed = [document for document in missing if is_named(document, text)]
    unlisted = [
        MissingDocument(title=name)
        for name in dict.fromkeys(_unheld_names(" ".join(text.split()), documents))
        if not any(is_named(document, name) or _has(document.title, name) for document in listed)
    ]
    return [*listed, *unlisted]


def is_named(document: MissingDocument, text: str) -> bool:
    if any(_has(text, name) for name in (document.title, *document.names)):
        return True
    return _shares_a_circular(document.title, text)


def is_touched(document: MissingDocument, text: str) -> bool:
    words = set(terms(text))
    return any(words.issuperset(terms(topic)) for topic in document.topics)


def is_held(document: MissingDocument, documents: Sequence[Document]) -> bool:
    """A circular is known by its number alone: a bank's own FTDH procedure is not the circular."""
    if _circulars(document.title):
        return bool(circulars_named(document.title, documents))
    return any(is_named(document, _label(held)) for held in documents)


def circulars_named(text: str, documents: Sequence[Document]) -> list[Document]:
    return [document for document in documents if _shares_a_circular(text, _label(document))]


def _label(document: Document) -> str:
    return f"{document.title}; {document.short_title}; {re.sub(r'[_.-]+', ' ', document.name)}"


def _has(text: str, phrase: str) -> bool:
    return f" {' '.join(terms(phrase))} " in f" {' '.join(terms(text))} "


def _shares_a_circular(text: str, other: str) -> bool:
    return any(one.may_be(two) for one in _circulars(text).values() for two in _circulars(other).values())


def _circulars(text: str) -> dict[str, Circular]:
    """Each by the words that name it.

    >>> _circulars("What does bprd circular no. 4/2023 say?")
    {'bprd circular no. 4/2023': Circular(issuer='bprd', kind='circular', number=4, year='2023')}
    """
    found = {}
    for match in _CIRCULAR.finditer(text):
        if not match["year"] and not match["kind"].lower().startswith("circular"):
            continue
        word = match["issuer"] or ""
        # A department is an abbreviation: in capitals, or with hardly a vowel.
        is_issuer = bool(terms(word)) and (word.isupper() or not re.search("[aeiouy].", word[1:]))
        issuer = word.lower() if is_issuer and word.lower() != "sbp" else ""
        name = text[match.start() if is_issuer else match.start("kind") : match.end()]
        found[name] = Circular(issuer, match["kind"].lower(), int(match["number"]), match["year"] or "")
    return found


def _unheld_names(text: str, documents: Sequence[Document]) -> Iterator[str]:
    yield from (name for name in _circulars(text) if not circulars_named(name, documents))
    for match in _TITLE.finditer(text):
        readings = _readings(text, match)
        if readings and not any(
            _is_title_of(document, [*words, match["kind"]], match["year"] or "")
            for words in readings
            for document in documents
        ):
            yield " ".join([*readings[0], match[0]])


def _readings(text: str, match: re.Match[str]) -> list[list[str]]:
    """The runs of words before "Act" or "Rules" that may be its title. None for loose talk of "AML rules"."""
    head = text[max(match.start() - 200, 0) : match.start()]
    last = _LAST_WORDS.search(head)
    capitals = match["kind"].istitle() and not text.istitle()
    words: list[str] = []
    for word in reversed(last[0].split() if last else []):
        joins = capitals and bool(words) and word in _JOINING
        if not joins and (not terms(word) or re.search(r"\d", word) or (capitals and word.islower())):
            break
        words.insert(0, word)
    words = list(dropwhile(_JOINING.__contains__, words))
    before = head.removesuffix(" ".join(words) + " ")
    opens = capitals and not re.search(r"\w,? $", before) and bool(words) and words[0].istitle()
    statute = match["kind"].lower() == "ordinance" or (capitals and match["kind"] == "Act")
    spelt_out = capitals and sum(word.istitle() for word in words[opens:]) >= 2
    if not words or _DESCRIBES.search(before) or not (match["year"] or statute or spelt_out):
        return []
    # Capitals show where a title starts, except at the start of a sentence, or as in "Breach of AML Act".
    return [
        words[at:]
        for at, word in enumerate(words)
        if not capitals or at <= opens or word.isupper() or words[at - 1] == "of"
    ]


def _is_title_of(document: Document, words: list[str], year: str) -> bool:
    """A year after the edition's names a newer document."""
    label = f"{_label(document)} {document.issuer} SBP Pakistan"
    initials = "".join(word[0] for word in re.findall(r"[A-Z]\w+", document.title)).lower()
    own = set(terms(label))
    known = all(term in own or (len(term) > 1 and term in initials) for term in terms(" ".join(words)))
    return known and (not document.edition or year <= document.edition[:4] or year in label)
