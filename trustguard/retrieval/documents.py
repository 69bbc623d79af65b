"""From a file (PDF, Markdown or plain text) to a document of numbered clauses."""

import hashlib
import textwrap
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path, PurePath

from charset_normalizer import from_bytes

from trustguard.data.text import ENCODINGS
from trustguard.errors import InputError
from trustguard.progress import Progress, silent
from trustguard.retrieval.catalogue import Edition, load_catalogue, recognised
from trustguard.retrieval.furniture import split_footnotes, without_contents, without_running_text
from trustguard.retrieval.lines import Line, text_lines
from trustguard.retrieval.numbering import clauses_of
from trustguard.retrieval.outline import outline
from trustguard.retrieval.provisions import Clause, Document, letters_and_digits
from trustguard.retrieval.tables import with_rows
from trustguard.retrieval.titles import edition_of, title_of

SUFFIXES = (".pdf", ".md", ".markdown", ".txt")
MAX_BYTES = 100_000_000
MAX_TEXT_BYTES = 5_000_000


def file_content(path: Path) -> bytes:
    if not path.is_file():
        raise InputError(f"There is no file at {path}. Give the path of a PDF, Markdown or text file.")
    _check(path.name, path.stat().st_size)
    return path.read_bytes()


def read_document(
    content: bytes, name: str, *, catalogue: Sequence[Edition] | None = None, progress: Progress = silent
) -> Document:
    _check(name, len(content))
    path = PurePath(name)
    lines, pages, notice = (
        _pdf(content, name, progress) if path.suffix.lower() == ".pdf" else _text(content, path)
    )
    body, notes = split_footnotes(without_running_text(lines, pages)) if pages else (lines, [])
    body = without_contents(body)
    if not any(letters_and_digits(line.text) for line in body):
        raise InputError(f"{name} holds no text. Add the file that has the document's wording.")
    clauses = clauses_of(outline(list(with_rows(body))), " ".join(line.text for line in body[:300]))
    title = title_of(lines) or path.stem.replace("_", " ")
    document = Document(
        name=name,
        title=title,
        short_title=textwrap.shorten(title, 70, placeholder="…"),
        edition=edition_of(lines),
        sha256=hashlib.sha256(content).hexdigest(),
        text_sha256=_fingerprint(body),
        pages=pages,
        notice=notice,
        clauses=(*clauses, *map(_footnote, notes)),
    )
    return recognised(document, load_catalogue() if catalogue is None else catalogue)


def _fingerprint(body: list[Line]) -> str:
    """The same for any copy with the same letters on each page, in whatever order a program stored them."""
    pages = [
        (page, "".join(sorted(letters_and_digits("".join(line.text for line in lines)))))
        for page, lines in groupby(body, key=lambda line: line.page)
    ]
    cover_is_bare = pages[0][0] == 1 and len(pages[0][1]) < 500 and len(pages) > 1  # copies get stamped there
    return hashlib.sha256(repr(pages[cover_is_bare:]).encode()).hexdigest()


def _check(name: str, size: int) -> None:
    suffix = PurePath(name).suffix.lower()
    if suffix not in SUFFIXES:
        raise InputError(f"{name} is not a PDF, Markdown or text file. Save it as a PDF and add that.")
    limit = MAX_BYTES if suffix == ".pdf" else MAX_TEXT_BYTES
    if size > limit:
        raise InputError(f"{name} is larger than {limit // 1_000_000} MB. Add it in parts.")
    if not size:
        raise InputError(f"{name} is empty. Download or export it again.")


def _pdf(content: bytes, name: str, progress: Progress) -> tuple[list[Line], int, str]:
    from trustguard.retrieval.pdf import read_pdf

    text = read_pdf(content, name, progress)
    scanned = text.scanned_pages
    if all(line.page in scanned for line in text.lines):
        raise InputError(
            f"{name} has no text layer: it is scanned or blank. Run it through OCR and add the result."
        )
    listed = textwrap.shorten(", ".join(map(str, scanned)), 60, placeholder="…")
    notice = (
        f"Scanned pages cannot be searched until they have been through OCR: {listed}." if scanned else ""
    )
    return text.lines, text.pages, notice


def _text(content: bytes, path: PurePath) -> tuple[list[Line], int, str]:
    decoded = from_bytes(content, cp_isolation=ENCODINGS).best()
    if decoded is None:
        raise InputError(f"{path.name} is damaged or is not text. Save it as UTF-8 and add it again.")
    return text_lines(str(decoded), markdown=path.suffix.lower() != ".txt"), 0, ""


def _footnote(note: Line) -> Clause:
    return Clause(trail=(f"footnote {note.footnote_mark}",), heading="", page=note.page, text=note.text)
