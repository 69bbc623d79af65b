"""Renders the PDF pages of a provision as pictures, with its words highlighted."""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import Match, SequenceMatcher

import pypdfium2 as pdfium
from PIL import Image, ImageChops, ImageDraw

from trustguard.retrieval.parsing.lines import Box
from trustguard.retrieval.parsing.pdf import glyph_runs, glyphs, open_pdf
from trustguard.retrieval.provisions import Provision

HIGHLIGHT_COLOUR = (255, 232, 120)
_WORD = re.compile(r"[^\W_]+")
_WIDTH = 1_200  # pixels
_CLOSE_UP_MARGIN = 110  # points of the page kept above and below a close-up
_MAX_GAP_WORDS = 12  # words that may stand between two marked ones: footnote marks, another column's heading


@dataclass(frozen=True)
class HighlightedPage:
    page: int
    boxes: tuple[Box, ...]
    png: bytes


def highlighted_pages(
    content: bytes, provision: Provision, *, close_up: bool = False
) -> list[HighlightedPage]:
    """The provision's first page, and any that it runs on to."""
    unmarked = _WORD.findall(provision.text.lower())
    found: list[HighlightedPage] = []
    with open_pdf(content, provision.document) as pdf:
        for number in range(provision.page, min(provision.page + 2, len(pdf)) + 1):
            page = pdf[number - 1]
            words = list(_words(page))
            blocks = _matching(unmarked, [word for word, _ in words], from_start=bool(found))
            boxes = tuple(words[at][1] for at in _positions(blocks))
            if boxes or not found:
                found.append(HighlightedPage(number, boxes, _picture(page, boxes, close_up=close_up)))
            page.close()
            unmarked = unmarked[blocks[-1].a + blocks[-1].size :] if blocks else unmarked
            if len(unmarked) < 2:
                break
    return found


def _words(page: pdfium.PdfPage) -> Iterator[tuple[str, Box]]:
    for run in glyph_runs(glyphs(page)):
        spelt = []
        for glyph in run:
            if glyph.spaced:
                spelt.append((" ", glyph))
            spelt += [(letter, glyph) for letter in glyph.text.lower()]
        for word in _WORD.finditer("".join(letter for letter, _ in spelt)):
            first, last = spelt[word.start()][1], spelt[word.end() - 1][1]
            top, bottom = last.baseline - 0.9 * last.size, last.baseline + 0.3 * last.size
            yield word[0], Box(first.left - 1, top, last.right + 1, bottom)


def _matching(wanted: list[str], printed: list[str], *, from_start: bool) -> list[Match]:
    """The longest group of nearby matches. A match far from it is usually just a common phrase."""
    stretches: list[list[Match]] = []
    for block in SequenceMatcher(None, wanted, printed, autojunk=False).get_matching_blocks()[:-1]:
        if stretches and _follows(block, stretches[-1][-1]):
            stretches[-1].append(block)
        else:
            stretches.append([block])
    best = max(stretches, key=lambda stretch: sum(block.size for block in stretch), default=[])
    return [] if from_start and best and best[0].a > _MAX_GAP_WORDS else best


def _follows(block: Match, before: Match) -> bool:
    skipped = max(block.a - before.a, block.b - before.b) - before.size
    return skipped <= (_MAX_GAP_WORDS if block.size > 2 else 2)


def _positions(blocks: list[Match]) -> Iterator[int]:
    """A word or two between matches, such as a footnote's mark, are marked with them."""
    for block, after in zip(blocks, [*blocks[1:], None], strict=False):
        end = block.b + block.size
        yield from range(block.b, after.b if after and after.b - end <= 2 else end)


def _picture(page: pdfium.PdfPage, boxes: tuple[Box, ...], *, close_up: bool) -> bytes:
    scale = min(_WIDTH / page.get_width(), 2 * _WIDTH / page.get_height())
    picture = page.render(scale=scale).to_pil().convert("RGB")
    ink = Image.new("RGB", picture.size, "white")
    pen = ImageDraw.Draw(ink)
    for box, following in zip(boxes, [*boxes[1:], None], strict=False):
        same_line = following and abs(following.top - box.top) < 4 and -3 < following.left - box.right < 20
        right = following.left if following and same_line else max(box.right, box.left)
        pen.rectangle(
            [edge * scale for edge in (box.left, box.top, right, box.bottom)], fill=HIGHLIGHT_COLOUR
        )
    picture = ImageChops.multiply(picture, ink)
    if close_up and boxes:
        top = max(0, (min(box.top for box in boxes) - _CLOSE_UP_MARGIN) * scale)
        bottom = min(picture.height, (max(box.bottom for box in boxes) + _CLOSE_UP_MARGIN) * scale)
        picture = picture.crop((0, top, picture.width, bottom))
        left, _, right, _ = ImageChops.invert(picture).getbbox() or (0, 0, picture.width, 0)
        picture = picture.crop((max(0, left - 30), 0, min(picture.width, right + 30), picture.height))
    png = io.BytesIO()
    picture.save(png, "PNG", compress_level=3)
    return png.getvalue()
