from datetime import UTC, datetime

import pypdfium2 as pdfium
import pytest

from trustguard.reports.formats import document_bytes
from trustguard.reports.outline import Chart, Document, Heading, Paragraph, Table

NOW = datetime(2026, 3, 2, tzinfo=UTC)


def pages_of(*blocks):
    content = document_bytes(Document("A title", blocks, NOW, "Internal"), ".pdf")
    return [page.get_textpage().get_text_range() for page in pdfium.PdfDocument(content)]


def test_a_long_table_keeps_every_row_and_repeats_its_header():
    rows = [(f"row-{n}-end", "عائشہ" if n % 50 == 0 else "Ali", f"{n:,}") for n in range(200)]
    pages = pages_of(Table(rows, (2, 2, 1), ("Reference", "Name", "Amount"), right=[2]))
    assert len(pages) > 3 and all("Reference" in page and "Internal" in page for page in pages)
    assert all("".join(pages).count(row[0]) == 1 for row in rows)
    assert set("عائشہ") <= set(pages[0])


def test_an_iban_stays_whole_in_a_narrow_column():
    (page,) = pages_of(Table([("PK36SCBL0000001123456702", "a b " * 50)], (1, 9)))
    assert "PK36SCBL0000001123456702" in page


def test_a_cell_taller_than_a_page_runs_on():
    words = [f"w{n}" for n in range(2000)]
    pages = pages_of(Table([("Note", " ".join(words)), ("Code", "x" * 500)]))
    assert len(pages) > 1 and set(words) <= set(" ".join(pages).split())
    assert "".join(pages).count("x") == 500


@pytest.mark.parametrize("bars", [False, True])
@pytest.mark.parametrize("values", [[], [0], [0.2, None, float("nan"), -0.1]])
def test_a_chart_takes_gaps_and_nothing_at_all(bars, values):
    chart = Chart("Precision", [f"W{n}" for n in range(len(values))], {"Live": values}, bars, ".0%")
    (page,) = pages_of(chart)
    assert all(part in page for part in ("Precision", "Live", "0%", *chart.labels))


def test_headings_and_headers_stay_text_in_markdown():
    blocks = [Heading("<b>"), Paragraph("x", "<b>"), Chart("<b>", ["a"], {"<b>": [1]})]
    assert "<b>" not in document_bytes(Document("<b>", blocks, NOW), ".md").decode()
