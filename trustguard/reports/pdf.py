"""A report as an A4 PDF, in one typeface that covers Latin and Urdu."""

import unicodedata
from collections import Counter
from itertools import accumulate
from typing import cast

from fontpkg_ibm_plex_sans_arabic import ROOT as FONTS
from fpdf import FPDF, FontFace
from fpdf.fonts import TTFFont

from trustguard.reports.outline import TITLE, Block, CitedDuty, Heading, Paragraph, Table, outline
from trustguard.reports.results import SUMMARY_LABEL, Report, Score

INK, FAINT, RULE, WASH = "#1B2433", "#5B6779", "#D5DAE2", "#F2F4F7"
ACCENT, RAISES, LOWERS = "#0E7C72", "#E0552B", "#2F80D0"
MARGIN, LINE, BAR_ROW = 18, 4.9, 5.6
"""Millimetres."""
BODY, SMALL = 9.5, 8.3
"""Points."""


def to_pdf(report: Report) -> bytes:
    pages = _Pages(report)
    for block in outline(report):
        pages.add(block)
    return bytes(pages.output())


class _Pages(FPDF):
    def __init__(self, report: Report) -> None:
        super().__init__(format="A4")
        self._report = report
        self.alias_nb_pages("")  # Otherwise "{nb}" in a note is replaced by the number of pages.
        for style, weight in (("", "Regular"), ("B", "SemiBold")):
            self.add_font("Plex", style, FONTS / "files" / f"IBMPlexSansArabic-{weight}.ttf")
        self.set_title(TITLE)
        self.set_lang("en")
        self.set_creation_date(report.created_at)
        self.set_margins(MARGIN, 20)
        self.set_auto_page_break(True, 20)
        self.c_margin = 0
        self.add_page()
        self._pen(22, bold=True)
        self._text(TITLE, height=11)

    def header(self) -> None:
        self._pen(SMALL, RAISES, bold=True)
        self.text(MARGIN, 12, self._report.marking)

    def footer(self) -> None:
        self._pen(SMALL, FAINT)
        self.text(
            MARGIN, self.h - 10, f"TrustGuard  ·  {self._report.created_at:%Y-%m-%d}  ·  page {self.page}"
        )

    def add(self, block: Block) -> None:
        match block:
            case Heading(text):
                self._make_room(32)
                self.ln(3.5)
                self._pen(12, ACCENT, bold=True)
                self.start_section(text)
                self._text(text, height=7)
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
            self.cell(self.get_string_width(lead) + 1.3, LINE, lead)
        self._pen(SMALL if small else BODY, FAINT if small else INK)
        self._text(text)
        self.ln(1.2)

    def _table(self, block: Table) -> None:
        self._pen(9)
        self.set_draw_color(RULE)
        self.set_fill_color(255)
        self.set_line_width(0.15)
        rows = [[self._printable(cell) for cell in row] for row in block.rows]
        with self.table(
            col_widths=tuple(block.widths),
            first_row_as_headings=bool(block.header),
            headings_style=FontFace(emphasis="B", fill_color=WASH),
            borders_layout="HORIZONTAL_LINES",
            text_align="LEFT",
            v_align="TOP",
            line_height=4.5,
            padding=(0.9, 3, 0.9, 1),
        ) as table:
            if block.header:
                table.row(block.header)
            for first, *rest in rows:
                row = table.row()
                row.cell(first, style=None if block.header else FontFace(color=FAINT))
                for cell in rest:
                    row.cell(cell)
        self.ln(2)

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
        letters = cast(TTFFont, self.fonts["plex"]).cmap
        shown = "".join(
            c if ord(c) in letters or c == "\n" else _stand_in(c) for c in unicodedata.normalize("NFC", text)
        )
        # Shaping joins Urdu letters and runs them right to left. It is slow, so it starts when first needed.
        directions = Counter(map(unicodedata.bidirectional, shown))
        if not directions["AL"]:
            return shown
        self.set_text_shaping(True)
        # An English sentence that opens with an Urdu name must still run left to right.
        return f"\N{LEFT-TO-RIGHT MARK}{shown}" if directions["L"] > directions["AL"] else shown


def _stand_in(letter: str) -> str:
    kind = unicodedata.category(letter)
    if kind == "Co":  # other PDFs' bullets
        return "•"
    return " " if letter.isspace() else "" if kind in ("Cc", "Cf") else f"[U+{ord(letter):04X}]"
