import io

import pypdfium2 as pdfium
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from reportlab.pdfgen.canvas import Canvas

from trustguard.errors import InputError
from trustguard.retrieval.documents import MAX_TEXT_BYTES, read_document
from trustguard.retrieval.highlight import HIGHLIGHT_COLOUR, highlighted_pages
from trustguard.retrieval.library import Library
from trustguard.retrieval.provisions import letters_and_digits
from trustguard.retrieval.search.passages import MAX_CHARACTERS, passages_of

FILLER = "The bank shall keep the matter under review and record what it has found. "

ACT = """\
# THE HARBOUR BANKS ACT, 2019
# CHAPTER I
# PRELIMINARY
<b>1. Short title.—</b>(1) This Act may be called the Harbour Banks Act, 2019.
(2) It extends to the whole harbour.
# CHAPTER II
# DUTIES
<b>2. Reports.—</b>(1) Every bank shall report—
    (a) apples; and
    (b) pears:
Provided that quinces are exempt.
(2) Reports are kept for <super size=6>1</super>[five] years.
<b>2A. Training.—</b>Staff shall learn about plums.
<b>3. Repeal.—</b>The law on figs is repealed.
# SCHEDULE I
420. Cheating with melons.
"""
CIRCULAR = """\
# BPRD Circular No. 07 of 2024
April 14, 2024
Dear Sir/Madam,
# Measures against Digital Fraud
Complaints about apples have risen since the circular of June 1, 2020.
2. Banks are advised to take these measures:
    i. Bind each device to its owner of pears.
    ii. Hold transfers for two hours:
        a) unless they concern quinces; or
        b) unless they concern plums.
3. Please acknowledge receipt of figs.
"""
DECIMALS = """\
# 1 Purpose
This policy concerns apples.
# 2 Limits
# 2.1 Cards
a) The fee is set out below and comes to
12.50 Rupees for pears.
b) Staff shall:
    i) count quinces;
    ii) count plums.
2.2 Wallets hold figs.
2.2.1 Children's wallets hold melons.
"""
NINTH_LETTER = "# Article 4 - Terms\n" + "\n".join(
    [
        *(f"({letter}) a term;" for letter in "abcdefgh"),
        "    (i) apples;",
        "    (ii) pears;",
        "(i) quinces;",
        "(j) plums.",
    ]
)
RESTARTS = """\
# Card Rules
They bind all.
# Issuing
1. Issue apples.
2. Post them.
# Blocking
1. Block pears.
2. Say so.
"""
QUESTIONS = "# Wallet FAQs\n1. May I hold apples?\nYes, and pears.\n2. Is there a fee?\nOnly for quinces."


def number_of(document, word):
    clause = next(clause for clause in document.clauses if word in clause.text)
    return clause.trail[-1] if clause.trail else None


def read(content, name="a.pdf"):
    return read_document(content, name, catalogue=())


@pytest.mark.parametrize(
    ("source", "numbers"),
    [
        (
            ACT,
            {
                "whole harbour": "section 1(2)",
                "pears": "section 2(1)(b)",
                "quinces": "section 2(1)",
                "plums": "section 2A",
                "figs": "section 3",
                "melons": "Schedule I, para 420",
            },
        ),
        (CIRCULAR, {"apples": None, "pears": "para 2(i)", "plums": "para 2(ii)(b)", "figs": "para 3"}),
        (
            DECIMALS,
            {"apples": "1", "pears": "2.1(a)", "plums": "2.1(b)(ii)", "figs": "2.2", "melons": "2.2.1"},
        ),
        (NINTH_LETTER, {"apples": "Article 4(h)(i)", "quinces": "Article 4(i)", "plums": "Article 4(j)"}),
        (RESTARTS, {"apples": "Issuing, para 1", "pears": "Blocking, para 1"}),
        (QUESTIONS, {"pears": "question 1", "quinces": "question 2"}),
    ],
    ids=["act", "circular", "decimals", "ninth letter", "restarts", "questions"],
)
def test_text_is_cited_by_the_documents_own_numbering(typeset, source, numbers):
    document = read(typeset(source))
    assert {word: number_of(document, word) for word in numbers} == numbers


@pytest.mark.parametrize(
    ("source", "title", "edition"),
    [
        (ACT, "Harbour Banks Act, 2019", ""),
        (CIRCULAR, "BPRD Circular No. 07 of 2024", "2024-04-14"),
        ("# Card Policy\nVersion 3, effective 1 July 2025\n1. Cards are blue.", "Card Policy", "2025-07-01"),
        ("All staff are reminded that cards are blue, as was said on May 2, 2020 in a long letter.", "a", ""),
    ],
    ids=["act", "circular", "policy", "untitled"],
)
def test_title_and_edition(typeset, source, title, edition):
    document = read(typeset(source))
    assert (document.title, document.edition) == (title, edition)


RULEBOOK = f"""\
7.\tCUSTOMER RISK
7.Guidance.1.\tThis chapter concerns apples.
7.1\tAssessing a customer
7.1.1\t
7.1.1.(1)\tA firm must:
(a)\tcount the pears; and
(b)\tweigh them. {FILLER * 6}
7.1.1.(2)\tThe count in Rule \u200e7.1.1(1) covers quinces. {FILLER * 12}
7.1.1.Guidance on high-risk fruit \t
7.1.1.Guidance on high-risk fruit .1.\tPlums are risky.
7.1.1.Guidance on high-risk fruit .2.\tSo are figs.
7.1.2A\tA firm must not sell melons.
9.4.7\tAn extract may skip to lemons.
"""


@pytest.mark.parametrize("as_pdf", [False, True])
def test_a_rulebook_that_gives_each_rule_its_full_address(typeset, as_pdf):
    document = read(typeset(RULEBOOK.replace("\u200e", ""))) if as_pdf else read(RULEBOOK.encode(), "a.txt")
    numbers = {
        "apples": "7.Guidance.1",
        "pears": "7.1.1(1)(a)",
        "7.1.1(1) covers quinces": "7.1.1(2)",
        "figs": "7.1.1.Guidance on high-risk fruit.2",
        "melons": "7.1.2A",
        "lemons": "9.4.7",
    }
    assert {word: number_of(document, word) for word in numbers} == numbers
    assert (
        "Assessing a customer"
        in Library([document], catalogue=()).provision(document.name, "7.1.1(2)").heading
    )


@pytest.mark.parametrize(
    "first",
    ["CM-1.2.3", "SYSC 6.3.1R", "A4.2", "§ 1020.220", "Part 6.Chapter 2.56.(4)", "APP1.A1.1.Guidance.2"],
)
def test_other_styles_of_address(first):
    second = f"{first[:-2]}9{first[-1]}" if first[-1] in "R)" else f"{first[:-1]}9"
    text = f"{first} Banks count apples. The fee is:\nUSD 12.50\n{second} Banks count pears."
    document = read(text.encode(), "a.txt")
    found = [number_of(document, word) for word in ("apples", "12.50", "pears")]
    assert found == [number.replace(".(", "(") for number in (first, first, second)]


def test_a_footer_that_names_the_chapter_is_not_text():
    canvas = Canvas(pdf := io.BytesIO())
    for page, fruit in enumerate(["Apples", "Pears", "Quinces", "Plums", "Figs", "Melons"], start=1):
        canvas.drawString(
            72, 700, f"{page}.1 Staff count the {fruit.lower()} every day and keep a record of it."
        )
        canvas.drawString(72, 30, f"{page + 30} Chapter {page}. {fruit}")
        canvas.showPage()
    canvas.save()
    assert [clause.trail for clause in read(pdf.getvalue()).clauses] == [(f"{n}.1",) for n in range(1, 7)]


def test_a_wrapped_cross_reference_starts_no_provision():
    text = "1. (1) Banks that cannot comply with the duty in sub-section\n(2) shall say so.\n(2) Pay."
    document = read(text.encode(), "a.txt")
    assert (number_of(document, "say so"), number_of(document, "Pay")) == ("para 1(1)", "para 1(2)")


def test_headers_contents_and_footnotes_are_not_text(typeset):
    contents = "# CONTENTS\n1. Short title 2\n2. Reports 2\n2A. Training 3\n3. Repeal 3\n---\n"
    source = contents + ACT.replace("<b>2A.", "---\n<b>2A.")
    notes = {
        2: "1 Subs. by Act No. IV of 2020, s. 2.",
        3: "2 Plums include damsons and greengages of every kind.",
    }
    library = Library([read(typeset(source, header="Harbour Gazette", footnotes=notes))], catalogue=())
    text = " ".join(clause.text for clause in library.documents[0].clauses)
    assert [word for word in ("Gazette", "Page", "CONTENTS", "Subs.") if word in text] == []
    assert library.provision("a.pdf", "s. 2(2)").text == "(2) Reports are kept for [five] years."
    training = library.provision("a.pdf", "section 2A")
    assert (training.place, training.heading) == ("section 2A, p. 3", "DUTIES › Training")
    assert "damsons" in library.provision("a.pdf", "footnote 2").text


def test_a_table_keeps_its_columns_on_every_page(typeset):
    rows = [[f"{n}. Channel", f"Rs. {n},000 a day", f"Rs. {n},500 a day"] for n in range(1, 61)]
    document = read(typeset(["# 4.1 Limits", [["Kind", "Level 0", "Level 1"], *rows], "# 4.2 Fees\nNone."]))
    row = Library([document], catalogue=()).provision("a.pdf", "4.1, item 60")
    assert row.text.splitlines() == ["60. Channel", "Level 0: Rs. 60,000 a day", "Level 1: Rs. 60,500 a day"]
    assert row.place == "4.1, row 60, p. 2"


def test_an_unnumbered_document_is_cited_by_page(typeset):
    document = read(typeset(f"{FILLER}\n---\n{FILLER * 70} Finally, apples."))
    passages = [passage.provision for passage in passages_of(document)]
    assert passages[0].place == "page 1"
    assert passages[1].place == "page 2"
    assert len(passages) > 4
    assert "apples" in passages[-1].text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_markdown_as_it_is_really_saved(policy, encoding, newline):
    text = policy.decode() + "\n| Tier | Hold |\n|---|---|\n| **High** | [two](http://x.test) hours’ hold |\n"
    library = Library([read(text.replace("\n", newline).encode(encoding), "p.md")], catalogue=())
    call = library.provision("p.md", "1.1")
    assert (call.title, call.heading, call.place) == ("Quayside Bank Fraud Policy", "Call-backs", "1.1")
    assert library.provision("p.md", "2.1, row 1").text == "High\nHold: two hours’ hold"


def test_a_policy_in_windows_1252_keeps_its_signs():
    document = read(("§ 1 The bank shall pay €50 — promptly.\n• item one\n" * 20).encode("cp1252"), "a.txt")
    assert "€50 — promptly" in " ".join(clause.text for clause in document.clauses)


def test_markdown_lists_are_cited_as_they_are_shown():
    text = "## Refunds\n1. Log it.\n1. Pay it.\n\n## Blocks\n1. Block it.\n\n## Notes\nAsk first."
    passages = passages_of(read(text.encode(), "a.md"))
    assert [passage.provision.place for passage in passages] == [
        "Refunds, para 1",
        "Refunds, para 2",
        "Blocks, para 1",
        "Notes",
    ]


def test_a_page_saved_sideways_reads_the_same(typeset):
    upright = pdfium.PdfDocument(typeset(CIRCULAR))
    page = upright[0]
    width, height = page.get_size()
    for drawn in page.get_objects():
        drawn.transform(pdfium.PdfMatrix().rotate(90, ccw=True).translate(height, 0))
    page.gen_content()
    page.set_mediabox(0, 0, height, width)
    page.set_rotation(90)
    upright.save(sideways := io.BytesIO())
    assert read(sideways.getvalue()).clauses == read(typeset(CIRCULAR)).clauses


@pytest.mark.parametrize(
    ("name", "make", "message"),
    [
        ("a.pdf", lambda typeset: typeset(ACT, encrypt="secret"), "a.pdf is encrypted"),
        ("a.pdf", lambda typeset: typeset(ACT)[:900], "a.pdf is damaged"),
        ("a.pdf", lambda typeset: b"<html>Not found</html>", "damaged or is not a PDF"),
        ("a.pdf", lambda typeset: b"", "a.pdf is empty"),
        ("a.docx", lambda typeset: b"PK", "Save it as a PDF"),
        ("a.md", lambda typeset: b"\n---\n  \n", "holds no text"),
        ("a.txt", lambda typeset: b"a" * (MAX_TEXT_BYTES + 1), "larger than 5 MB"),
    ],
)
def test_a_file_that_cannot_be_read_gets_one_message(typeset, name, make, message):
    with pytest.raises(InputError, match=message):
        read(make(typeset), name)


def test_a_bold_notice_with_nothing_under_it_can_be_found(typeset):
    source = f"# 1. Cards\n{FILLER * 20}\n# Never read out a code to a caller\n# 2. Wallets\n{FILLER}"
    assert "Never read out" in " ".join(each.provision.text for each in passages_of(read(typeset(source))))


def test_a_hit_is_marked_on_each_page_that_it_stands_on(typeset):
    items = "    (a) ripe red apples; and\n---\n    (b) hard green pears."
    source = f"1. {FILLER}\n2. Banks shall count these:\n{items}\n3. {FILLER}"
    content = typeset(source, header="Harbour Gazette")
    pages = highlighted_pages(content, Library([read(content)], catalogue=()).provision("a.pdf", "para 2"))
    assert [(page.page, len(page.boxes)) for page in pages] == [(1, 10), (2, 4)]
    picture, box = Image.open(io.BytesIO(pages[0].png)), pages[0].boxes[0]
    scale = picture.width / 595.3
    assert picture.getpixel((box.left * scale + 1, box.top * scale + 1)) == HIGHLIGHT_COLOUR


ROMAN = ["i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix", "x"]
COUNTINGS = [[str(n) for n in range(1, 11)], list("abcdefghij"), ROMAN]
trees = st.lists(st.lists(st.integers(0, 6), max_size=10), min_size=1, max_size=4)


@settings(max_examples=25)
@given(
    tree=trees,
    brackets=st.tuples(*[st.sampled_from(["({})", "{})", "{}."])] * 3),
    length=st.integers(0, 5),
    pdf=st.booleans(),
)
def test_any_outline_is_read_back_with_its_numbers(typeset, tree, brackets, length, pdf):
    paths = []
    for para, clauses in enumerate(tree):
        paths.append((para,))
        for clause, items in enumerate(clauses):
            paths += [(para, clause), *((para, clause, item) for item in range(items))]
    lines, expected = [], {}
    for path in paths:
        labels = [COUNTINGS[depth][at] for depth, at in enumerate(path)]
        word = f"duty{'x'.join(map(str, path))}z"
        marker = brackets[len(path) - 1].format(labels[-1])
        lines.append(f"{'    ' * len(path)}{marker} The {word} applies. {FILLER * length}")
        expected[word] = f"para {labels[0]}" + "".join(f"({label})" for label in labels[1:])
    source = "\n".join(lines)
    document = read(typeset(source, header="Gazette")) if pdf else read(source.encode(), "a.txt")
    assert {word: number_of(document, word) for word in expected} == expected


starts = [
    "",
    "1. ",
    "2. ",
    "(1) ",
    "(a) ",
    "(b) ",
    "(i) ",
    "ii) ",
    "4.1 ",
    "• ",
    "PART A ",
    "Section 2: ",
    "Annex ",
    "  ",
]
bodies = [
    "*****",
    "(?)",
    "",
    "Wallet Limits",
    "pay the fee;",
    "Provided that it is due.",
    "Reports.—(1) File it:",
    FILLER * 20,
    "x" * 1300,
]


@given(st.lists(st.tuples(st.sampled_from(starts), st.sampled_from(bodies)).map("".join), max_size=25))
def test_any_text_loses_no_word_and_fits_in_passages(lines):
    text = "\n".join([FILLER, *lines])
    document = read(text.encode(), "a.txt")
    kept = letters_and_digits("".join(clause.text for clause in document.clauses))
    assert sorted(kept) == sorted(letters_and_digits(text))
    passages = [passage.provision.text for passage in passages_of(document)]
    assert max(map(len, passages)) <= MAX_CHARACTERS
    assert " ".join(passages).count("fee") >= ("fee" in text)
    assert " ".join(passages).count("review") == text.count("review")
