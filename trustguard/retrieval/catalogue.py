"""The known editions listed in regulations/, their digests, and recognising one when it is added."""

import hashlib
import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from trustguard import shipped
from trustguard.errors import InputError
from trustguard.retrieval.provisions import Clause, Document, letters_and_digits


@dataclass(frozen=True, kw_only=True)
class Edition:
    """One catalogued edition of a regulation, with its model-written summaries (`entries`)."""

    key: str
    file: str
    title: str
    short_title: str
    issuer: str
    edition: str
    address: str
    sha256: str
    text_sha256: str = ""
    pages: int
    superseded: Sequence[str] = ()  # provisions whose limits appear to have been changed since
    entries: tuple[Clause, ...] = ()
    situations: tuple[tuple[str, str], ...] = ()  # a provision's number, and a question that it answers

    @property
    def digest(self) -> Document:
        mark = hashlib.sha256(repr(self).encode()).hexdigest()
        return Document(
            name=self.file,
            sha256=mark,
            pages=self.pages,
            official=False,
            clauses=self.entries,
            **self.identity,
        )

    @property
    def identity(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("key", "title", "short_title", "issuer", "edition")}


@dataclass(frozen=True, kw_only=True)
class MissingDocument:
    """A document that the library lacks. `catalogue.toml` explains the fields."""

    title: str
    source: str = "its issuer"
    reported: str = ""
    names: Sequence[str] = ()
    topics: Sequence[str] = ()
    circumstances: Sequence[str] = ()
    unless: Sequence[str] = ()

    @property
    def notice(self) -> str:
        hearsay = f" Unchecked second-hand reports say that {self.reported}."
        return (
            f"{self.title} is not in the library.{hearsay if self.reported else ''} "
            f"Get it from {self.source} and add it to the library."
        )


@cache
def load_missing() -> tuple[MissingDocument, ...]:
    listed = _toml(shipped.REGULATIONS / "catalogue.toml").get("missing", [])
    return tuple(MissingDocument(**entry) for entry in listed)


@cache
def load_catalogue(folder: Path = shipped.REGULATIONS) -> tuple[Edition, ...]:
    try:
        asked = _toml(folder / "situations.toml")
        return tuple(
            Edition(
                **listed | {"superseded": tuple(listed.get("superseded", ()))},
                entries=_entries(folder / "digest" / f"{listed['key']}.toml"),
                situations=tuple(
                    (number, text) for number, texts in asked.get(listed["key"], {}).items() for text in texts
                ),
            )
            for listed in _toml(folder / "catalogue.toml").get("document", [])
        )
    except (tomllib.TOMLDecodeError, KeyError, TypeError) as error:
        raise InputError(
            f"The catalogue or digest in {folder} cannot be read ({error}). Correct it."
        ) from error


def _toml(path: Path) -> dict[str, Any]:
    return tomllib.loads(path.read_text("utf-8")) if path.exists() else {}


def _entries(path: Path) -> tuple[Clause, ...]:
    return tuple(
        Clause(trail=(entry["provision"],), heading=entry["topic"], page=entry["page"], text=entry["summary"])
        for entry in _toml(path).get("entry", [])
    )


def match_to_catalogue(document: Document, catalogue: Sequence[Edition]) -> Document:
    """Give a document the catalogue's key only if it is that very edition, however its file was saved."""
    for edition in catalogue:
        if document.sha256 == edition.sha256:
            return replace(document, **edition.identity)
    namesakes = [edition for edition in catalogue if _is_titled(document, edition.title)]
    for edition in namesakes:
        dates_agree = document.edition.startswith(edition.edition) or edition.edition.startswith(
            document.edition
        )
        if dates_agree and document.text_sha256 == edition.text_sha256:
            return replace(document, **edition.identity)
    if not namesakes:
        return document
    known = namesakes[0]
    notice = (
        f"This is not the text of the {known.edition} edition that the digest describes, so it stands alone."
    )
    return replace(
        document,
        title=known.title,
        short_title=known.short_title,
        issuer=known.issuer,
        notice=f"{document.notice} {notice}".strip(),
    )


def _is_titled(document: Document, title: str) -> bool:
    """Whether the document's title begins with this one. A circular about a regulation only mentions it."""
    own = letters_and_digits(re.sub(r"(?i)^(the|sbp) ", "", document.title))
    return own.startswith(letters_and_digits(re.sub(r"(?i)^(the|sbp) ", "", title)))
