"""Reading a PDF as lines, each with its position, its type and its table cell."""

import ctypes
import math
import re
import threading
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain, groupby, pairwise
from statistics import median
from typing import NamedTuple

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from trustguard.errors import InputError
from trustguard.progress import Progress
from trustguard.retrieval.parsing import ocr
from trustguard.retrieval.parsing.lines import Box, Line, body_size, is_in_margin
from trustguard.retrieval.parsing.tables import Grid

MAX_PAGES = 2_000
MAX_SCANNED_PAGES = 300
_OCR_PIXELS = 1_750  # along the longer side: 150 to the inch on A4
_MAX_RULE_THICKNESS = 3.0
_PDFIUM_LOCK = threading.Lock()  # the library is not thread-safe, and each browser tab has its own thread


class Glyph(NamedTuple):
    text: str
    left: float
    right: float
    baseline: float
    size: float
    bold: bool
    spaced: bool  # white space comes before it


@dataclass(frozen=True)
class PdfText:
    lines: list[Line]
    pages: int
    scanned_pages: list[int]  # those that have not been read
    ocr_pages: tuple[int, ...] = ()


@contextmanager
def open_pdf(content: bytes, name: str) -> Iterator[pdfium.PdfDocument]:
    with _PDFIUM_LOCK:
        try:
            with pdfium.PdfDocument(content) as pdf:
                yield pdf
        except pdfium.PdfiumError as error:
            if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
                raise InputError(
                    f"{name} is encrypted. Open it with its password, save a copy without one, and add that."
                ) from error
            raise InputError(f"{name} is damaged or is not a PDF. Download or export it again.") from error


def read_pdf(content: bytes, name: str, progress: Progress) -> PdfText:
    """The text layer and, if the `ocr` extra is installed, the scanned pages."""
    text = _text_layer(content, name, progress)
    return (
        _with_scans_read(text, content, name, progress) if text.scanned_pages and ocr.is_installed() else text
    )


def _with_scans_read(text: PdfText, content: bytes, name: str, progress: Progress) -> PdfText:
    count = len(text.scanned_pages)
    if count > MAX_SCANNED_PAGES:
        raise InputError(
            f"{name} has {count:,} scanned pages; the limit is {MAX_SCANNED_PAGES}. Add it in parts."
        )
    size = body_size(line for line in text.lines if line.page not in text.scanned_pages)
    read: dict[int, list[Line]] = {}
    for done, number in enumerate(text.scanned_pages):
        progress(f"Reading the scanned pages of {name}", done / count)
        with open_pdf(content, name) as pdf:  # opened for each page, so that others need not wait for OCR
            page = pdf[number - 1]
            scale = _OCR_PIXELS / max(page.get_size())
            picture = page.render(scale=scale).to_numpy().copy()
        found = ocr.scanned_lines(picture, number, scale)
        if _length(found) > 1.5 * _length([line for line in text.lines if line.page == number]):
            read[number] = [replace(line, size=size) for line in found]
    lines = [line for line in text.lines if line.page not in read]
    unread = [number for number in text.scanned_pages if number not in read]
    return PdfText(
        sorted(chain(lines, *read.values()), key=lambda line: line.page), text.pages, unread, tuple(read)
    )


def _length(lines: list[Line]) -> int:
    return sum(len(line.text) for line in lines)


def _text_layer(content: bytes, name: str, progress: Progress) -> PdfText:
    lines: list[Line] = []
    scanned = []
    with open_pdf(content, name) as pdf:
        if len(pdf) > MAX_PAGES:
            raise InputError(f"{name} has {len(pdf):,} pages; the limit is {MAX_PAGES:,}. Add it in parts.")
        for number, page in enumerate(pdf, start=1):
            progress(f"Reading {name}", number / len(pdf))
            found = _page_lines(page, number)
            if _is_scanned(page, _length(found)):
                scanned.append(number)
            lines += found
            page.close()
        return PdfText(lines, len(pdf), scanned)


def glyphs(page: pdfium.PdfPage) -> Iterator[Glyph]:
    """A page's characters in drawing order. Slanted text is taken for a watermark and left out."""
    text, view = page.get_textpage(), _view_matrix(page)
    box, x, y = raw.FS_RECTF(), ctypes.c_double(), ctypes.c_double()
    looks: dict[bytes, tuple[float, bool] | None] = {}
    spaced = False
    for index in range(text.count_chars()):
        character = _readable(raw.FPDFText_GetUnicode(text.raw, index))
        if not character.strip():
            spaced = True
            continue
        run = bytes(raw.FPDFText_GetTextObject(text.raw, index))
        if run not in looks:
            looks[run] = _font_style(text, index, view)
        if look := looks[run]:
            raw.FPDFText_GetLooseCharBox(text.raw, index, box)
            raw.FPDFText_GetCharOrigin(text.raw, index, x, y)
            left, baseline = view.on_point(x.value, y.value)
            right = max(view.on_point(box.left, box.top)[0], view.on_point(box.right, box.bottom)[0])
            yield Glyph(character, left, right, baseline, *look, spaced)
            spaced = False


def _view_matrix(page: pdfium.PdfPage) -> pdfium.PdfMatrix:
    """From PDF space to the page as it is shown: turned upright, measured from the top left."""
    left, bottom, right, top = page.get_bbox()
    return pdfium.PdfMatrix(
        *{
            0: (1, 0, 0, -1, -left, top),
            90: (0, 1, 1, 0, -bottom, -left),
            180: (-1, 0, 0, 1, right, -bottom),
            270: (0, -1, -1, 0, top, right),
        }[page.get_rotation()]
    )


def _readable(code: int) -> str:
    if code in (0x02, 0xAD, 0xFFFE):  # how PDFium reports a hyphen at the end of a line
        return "-"
    if 0xE000 <= code <= 0xF8FF:  # a symbol font's own characters: in running text, bullets
        return "•"
    if 0xFB00 <= code <= 0xFB06:  # ligatures
        return unicodedata.normalize("NFKC", chr(code))
    return chr(code) if code <= 0x10FFFF and chr(code).isprintable() else " "


def _font_style(text: pdfium.PdfTextPage, index: int, view: pdfium.PdfMatrix) -> tuple[float, bool] | None:
    """A character's size and whether it is bold."""
    matrix, font = raw.FS_MATRIX(), ctypes.create_string_buffer(128)
    raw.FPDFText_GetMatrix(text.raw, index, matrix)
    shown = pdfium.PdfMatrix.from_raw(matrix).multiply(view)
    if abs(shown.b) > 0.2 * abs(shown.a):
        return None
    raw.FPDFText_GetFontInfo(text.raw, index, font, len(font), None)
    drawn_twice = (
        raw.FPDFTextObj_GetTextRenderMode(raw.FPDFText_GetTextObject(text.raw, index))
        == raw.FPDF_TEXTRENDERMODE_FILL_STROKE
    )
    bold = drawn_twice or re.search(rb"(?i)bold|black|heavy|demi", font.value) is not None
    return abs(raw.FPDFText_GetFontSize(text.raw, index) * shown.d), bold


def _page_lines(page: pdfium.PdfPage, number: int) -> list[Line]:
    grid, height = Grid(_ruled_lines(page)), page.get_height()
    lines = []
    for run in glyph_runs(glyphs(page)):
        level = median(glyph.baseline - glyph.size / 4 for glyph in run)
        for cell, part in groupby(run, key=lambda g, y=level: grid.cell_at((g.left + g.right) / 2, y)):  # type: ignore[misc]
            lines.append(_line(list(part), number, cell, height))
    return [line for line in lines if line.text]


def glyph_runs(found: Iterator[Glyph]) -> Iterator[list[Glyph]]:
    """Group characters into the lines that they are printed on."""
    run: list[Glyph] = []
    for glyph in found:
        if run:
            last, size = run[-1], max(glyph.size, run[-1].size)
            if abs(glyph.baseline - last.baseline) > 0.65 * size or glyph.left < last.left - 2 * size:
                yield run
                run = []
        run.append(glyph)
    if run:
        yield run


def _line(run: list[Glyph], page: int, cell: Box | None, page_height: float) -> Line:
    size = max(glyph.size for glyph in run) if len(run) < 8 else median(glyph.size for glyph in run)
    baseline = median(glyph.baseline for glyph in run if glyph.size >= size)
    text, mark, spaced, reached = "", "", False, math.inf
    for glyph in run:
        spaced = spaced or glyph.spaced or glyph.left - reached > 0.3 * size
        reached = glyph.right
        raised = glyph.size < 0.85 * size and glyph.baseline < baseline - 0.12 * size
        is_footnote_mark = raised and glyph.text in "0123456789*†‡,"  # The "st" of "21st" is not one.
        if not is_footnote_mark:
            text += f" {glyph.text}" if spaced else glyph.text
            spaced = False
        elif not text:
            mark += glyph.text
    letters = [glyph for glyph in run if glyph.text.isalpha()] or run
    return Line(
        page=page,
        text=re.sub(r"(?<=[.,:]) ?_{2,4}(?!_)", "—", text.strip()),  # a typist's dash
        left=run[0].left,
        right=run[-1].right,
        baseline=baseline,
        size=size,
        bold=sum(glyph.bold for glyph in letters) > 0.9 * len(letters),
        bold_start=letters[min(4, len(letters) - 1)].bold,
        in_margin=is_in_margin(baseline, page_height),
        footnote_mark=mark,
        cell=cell,
    )


def _ruled_lines(page: pdfium.PdfPage) -> Iterator[Box]:
    """Straight lines, whether stroked or drawn as thin filled boxes. A cell's shading is not one."""
    view, fill, stroked = _view_matrix(page), ctypes.c_int(), ctypes.c_int()
    for path in page.get_objects(filter=[raw.FPDF_PAGEOBJ_PATH], max_depth=1):
        raw.FPDFPath_GetDrawMode(path, fill, stroked)
        for points in _outlines(path, path.get_matrix().multiply(view)):
            for shape in pairwise(points) if stroked.value else [points]:
                across, down = zip(*shape, strict=True)
                box = Box(min(across), min(down), max(across), max(down))
                thickness, length = sorted((box.right - box.left, box.bottom - box.top))
                if thickness <= _MAX_RULE_THICKNESS < length:
                    yield box


def _outlines(path: pdfium.PdfObject, matrix: pdfium.PdfMatrix) -> list[list[tuple[float, float]]]:
    outlines: list[list[tuple[float, float]]] = []
    x, y = ctypes.c_float(), ctypes.c_float()
    for index in range(raw.FPDFPath_CountSegments(path)):
        segment = raw.FPDFPath_GetPathSegment(path, index)
        raw.FPDFPathSegment_GetPoint(segment, x, y)
        if not outlines or raw.FPDFPathSegment_GetType(segment) == raw.FPDF_SEGMENT_MOVETO:
            outlines.append([])
        outlines[-1].append(matrix.on_point(x.value, y.value))
    return outlines


def _is_scanned(page: pdfium.PdfPage, characters: int) -> bool:
    """A scan may carry a typed stamp, such as the name of the scanner or of the site that it came from."""
    if characters >= 200:
        return False
    pictures = (each.get_bounds() for each in page.get_objects(filter=[raw.FPDF_PAGEOBJ_IMAGE]))
    covered = sum((right - left) * (top - bottom) for left, bottom, right, top in pictures)
    return (characters < 30 or covered > 0.7 * math.prod(page.get_size())) and _has_visible_content(page)


def _has_visible_content(page: pdfium.PdfPage) -> bool:
    """Whether there is something to read on the page. A pale watermark does not count."""
    shades = page.render(scale=800 / max(page.get_size()), grayscale=True).to_numpy()
    return bool((shades < 150).mean() > 0.002)
