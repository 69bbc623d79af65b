import json
import string
from dataclasses import replace
from html import unescape

import pypdfium2 as pdfium
import pytest
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from pydantic import TypeAdapter

from trustguard.reports.formats import report_bytes
from trustguard.reports.results import MARKING, SUMMARY_LABEL, Fact, Report

CARD = "4111111111111234"


@pytest.fixture(scope="module")
def plain_report(report_on):
    return report_on(facts=["dormant"])


def text_of(report, suffix):
    content = report_bytes(report, suffix)
    if suffix != ".pdf":
        return content.decode()
    return " ".join(
        " ".join(page.get_textpage().get_text_range().split()) for page in pdfium.PdfDocument(content)
    )


@pytest.mark.parametrize("suffix", [".md", ".json", ".pdf"])
def test_every_format_is_marked_versioned_and_masked(report_on, explained, suffix):
    note = "Card 4111 1111 1111 1234 was stolen."
    text = text_of(report_on(explained(account=CARD, merchant=f"ref {CARD}"), note=note), suffix)
    assert all(part in text for part in (MARKING, "abc123", "2022-11-28", "Regulation O-2", "•••• 1234"))
    assert "4111" not in text
    assert (SUMMARY_LABEL in text) == (suffix != ".json")


def test_json_has_the_promised_citations_and_reads_back(report_on, explained):
    report = report_on(explained())
    content = report_bytes(report, ".json")
    assert {"document", "provision", "page", "quote", "official"} <= json.loads(content)["citations"][
        0
    ].keys()
    assert TypeAdapter(Report).validate_json(content) == report


@pytest.mark.parametrize(
    "text",
    ["<script>x</script>", "![a](http://b.test/c)", "**x** _y_ `z`", "a | b\n# c", "1. x", "> &amp;", "---"],
)
def test_a_users_text_stays_text_in_markdown(report_on, explained, text):
    def tags(value):
        report = report_on(explained(merchant=value, name=value), note=value)
        blocks = MarkdownIt().enable("table").parse(text_of(report, ".md"))
        inline = [token for block in blocks for token in block.children or ()]
        shown = "".join(token.content for token in inline)
        return {token.type for token in (*blocks, *inline)}, shown

    (kinds, shown), (usual_kinds, _) = tags(text), tags("plain")
    assert kinds == usual_kinds
    assert shown.count(" ".join(text.split())) >= 3


def test_the_pdf_sets_urdu_and_names_letters_that_it_cannot_set(report_on, explained):
    text = text_of(report_on(explained(name="عائشہ", merchant="李 Łukasz\x00 **x**")), ".pdf")
    assert set("عائشہ") <= set(text)
    assert "[U+674E] Łukasz **x**" in text


def test_an_english_sentence_that_opens_in_urdu_runs_left_to_right(report_on):
    report = report_on(None, note="علی says that the card was stolen on Friday.")
    text = pdfium.PdfDocument(report_bytes(report, ".pdf"))[0].get_textpage()
    name, verb = (text.get_charbox(text.search(part).get_next()[0]) for part in ("ع", "says that"))
    assert name[0] < verb[0]


def test_the_pdf_draws_the_waterfall_and_takes_the_longest_note(report_on, explained):
    text = text_of(report_on(explained(name="w" * 9_000), note="suspicious " * 450), ".pdf")
    assert all(part in text for part in ("The model's average", "−4.00", "+1.00", "−2.00", "log-odds"))


@pytest.mark.parametrize("opening", ["", "علی "])
def test_a_users_text_stays_text_in_the_pdf(report_on, explained, opening):
    """Urdu switches text shaping on, which has a parser of its own."""
    text = r"{nb} **a** __b__ --c-- ~~d~~ [e](f) \(g <b>"
    report = report_on(explained(name=text, merchant="{nb}"), facts=["dormant"])
    shown = text_of(replace(report, note=f"{opening}wrote {text} here"), ".pdf")
    assert (shown.count(text), shown.count("{nb}")) == (2, 5)


@settings(max_examples=100)
@given(st.lists(st.sampled_from([*string.punctuation, *"a1 \n", "{nb}", "www.a.test", "&lt;"]), max_size=6))
@example(["5000."])
@example(["Circular ##"])
def test_any_text_reads_back_from_markdown_as_it_was_written(plain_report, pieces):
    text = " ".join("".join(pieces).split())
    assume(text)
    citations = tuple(replace(cited, place=text) for cited in plain_report.citations)
    written = replace(plain_report, note=text, facts=(Fact(text, text),), citations=citations)
    parser = MarkdownIt().enable(["table", "strikethrough"])
    page = unescape(parser.render(text_of(written, ".md")))
    assert f"<p>{text}</p>" in page and f"<li><strong>{text}:</strong> {text}</li>" in page
    assert f", {text}</h3>" in page


@pytest.mark.parametrize("suffix", [".md", ".json", ".pdf"])
def test_a_report_stored_with_a_cnic_in_clear_is_masked_when_downloaded(plain_report, suffix):
    text = text_of(replace(plain_report, facts=(Fact("Holder", "35202-1234567-1"),)), suffix)
    assert "•••• 5671" in text and "35202" not in text
