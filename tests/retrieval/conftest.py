"""Small invented documents, typeset as real ones are."""

import hashlib
import io

import pytest
from reportlab.lib.styles import ParagraphStyle
from reportlab.platypus import PageBreak, Paragraph, SimpleDocTemplate, Table

from trustguard.retrieval.documents import read_document
from trustguard.retrieval.search import encoders

RULES = """\
# Harbour Payments Regulations
# (Updated on March 3, 2021)
---
# REGULATION 1
# REPORTING
1) A bank shall file a suspicious transaction report with the Unit promptly, whatever the amount involved.
2) No employee shall disclose to a customer that a report about that customer has been filed.
---
# REGULATION 2
# RECORDS AND DISPUTES
1) Records of transactions shall be maintained for twelve years after the transaction is complete.
2) Where a consumer gives notice of an unauthorized electronic fund transfer, the bank shall:
    (a) investigate the alleged error within nine business days; and
    (b) credit the account within two business days of finding an error.
"""
POLICY = """\
# Quayside Bank Fraud Policy

## 1. Call-backs

1.1 The fraud desk telephones the customer within 20 minutes of a critical alert.

## 2. Couriers

2.1 A replacement card travels by bonded courier in a tamper-evident envelope.
"""
DIGEST = """
[[entry]]
provision = "Regulation 1, para 2"
page = 2
topic = "Tipping off"
summary = "Staff must never tell a customer that they were reported."

[[entry]]
provision = "Regulation 2, para 1"
page = 3
topic = "How long records are kept"
summary = "Keep transaction records for twelve years."
"""
SITUATIONS = """
[harbour]
"Regulation 1, para 1" = ["A grocer's takings look odd. Who needs to hear of it?"]
"""


def typeset(source, *, header="", footnotes=None, **options):
    """Lines are paragraphs: "# " is bold, indents count, "---" ends a page. A list of lists is a table."""
    story = []
    for part in [source] if isinstance(source, str) else source:
        if not isinstance(part, str):
            cells = [[Paragraph(text) for text in row] for row in part]
            story.append(Table(cells, style=[("GRID", (0, 0), (-1, -1), 0.5, "black")], spaceAfter=8))
            continue
        for line in part.splitlines():
            font = "Helvetica-Bold" if line.startswith("# ") else "Helvetica"
            indent = 5 * (len(line) - len(line.lstrip()))
            style = ParagraphStyle(
                "", fontName=font, fontSize=11, leading=14, spaceAfter=7, leftIndent=indent
            )
            story.append(PageBreak() if line == "---" else Paragraph(line.removeprefix("# "), style))

    def furnish(canvas, page):
        canvas.setFont("Helvetica", 8)
        if header:
            canvas.drawString(72, 810, header)
            canvas.drawString(280, 25, f"Page {page.page}")
        if note := (footnotes or {}).get(page.page):
            canvas.drawString(72, 50, note)

    pdf = io.BytesIO()
    SimpleDocTemplate(pdf, invariant=True, **options).build(story, onFirstPage=furnish, onLaterPages=furnish)
    return pdf.getvalue()


@pytest.fixture(scope="session", name="typeset")
def typesetter():
    return typeset


@pytest.fixture(scope="session")
def rules_source():
    return RULES


@pytest.fixture(scope="session")
def rules():
    return typeset(RULES)


@pytest.fixture(scope="session")
def policy():
    return POLICY.encode()


@pytest.fixture
def folder(tmp_path, monkeypatch, rules):
    """A deployment's regulations folder, whose catalogue describes `rules`."""
    path = tmp_path / "regulations"
    (path / "digest").mkdir(parents=True)
    (path / "digest" / "harbour.toml").write_text(DIGEST)
    (path / "situations.toml").write_text(SITUATIONS)
    (path / "catalogue.toml").write_text(f"""
        [[document]]
        key = "harbour"
        file = "harbour.pdf"
        title = "Harbour Payments Regulations"
        short_title = "Harbour Regulations"
        issuer = "Harbour Authority"
        edition = "2021-03-03"
        address = ""
        sha256 = "{hashlib.sha256(rules).hexdigest()}"
        text_sha256 = "{read_document(rules, "harbour.pdf", catalogue=()).text_sha256}"
        pages = 3
    """)
    monkeypatch.setenv("TRUSTGUARD_REGULATIONS", str(path))
    return path


@pytest.fixture
def no_models(monkeypatch):
    monkeypatch.setattr(encoders, "_load", lambda: None)
