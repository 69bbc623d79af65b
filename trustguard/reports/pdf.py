"""A document as an A4 PDF, in one typeface that covers Latin and Urdu."""

import math
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import accumulate, cycle, pairwise, zip_longest
from typing import cast

from fontpkg_ibm_plex_sans_arabic import ROOT as FONTS
from fpdf import FPDF
from fpdf.fonts import TTFFont

from trustguard.reports.outline import Block, Chart, CitedDuty, Document, Heading, Paragraph, Table
from trustguard.reports.results import SUMMARY_LABEL, Score

INK, FAINT, RULE, WASH = "#1B2433", "#5B6779", "#D5DAE2", "#F2F4F7"
ACCENT, RAISES, LOWERS = "#0E7C72", "#E0552B", "#2F80D0"
SERIES = (ACCENT, RAISES, LOWERS, FAINT, "#8A5CC2")
MARGIN, LINE, BAR_ROW, TABLE_LINE, GUTTER, CHART_HEIGHT, MAX_WORD = 18, 4.9, 5.6, 4.5, 3, 45, 48
"""Millimetres."""
BODY, SMALL = 9.5, 8.3
"""Points."""


def to_pdf(document: Document) -> bytes:
    pages = _Pages(document)
    for block in document.blocks:
        pages.add(block)
    return bytes(pages.output())


class _Pages(FPDF):
    def __init__(self, document: Document) -> None:
        super().__init__(format="A4")
        self._document = document
        self.alias_nb_pages("")  # Otherwise "{nb}" in a note is replaced by the number of pages.
        for style, weight in (("", "Regular"), ("B", "SemiBold")):
            self.add_font("Plex", style, FONTS / "files" / f"IBMPlexSansArabic-{weight}.ttf")
        self.set_title(document.title)
        self.set_lang("en")
        self.set_creation_date(document.created_at)
        self.set_margins(MARGIN, 20)
        self.set_auto_page_break(True, 20)
        self.c_margin = 0
        self.add_page()
        self._pen(22, bold=True)
        self._text(document.title, height=11)

    def header(self) -> None:
        self._pen(SMALL, RAISES, bold=True)
        self.text(MARGIN, 12, self._document.marking)

    def footer(self) -> None:
        self._pen(SMALL, FAINT)
        self.text(
            MARGIN, self.h - 10, f"TrustGuard  ·  {self._document.created_at:%Y-%m-%d}  ·  page {self.page}"
        )

    def add(self, block: Block) -> None:
        match block:
            case Heading(text, minor):
                self._make_room(22 if minor else 32)
                self.ln(2 if minor else 3.5)
                self._pen(10 if minor else 12, INK if minor else ACCENT, bold=True)
                if not minor:
                    self.start_section(text)
                self._text(text, height=6 if minor else 7)
            case Chart():
                self._chart(block)
            case Paragraph(text, lead, small):
                self._paragraph(text, lead, small)
            case Table():
                self._table(block)
            case CitedDuty():
                self._duty(block)
            case Score():
                self._waterfall(block)

    def _paragraph(self, text: str, lead: str, small: bool) -> None:
        if lead:
            self._pen(BODY, bold=True)
            lead = self._printable(lead)
            self.cell(self.get_string_width(lead) + 1.3, LINE, lead)
        self._pen(SMALL if small else BODY, FAINT if small else INK)
        self._text(text)
        self.ln(1.2)

    def _table(self, block: Table) -> None:
        """fpdf2's own tables refuse a row that is taller than a page, and are slow for thousands of rows."""
        size = 9 if len(block.widths) < 5 else 8
        self._pen(size, bold=True)
        widths = self._column_widths(block)
        self._make_room(3 * TABLE_LINE)
        self._table_header(block, widths, size)
        for row in block.rows:
            self._pen(size)
            lines = self._row_lines(row, widths)
            for number, line in enumerate(lines):
                # A short row stays whole, and a long one runs on.
                needed = TABLE_LINE * (len(lines) if number == 0 and len(lines) < 12 else 1)
                if self.will_page_break(needed + 2):
                    self.add_page()
                    self._table_header(block, widths, size)
                self.y += 0.9 if number == 0 else 0
                self._table_line(block, line, widths)
            self.y += 0.9
            self.set_draw_color(RULE)
            self.set_line_width(0.15)
            self.line(MARGIN, self.y, MARGIN + self.epw, self.y)
        self.ln(2)

    def _column_widths(self, block: Table) -> list[float]:
        """Their shares, but a column borrows from the others so that an IBAN or the like stays whole."""
        shares = [self.epw * share / sum(block.widths) for share in block.widths]
        needs = [0.0] * len(shares)
        for column, cells in enumerate(zip(*filter(None, [block.header, *block.rows]), strict=True)):
            longest = max((word for cell in cells for word in cell.split()), key=len, default="")
            needs[column] = min(self._width(self._printable(longest)), MAX_WORD) + GUTTER + 1
        spare = [max(share - need, 0) for share, need in zip(shares, needs, strict=True)]
        if (free := self.epw - sum(needs)) <= 0:
            return shares
        return [need + free * extra / sum(spare) for need, extra in zip(needs, spare, strict=True)]

    def _table_header(self, block: Table, widths: list[float], size: float) -> None:
        if block.header:
            self._pen(size, bold=True)
            lines = self._row_lines(block.header, widths)
            self.set_fill_color(WASH)
            self.rect(MARGIN, self.y, self.epw, len(lines) * TABLE_LINE + 1.8, "F")
            self.y += 0.9
            for line in lines:
                self._table_line(block, line, widths)
            self.y += 0.9
        self._pen(size)

    def _row_lines(self, row: Sequence[str], widths: list[float]) -> list[tuple[str, ...]]:
        cells = [list(self._wrapped(cell, width - GUTTER)) for cell, width in zip(row, widths, strict=True)]
        return list(zip_longest(*cells, fillvalue=""))

    def _table_line(self, block: Table, line: Sequence[str], widths: list[float]) -> None:
        lefts = accumulate(widths, initial=MARGIN + 1.0)
        for column, (text, left, width) in enumerate(zip(line, lefts, widths, strict=False)):
            if not block.header:
                self.set_text_color(INK if column else FAINT)
            if text:
                self._put(
                    text, left + width - GUTTER if column in block.right else left, column in block.right
                )
        self.set_xy(MARGIN, self.y + TABLE_LINE)

    def _put(self, text: str, x: float, ends_there: bool = False) -> None:
        """One line on the current row."""
        shown = self._printable(text)
        x -= self._width(shown) if ends_there else 0
        if self.text_shaping:
            self.set_x(x)
            self.cell(None, TABLE_LINE, shown)
        else:
            self.text(x, self.y + TABLE_LINE / 2 + 0.3 * self.font_size, shown)

    def _wrapped(self, text: str, width: float) -> Iterator[str]:
        for paragraph in self._printable(text).split("\n"):
            line = ""
            for word in paragraph.split(" "):
                longer = f"{line} {word}" if line else word
                if self._width(longer) <= width:
                    line = longer
                    continue
                if line:
                    yield line
                line = ""
                for letter in word:
                    if line and self._width(line + letter) > width:
                        yield line
                        line = ""
                    line += letter
            yield line

    def _width(self, shown: str) -> float:
        if self.text_shaping:
            return self.get_string_width(shown)
        widths = cast(TTFFont, self.current_font).cw
        return sum(widths[ord(letter)] for letter in shown) * self.font_size / 1000

    def _chart(self, chart: Chart) -> None:
        self._make_room(CHART_HEIGHT + 24)
        self._pen(BODY, bold=True)
        self._text(chart.title, height=7)
        known = [v for values in chart.series.values() for v in values if v is not None and math.isfinite(v)]
        ticks = _ticks(min([0, *known]), max([0, *known]))
        left, top = MARGIN + 18, self.y + 2
        slot = (self.epw - 18) / max(len(chart.labels), 1)

        def height(value: float) -> float:
            return top + CHART_HEIGHT * (ticks[-1] - value) / (ticks[-1] - ticks[0])

        self._pen(7.5, FAINT)
        self.set_draw_color(RULE)
        self.set_line_width(0.15)
        for tick in ticks:
            self.line(left, height(tick), MARGIN + self.epw, height(tick))
            self.set_y(height(tick) - TABLE_LINE / 2)
            self._put(format(tick, chart.number_format), left - 1.5, ends_there=True)
        self.set_y(top + CHART_HEIGHT + 0.5)
        widths = [self._width(self._printable(label)) for label in chart.labels]
        for at in range(0, len(widths), math.ceil((max(widths, default=0) + 3) / slot)):
            self._put(chart.labels[at], left + (at + 0.5) * slot - widths[at] / 2)
        self.set_y(self.y + TABLE_LINE)
        legend, bar = float(left), 0.7 * slot / max(len(chart.series), 1)
        self.set_line_width(0.45)
        for number, ((name, values), colour) in enumerate(zip(chart.series.items(), cycle(SERIES))):
            self.set_draw_color(colour)
            self.set_fill_color(colour)
            points = [
                (left + (at + 0.5) * slot, height(v)) if v is not None and math.isfinite(v) else None
                for at, v in enumerate(values)
            ]
            for x, y in filter(None, points):
                if chart.bars:
                    self.rect(x - 0.35 * slot + number * bar, y, bar, height(0) - y, "F")
                else:
                    self.circle(x, y, 0.5, "F")
            for start, end in pairwise(points):
                if start and end and not chart.bars:
                    self.line(*start, *end)
            self.rect(legend, self.y + 1.2, 2.2, 2.2, "F")
            self._put(name, legend + 3.2)
            legend += self._width(self._printable(name)) + 8
        self.set_line_width(0.15)
        self.set_y(self.y + TABLE_LINE + 3)

    def _duty(self, block: CitedDuty) -> None:
        cited = block.citation
        self._make_room(28)
        self._pen(BODY, bold=True)
        self._text(f"[{cited.number}]  {cited.name}")
        self._paragraph(block.text, "", small=False)
        self._pen(SMALL, INK if cited.official else FAINT)
        if cited.official:
            self.set_fill_color(WASH)
            self._text(f"“{cited.quotation}”", height=4.2, fill=True, padding=(2, 3))
        else:
            self._text(f"{SUMMARY_LABEL}: {cited.summary}", height=4.2)
        self.ln(3.5)

    def _waterfall(self, score: Score) -> None:
        edges = list(accumulate((effect.shap for effect in score.effects), initial=score.base))
        self._make_room((len(edges) + 3) * BAR_ROW)
        left, width, low = MARGIN + 104, self.epw - 116, min(edges)
        xs = [left + width * (edge - low) / (max(edges) - low or 1) for edge in edges]
        self.ln(2)
        self.set_line_width(0.15)
        self._level("The model's average", score.base, xs[0])
        for effect, start, end in zip(score.effects, xs, xs[1:], strict=False):
            colour = RAISES if effect.shap > 0 else LOWERS
            self._caption(effect.label, effect.shown)
            self.set_fill_color(colour)
            self.rect(min(start, end), self.y + 0.9, max(abs(end - start), 0.2), BAR_ROW - 1.8, "F")
            self.line(end, self.y + BAR_ROW - 0.9, end, self.y + BAR_ROW + 0.9)
            self._figure(f"{effect.shap:+.2f}", max(start, end), colour)
        self._level("This transaction", score.output, xs[-1])
        self._paragraph(
            f"SHAP values, in {score.scale}. Orange raises the risk and blue lowers it.", "", small=True
        )

    def _level(self, label: str, value: float, x: float) -> None:
        self._pen(SMALL, bold=True)
        self.text(MARGIN, self.y + 3.8, label)
        self.set_draw_color(FAINT)
        self.line(x, self.y + 0.5, x, self.y + BAR_ROW)
        self._figure(f"{value:.2f}", x, INK)

    def _caption(self, label: str, value: str) -> None:
        for text, width, colour, align in ((label, 70, INK, "L"), (value, 30, FAINT, "R")):
            self._pen(SMALL, colour)
            shown = self._printable(text[:80])
            while self.get_string_width(shown) > width:
                shown = f"{shown[:-2]}…"
            self.cell(width, BAR_ROW, shown, align=align)

    def _figure(self, text: str, x: float, colour: str) -> None:
        self._pen(SMALL, colour, bold=True)
        self.text(x + 1.2, self.y + 3.8, text.replace("-", "−"))
        self.ln(BAR_ROW)

    def _text(
        self, text: str, *, height: float = LINE, fill: bool = False, padding: tuple[int, int] = (0, 0)
    ) -> None:
        shown = self._printable(text)
        self.multi_cell(
            0, height, shown, align="L", fill=fill, padding=padding, new_x="LMARGIN", new_y="NEXT"
        )

    def _pen(self, size: float, colour: str = INK, *, bold: bool = False) -> None:
        self.set_font("Plex", "B" if bold else "", size)
        self.set_text_color(colour)

    def _make_room(self, height: float) -> None:
        if self.will_page_break(height):
            self.add_page()

    def _printable(self, text: str) -> str:
        """A letter that the typeface lacks is shown by its code point, never as another letter or a gap."""
        if text.isascii() and text.isprintable():
            self.set_text_shaping(False)
            return text
        letters = cast(TTFFont, self.fonts["plex"]).cmap
        shown = "".join(
            c if ord(c) in letters or c == "\n" else _stand_in(c) for c in unicodedata.normalize("NFC", text)
        )
        # Shaping joins Urdu letters and runs them right to left. It is slow, so only Urdu gets it.
        directions = Counter(map(unicodedata.bidirectional, shown))
        self.set_text_shaping(bool(directions["AL"]))
        if not directions["AL"]:
            return shown
        # An English sentence that opens with an Urdu name must still run left to right.
        return f"\N{LEFT-TO-RIGHT MARK}{shown}" if directions["L"] > directions["AL"] else shown


def _ticks(low: float, high: float) -> list[float]:
    """Round numbers that span the range.

    >>> _ticks(0, 830)
    [0.0, 250.0, 500.0, 750.0, 1000.0]
    """
    rough = (high - low or 1) / 4
    unit = 10.0 ** math.floor(math.log10(rough))
    step = next(unit * size for size in (1, 2, 2.5, 5, 10) if unit * size >= rough)
    first = math.floor(low / step)
    return [step * count for count in range(first, max(math.ceil(high / step), first + 1) + 1)]


def _stand_in(letter: str) -> str:
    kind = unicodedata.category(letter)
    if kind == "Co":  # other PDFs' bullets
        return "•"
    return " " if letter.isspace() else "" if kind in ("Cc", "Cf") else f"[U+{ord(letter):04X}]"
