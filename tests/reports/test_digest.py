"""The digest against the official PDFs, read without the project's own parser where that is possible."""

import hashlib
import re

import pypdfium2 as pdfium
import pytest

from trustguard.reports.figures import figures_in
from trustguard.retrieval.catalogue import load_catalogue

EDITIONS = pytest.mark.parametrize("edition", load_catalogue(), ids=lambda edition: edition.key)
MAX_SHARED_RUN = 8


def words(text):
    return re.findall(r"[a-z0-9]+", text.lower())


def runs(text):
    found = words(text)
    return {" ".join(found[at : at + MAX_SHARED_RUN + 1]) for at in range(len(found) - MAX_SHARED_RUN)}


def pages_of(edition, shared):
    return [
        page.get_textpage().get_text_range()
        for page in pdfium.PdfDocument(shared / "regulations" / edition.file)
    ]


@EDITIONS
def test_each_provision_is_listed_once_on_a_page_of_its_document(edition):
    assert len({entry.trail for entry in edition.entries}) == len(edition.entries) > 0
    assert all(1 <= entry.page <= edition.pages for entry in edition.entries)


@EDITIONS
def test_the_catalogue_describes_the_file(edition, shared):
    content = (shared / "regulations" / edition.file).read_bytes()
    assert (hashlib.sha256(content).hexdigest(), len(pdfium.PdfDocument(content))) == (
        edition.sha256,
        edition.pages,
    )


@EDITIONS
def test_each_provision_starts_on_its_page(edition, shared, official):
    pages = ["".join(words(page)) for page in pages_of(edition, shared)]
    for entry in edition.entries:
        provision = official.provision(edition.key, entry.trail[0])
        assert provision.official and provision.page == entry.page, entry.trail
        assert all(word in pages[entry.page - 1] for word in words(provision.text)[:6]), entry.trail


@EDITIONS
def test_each_figure_is_the_provisions_own(edition, official):
    unfounded = {}
    for entry in edition.entries:
        text = official.provision(edition.key, entry.trail[0]).text
        stated = {figure for figure in figures_in(entry.text) if figure.unit}
        if missing := stated - figures_in(text):
            unfounded[entry.trail[0]] = sorted(map(str, missing))
    assert unfounded == {}


@EDITIONS
def test_no_summary_copies_the_source(edition, shared):
    source = runs(" ".join(pages_of(edition, shared)))
    assert {run for entry in edition.entries for run in runs(entry.text) & source} == set()
