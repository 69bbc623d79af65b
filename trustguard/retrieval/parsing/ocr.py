"""Reading a picture of a page as lines of text. It needs the `ocr` extra, whose wheel holds the models."""

from functools import cache
from importlib.util import find_spec
from threading import Lock
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from trustguard.retrieval.parsing.lines import Line, is_in_margin

HOW_TO_INSTALL = "install TrustGuard with its ocr extra (pip install '.[ocr]' in a clone)"
_SURE = 0.9  # the mean confidence from which a page is taken to be the right way up
_LOCK = Lock()


class _Phrase(NamedTuple):
    text: str
    left: float
    right: float
    middle: float
    height: float


def is_installed() -> bool:
    return find_spec("rapidocr") is not None


def scanned_lines(picture: NDArray[np.uint8], page: int, pixels_per_point: float) -> list[Line]:
    """A scan does not tell bold or the size of type reliably, so all its lines get the same."""
    picture, found = _read_upright(picture)
    if not found.txts:
        return []
    height = len(picture) / pixels_per_point
    return [
        Line(
            page=page,
            text=" ".join(phrase.text for phrase in row),
            left=row[0].left,
            right=row[-1].right,
            baseline=row[-1].middle,
            in_margin=is_in_margin(row[-1].middle, height),
        )
        for row in _rows(_straightened(found.txts, found.boxes / pixels_per_point))
    ]


@cache
def _engine() -> Any:
    from rapidocr import RapidOCR

    # Its guess at which way up each line is spoils some upright lines. Whole pages are turned instead.
    return RapidOCR(
        params={"Global.log_level": "critical", "Global.use_cls": False, "Global.text_score": 0.6}
    )


def _read_upright(picture: NDArray[np.uint8]) -> tuple[NDArray[np.uint8], Any]:
    """Pages are often scanned sideways or upside down."""
    readings = []
    for quarter_turns in (0, 2, 1, 3):
        turned = np.ascontiguousarray(np.rot90(picture, quarter_turns))
        with _LOCK:
            found = _engine()(turned)
        confidence = 0.0
        if found.txts:
            width, height = np.ptp(found.boxes, axis=1).sum(axis=0)
            confidence = np.average(found.scores, weights=[len(text) for text in found.txts]) * (
                width > height
            )
        if confidence >= _SURE:
            return turned, found
        readings.append((confidence, turned, found))
    return max(readings, key=lambda reading: reading[0])[1:]


def _straightened(texts: tuple[str, ...], boxes: NDArray[np.float32]) -> list[_Phrase]:
    """Undo the page's slant. Each box has four corners, clockwise from the top left."""
    corners = boxes[..., 0] + 1j * boxes[..., 1]
    along = (corners[:, 1] - corners[:, 0]).sum()
    corners *= abs(along) / along
    return [
        _Phrase(
            text.strip(),
            float(box.real.min()),
            float(box.real.max()),
            float(box.imag.mean()),
            float(np.ptp(box.imag)),
        )
        for text, box in zip(texts, corners, strict=True)
        if text.strip()
    ]


def _rows(phrases: list[_Phrase]) -> list[list[_Phrase]]:
    """A paragraph's number is often found apart from the words beside it."""
    rows: list[list[_Phrase]] = []
    for phrase in sorted(phrases, key=lambda phrase: phrase.middle):
        if rows and phrase.middle - rows[-1][0].middle < min(phrase.height, rows[-1][0].height) / 2:
            rows[-1].append(phrase)
        else:
            rows.append([phrase])
    return [sorted(row, key=lambda phrase: phrase.left) for row in rows]
