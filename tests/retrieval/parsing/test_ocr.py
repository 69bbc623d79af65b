"""Scans are made here: a typeset page is printed as a slanted, speckled JPEG and put into a PDF."""

import io

import numpy as np
import pypdfium2 as pdfium
import pytest
from PIL import Image

from trustguard.errors import InputError
from trustguard.retrieval.documents import read_document
from trustguard.retrieval.highlight import highlighted_pages
from trustguard.retrieval.library import Library
from trustguard.retrieval.parsing import ocr, pdf
from trustguard.retrieval.provisions import letters_and_digits
from trustguard.services.context import owner_context
from trustguard.services.regulations.library import add_document, library

CIRCULAR = """\
BPRD Circular No. 07 of 2031
1. Banks shall block every digital channel within 30 minutes of a complaint of fraud, and shall tell the \
customer that they have done so.
---
2. A bank that is late shall:
    (a) refund up to Rs. 250,000 within three days; and
    (b) write to the State Bank.
"""


def scanned(content, pages, *, degrees=1.2, stamp=None):
    """The PDF, with those pages as pictures. `stamp` is a PDF that is printed over them as text."""
    source, result = pdfium.PdfDocument(content), pdfium.PdfDocument.new()
    for at, page in enumerate(source):
        if at + 1 not in pages:
            result.import_pages(source, [at])
            continue
        picture = page.render(scale=2, grayscale=True).to_pil()
        shades = np.array(picture.rotate(degrees, Image.BICUBIC, expand=True, fillcolor=255))
        speckled = (0.9 * shades + np.random.default_rng(0).normal(0, 8, shades.shape)).clip(0, 255)
        Image.fromarray(speckled.astype(np.uint8)).save(
            scan := io.BytesIO(), "PDF", resolution=144, quality=60
        )
        result.import_pages(pdfium.PdfDocument(scan.getvalue()))
        if stamp:
            (last := result[at]).insert_obj(
                pdfium.PdfDocument(stamp).page_as_xobject(0, result).as_pageobject()
            )
            last.gen_content()
    result.save(saved := io.BytesIO())
    return saved.getvalue()


def wording(content):
    document = read_document(content, "circular.pdf", catalogue=())
    return [(clause.trail, clause.page, letters_and_digits(clause.text)) for clause in document.clauses]


@pytest.fixture(scope="module")
def circular(typeset):
    return typeset(CIRCULAR)


@pytest.fixture
def without_the_extra(monkeypatch):
    monkeypatch.setattr(ocr, "is_installed", lambda: False)


@pytest.mark.slow
@pytest.mark.parametrize(("pages", "degrees"), [([1, 2], -1.5), ([2], 91), ([2], 180)])
def test_a_scan_reads_as_the_typed_document_does(circular, pages, degrees):
    assert wording(scanned(circular, pages, degrees=degrees)) == wording(circular)


def test_only_text_from_scanned_pages_is_marked_as_ocr(circular):
    content = scanned(circular, [2])
    document = read_document(content, "circular.pdf", catalogue=())
    held = Library([document], catalogue=())
    hit = held.search("How much must a late bank refund?")[0]
    assert "Rs. 250,000 within three days" in hit.text
    assert (hit.scanned, hit.place) == (True, "para 2, p. 2 (read by OCR)")
    assert held.provision("circular.pdf", "para 1").place == "para 1, p. 1"
    assert document.notice == "Read by OCR, which can mistake a word or a figure: page 2."
    assert [page.page for page in highlighted_pages(content, hit)] == [2]


def test_without_the_extra_the_user_is_told_how_to_get_it(circular, typeset, without_the_extra):
    stamp = typeset("Downloaded from the Harbour Authority's website on 3 March 2031")
    with pytest.raises(InputError, match=r"scanned or blank\. To read scans, install .*\[ocr\]"):
        wording(scanned(circular, [1, 2], stamp=stamp))
    notice = read_document(scanned(circular, [2]), "circular.pdf", catalogue=()).notice
    assert notice.startswith("Scanned and not read: page 2. To read scans, install")


@pytest.mark.slow
def test_a_file_is_read_again_once_the_extra_is_installed(folder, circular, without_the_extra, monkeypatch):
    context, content = owner_context(), scanned(circular, [2])
    add_document(context, "circular.pdf", content)
    monkeypatch.setattr(ocr, "is_installed", lambda: True)
    assert add_document(context, "circular.pdf", content).message.startswith("Replaced")
    assert library(context).provision("circular.pdf", "para 2(b)").scanned


def test_too_many_scanned_pages_are_refused_before_any_is_read(circular, monkeypatch):
    monkeypatch.setattr(pdf, "MAX_SCANNED_PAGES", 1)
    with pytest.raises(InputError, match="2 scanned pages; the limit is 1"):
        wording(scanned(circular, [1, 2]))
