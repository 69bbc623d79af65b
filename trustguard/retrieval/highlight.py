"""Pictures of the PDF pages that a passage stands on, with its words marked."""

import io
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import Match, SequenceMatcher
from itertools import pairwise

import pypdfium2 as pdfium
from PIL import Image, ImageChops, ImageDraw

from trustguard.retrieval.lines import Box
from trustguard.retrieval.pdf import glyphs, opened, runs
from trustguard.retrieval.provisions import Provision, letters_and_digits

MARKER_COLOUR = (255, 232, 120)
_WIDTH = 1_200  # pixels
_SURROUNDINGS = 110  # points of the page kept above and below a close-up
_LONGEST_GAP = 12  # words that may stand between two marked ones: footnote marks, another column's heading


@dataclass(frozen=True)
class MarkedPage:
    page: int
    boxes: tuple[Box, ...]
    png: bytes


def marked_pages(content: bytes, provision: Provision, *, close_up: bool = False) -> list[MarkedPage]:
    """The provision's first page, and any that it runs on to."""
    unmarked = [word for word in map(letters_and_digits, provision.text.split()) if word]
    found: list[MarkedPage] = []
    with opened(content, provision.document) as pdf:
        for number in range(provision.page, min(provision.page + 2, len(pdf)) + 1):
            page = pdf[number - 1]
            words = list(_words(page))
            blocks = _matching(unmarked, [word for word, _ in words], from_start=bool(found))
            boxes = tuple(box for block in blocks for _, box in words[block.b : block.b + block.size])
            if boxes or not found:
                found.append(MarkedPage(number, boxes, _picture(page, boxes, close_up=close_up)))
            page.close()
            unmarked = unmarked[blocks[-1].a + blocks[-1].size :] if blocks else unmarked
            if len(unmarked) < 2:
                break
    return found


def _words(page: pdfium.PdfPage) -> Iterator[tuple[str, Box]]:
    for run in runs(glyphs(page)):
        starts = [at for at, glyph in enumerate(run) if at == 0 or glyph.spaced]
        for start, end in pairwise([*starts, len(run)]):
            last = run[end - 1]
            if word := letters_and_digits("".join(glyph.text for glyph in run[start:end])):
                top, bottom = last.baseline - 0.9 * last.size, last.baseline + 0.3 * last.size
                yield word, Box(run[start].left - 1, top, last.right + 1, bottom)


def _matching(wanted: list[str], printed: list[str], *, from_start: bool) -> list[Match]:
    """The longest stretch in common and those near it. Further off, a match is only a stock phrase."""
    blocks = SequenceMatcher(None, wanted, printed, autojunk=False).get_matching_blocks()[:-1]
    stretches: list[list[Match]] = []
    for block in blocks:
        if not stretches or block.b - stretches[-1][-1].b - stretches[-1][-1].size > _LONGEST_GAP:
            stretches.append([])
        stretches[-1].append(block)
    best = max(stretches, key=lambda stretch: sum(block.size for block in stretch), default=[])
    return [] if from_start and best and best[0].a > _LONGEST_GAP else best


def _picture(page: pdfium.PdfPage, boxes: tuple[Box, ...], *, close_up: bool) -> bytes:
    scale = min(_WIDTH / page.get_width(), 2 * _WIDTH / page.get_height())
    picture = page.render(scale=scale).to_pil().convert("RGB")
    ink = Image.new("RGB", picture.size, "white")
    pen = ImageDraw.Draw(ink)
    for box, following in zip(boxes, [*boxes[1:], None], strict=False):
        same_line = following and abs(following.top - box.top) < 4 and 0 < following.left - box.right < 20
        right = following.left if following and same_line else max(box.right, box.left)
        pen.rectangle([edge * scale for edge in (box.left, box.top, right, box.bottom)], fill=MARKER_COLOUR)
    picture = ImageChops.multiply(picture, ink)
    if close_up and boxes:
        top = max(0, (min(box.top for box in boxes) - _SURROUNDINGS) * scale)
        bottom = min(picture.height, (max(box.bottom for box in boxes) + _SURROUNDINGS) * scale)
        picture = picture.crop((0, top, picture.width, bottom))
    png = io.BytesIO()
    picture.save(png, "PNG", compress_level=3)
    return png.getvalue()
