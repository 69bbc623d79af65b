"""Reads a PDF, Markdown or text file as a document, and downloads a catalogued PDF when asked to."""

import hashlib
import textwrap
import time
import urllib.error
import urllib.request
from collections.abc import Sequence
from http.client import HTTPException
from itertools import groupby, pairwise
from pathlib import Path, PurePath
from typing import NamedTuple

from charset_normalizer import from_bytes

from trustguard.data.parsing.text import ENCODINGS
from trustguard.errors import InputError
from trustguard.progress import Progress, silent
from trustguard.retrieval.catalogue import Edition, load_catalogue, match_to_catalogue
from trustguard.retrieval.parsing.headers_footers import (
    split_footnotes,
    without_contents,
    without_headers_footers,
)
from trustguard.retrieval.parsing.lines import Line, text_lines
from trustguard.retrieval.parsing.numbering import clauses_of
from trustguard.retrieval.parsing.outline import outline
from trustguard.retrieval.parsing.tables import flatten_tables
from trustguard.retrieval.parsing.titles import edition_of, title_of
from trustguard.retrieval.provisions import Clause, Document, letters_and_digits

SUFFIXES = (".pdf", ".md", ".markdown", ".txt")
MAX_BYTES = 100_000_000
MAX_TEXT_BYTES = 5_000_000
_READ_TIMEOUT_SECONDS = 20
_MAX_DOWNLOAD_SECONDS = 180
_DOWNLOAD_ADVICE = "Download it in a browser and add the file."


class _Reading(NamedTuple):
    lines: list[Line]
    pages: int = 0
    ocr_pages: tuple[int, ...] = ()
    notice: str = ""


def read_file(path: Path) -> bytes:
    if not path.is_file():
        raise InputError(f"There is no file at {path}. Give the path of a PDF, Markdown or text file.")
    _check_type_and_size(path.name, path.stat().st_size)
    return path.read_bytes()


def read_document(
    content: bytes, name: str, *, catalogue: Sequence[Edition] | None = None, progress: Progress = silent
) -> Document:
    """Parse a file into numbered clauses, and recognise it if the catalogue lists its edition."""
    _check_type_and_size(name, len(content))
    path = PurePath(name)
    is_pdf = path.suffix.lower() == ".pdf"
    lines, pages, ocr_pages, notice = (
        _read_pdf(content, name, progress) if is_pdf else _read_text(content, path)
    )
    body, notes = split_footnotes(without_headers_footers(lines, pages)) if pages else (lines, [])
    body = without_contents(body)
    if not any(letters_and_digits(line.text) for line in body):
        raise InputError(f"{name} holds no text. Add the file that has the document's wording.")
    clauses = clauses_of(outline(list(flatten_tables(body))), " ".join(line.text for line in body[:300]))
    title = title_of(lines) or path.stem.replace("_", " ")
    document = Document(
        name=name,
        title=title,
        short_title=textwrap.shorten(title, 70, placeholder="…"),
        edition=edition_of(lines),
        sha256=hashlib.sha256(content).hexdigest(),
        text_sha256=_fingerprint(body),
        pages=pages,
        ocr_pages=ocr_pages,
        notice=notice,
        clauses=(*clauses, *map(_footnote, notes)),
    )
    return match_to_catalogue(document, load_catalogue() if catalogue is None else catalogue)


def is_new_version(old: Document, new: Document) -> bool:
    """Whether the two have the same title and most of their wording in common."""
    before, after = _phrases(old), _phrases(new)
    same_title = letters_and_digits(old.title) == letters_and_digits(new.title)
    return same_title and len(before & after) > 0.7 * max(len(before), len(after))


def _phrases(document: Document) -> set[tuple[str, str]]:
    return set(pairwise(word for clause in document.clauses for word in clause.text.lower().split()))


def _fingerprint(body: list[Line]) -> str:
    """A hash that identifies an edition: copies with the same letters on each page share it."""
    pages = [
        (page, "".join(sorted(letters_and_digits("".join(line.text for line in lines)))))
        for page, lines in groupby(body, key=lambda line: line.page)
    ]
    has_cover = pages[0][0] == 1 and len(pages[0][1]) < 500 and len(pages) > 1
    if has_cover:
        pages = pages[1:]  # Copies differ there, because that is where they are stamped.
    return hashlib.sha256(repr(pages).encode()).hexdigest()


def _check_type_and_size(name: str, size: int) -> None:
    suffix = PurePath(name).suffix.lower()
    if suffix not in SUFFIXES:
        raise InputError(f"{name} is not a PDF, Markdown or text file. Save it as a PDF and add that.")
    limit = MAX_BYTES if suffix == ".pdf" else MAX_TEXT_BYTES
    if size > limit:
        raise InputError(f"{name} is larger than {limit // 1_000_000} MB. Add it in parts.")
    if not size:
        raise InputError(f"{name} is empty. Download or export it again.")


def _read_pdf(content: bytes, name: str, progress: Progress) -> _Reading:
    from trustguard.retrieval.parsing import ocr
    from trustguard.retrieval.parsing.pdf import read_pdf

    text = read_pdf(content, name, progress)
    unread, notices = text.scanned_pages, []
    remedy = (
        "Add a clearer copy."
        if ocr.is_installed()
        else f"To read scans, {ocr.HOW_TO_INSTALL} and add it again."
    )
    if all(line.page in unread for line in text.lines):
        raise InputError(f"{name} has no text that can be read: it is scanned or blank. {remedy}")
    if text.ocr_pages:
        notices.append(f"Read by OCR, which can mistake a word or a figure: {_page_list(text.ocr_pages)}.")
    if unread:
        notices.append(f"Scanned and not read: {_page_list(unread)}. {remedy}")
    return _Reading(text.lines, text.pages, text.ocr_pages, " ".join(notices))


def _page_list(pages: Sequence[int]) -> str:
    """
    >>> _page_list([2]), _page_list([1, 2, 3, 7])
    ('page 2', 'pages 1 to 3, 7')
    """
    runs = [[page for _, page in run] for _, run in groupby(enumerate(pages), lambda pair: pair[1] - pair[0])]
    listed = ", ".join(f"{run[0]} to {run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
    return f"{'pages' if len(pages) > 1 else 'page'} {textwrap.shorten(listed, 60, placeholder='…')}"


def _read_text(content: bytes, path: PurePath) -> _Reading:
    decoded = from_bytes(content, cp_isolation=ENCODINGS).best()
    if decoded is None:
        raise InputError(f"{path.name} is damaged or is not text. Save it as UTF-8 and add it again.")
    return _Reading(text_lines(str(decoded), markdown=path.suffix.lower() != ".txt"))


def _footnote(note: Line) -> Clause:
    return Clause(trail=(f"footnote {note.footnote_mark}",), heading="", page=note.page, text=note.text)


def download(edition: Edition) -> bytes:
    """The edition's PDF, from its issuer's site. It is called only when the user asks for it."""
    if not edition.address.startswith(("https://", "http://")):
        raise InputError(
            f"No address is known for {edition.short_title}. Get it from the issuer and add the file."
        )
    request = urllib.request.Request(edition.address, headers={"User-Agent": "TrustGuard"})
    content, deadline = bytearray(), time.monotonic() + _MAX_DOWNLOAD_SECONDS
    try:
        with urllib.request.urlopen(request, timeout=_READ_TIMEOUT_SECONDS) as response:
            while chunk := response.read1(1 << 16):
                content += chunk
                if len(content) > MAX_BYTES or time.monotonic() > deadline:
                    raise OSError("it is too large or too slow")
            if response.length:
                raise OSError("the download was cut short")
    except (OSError, HTTPException) as error:
        cause = error if isinstance(error, urllib.error.HTTPError) else getattr(error, "reason", error)
        raise InputError(
            f"{edition.short_title} could not be fetched from {edition.address} ({cause}). {_DOWNLOAD_ADVICE}"
        ) from error
    if b"%PDF-" not in content[:1024]:
        raise InputError(f"{edition.address} answered with something other than a PDF. {_DOWNLOAD_ADVICE}")
    return bytes(content)
