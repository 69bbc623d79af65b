import io

import pypdfium2 as pdfium
import pytest

from trustguard.retrieval.catalogue import load_catalogue
from trustguard.retrieval.documents import read_document
from trustguard.retrieval.library import Library
from trustguard.retrieval.search.vocabulary import Vocabulary

RECORDS = "Regulation 2, para 1"


def library_of(folder, files):
    catalogue = load_catalogue(folder)
    documents = [read_document(content, name, catalogue=catalogue) for name, content in files.items()]
    return Library(documents, catalogue=catalogue)


def test_the_digest_stands_in_until_the_official_text_is_present(folder, rules):
    summary = library_of(folder, {}).provision("harbour", RECORDS)
    official = library_of(folder, {"mine.pdf": rules}).provision("harbour", "regulation-2 (1)")
    assert (summary.official, summary.text) == (False, "Keep transaction records for twelve years.")
    assert (official.official, official.document, official.place) == (True, "mine.pdf", f"{RECORDS}, p. 3")
    assert official.text.startswith("1) Records of transactions shall be maintained")
    assert library_of(folder, {"mine.pdf": rules}).provision("harbour", "Regulation 3, para 1") is None


@pytest.mark.parametrize(
    ("old", "new", "header", "key"),
    [
        ("", "", "Downloaded from the intranet", "harbour"),
        ("2021)\n", "2021)\nReceived by Compliance\n", "", "harbour"),
        ("March 3, 2021", "May 9, 2024", "", ""),
        ("twelve years", "fifteen years", "", ""),
        ("# REGULATION 1", "Notes\n---\n# REGULATION 1", "", ""),
        ("Harbour Payments", "Quayside Payments", "", ""),
    ],
    ids=["stamped", "cover stamped", "later date", "amended", "pages moved", "other title"],
)
def test_an_edition_is_known_by_its_title_date_and_text(folder, typeset, rules_source, old, new, header, key):
    library = library_of(folder, {"copy.pdf": typeset(rules_source.replace(old, new), header=header)})
    assert library.document("copy.pdf").key == key
    assert library.provision("harbour", RECORDS).official == bool(key)


def test_another_edition_keeps_its_own_date_numbers_and_pages(folder, typeset, rules_source):
    later = rules_source.replace("2021", "2024").replace("# REGULATION 2", "Notes\n---\n# REGULATION 3")
    library = library_of(folder, {"harbour.pdf": typeset(later)})
    own = library.provision("harbour.pdf", "Regulation 3, para 1")
    assert (own.short_title, own.edition, own.page, own.key) == ("Harbour Regulations", "2024-03-03", 4, "")
    assert library.provision("harbour.pdf", RECORDS) is None
    assert library.provision("harbour", RECORDS).edition == "2021-03-03"


@pytest.fixture(scope="module")
def library(rules, policy):
    files = {"rules.pdf": rules, "policy.md": policy}
    return Library(
        [read_document(content, name, catalogue=()) for name, content in files.items()], catalogue=()
    )


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ("STR deadline", "suspicious transaction report"),
        ("When can we shred old transaction files?", "twelve years"),
        ("A client says she never made this payment. When does she get her money back?", "two business days"),
        ("how soon do we phone the client after a critical alert", "20 minutes"),
        ("Regulation 2, para 2(a)", "nine business days"),
        ("Quayside policy 2.1", "bonded courier"),
    ],
)
def test_search_finds_the_provision(library, query, words):
    assert words in library.search(query)[0].text


@pytest.mark.parametrize(
    "query", ["What is the capital adequacy ratio?", "mango pickle recipe", "", " ?! ", "the"]
)
def test_search_returns_nothing_when_nothing_answers(library, query):
    assert library.search(query) == []


def test_a_near_miss_is_answered_only_by_a_document_on_its_subject(rules):
    query = "How long must the records of zakat deductions be kept?"
    circular = b"1. Each branch shall preserve its Zakat register for six years."
    documents = [read_document(rules, "rules.pdf", catalogue=()), read_document(circular, "z.txt")]
    assert Library(documents[:1], catalogue=()).search("How long must records be kept?")
    assert Library(documents[:1], catalogue=()).search(query) == []
    assert "six years" in Library(documents, catalogue=()).search(query)[0].text


def test_a_rule_is_found_by_a_dotted_number_inside_a_question():
    rules = "\n".join(
        f"4.{n} A firm must report each breach of limit {n * 111} promptly." for n in range(1, 30)
    )
    library = Library([read_document(rules.encode(), "a.txt")], catalogue=())
    assert library.search("What must a firm report under Rule 4.17, and how soon?")[0].provision == "4.17"


def test_only_wording_that_the_documents_use_is_added_to_a_query():
    query = "Who approves a minister's account?"
    assert "politically exposed" in Vocabulary(["A politically exposed person is risky."]).read(query).text
    assert Vocabulary(["Cards travel by courier."]).read(query).text == query


def test_search_can_be_kept_to_some_documents(library):
    query, policy = "How long are transaction records maintained?", library.document("policy.md")
    assert library.search(query, limit=1)[0].document == "rules.pdf"
    assert {hit.document for hit in library.search(query, within=[policy])} <= {"policy.md"}
    assert library.search(query, within=[]) == []


def test_a_summary_leads_to_the_official_text_and_is_never_returned_beside_it(folder, rules):
    summary = library_of(folder, {}).search("tipping off")[0]
    hits = library_of(folder, {"harbour.pdf": rules}).search("tipping off")
    assert (summary.official, summary.provision) == (False, "Regulation 1, para 2")
    assert "No employee shall disclose" in hits[0].text
    assert all(hit.official for hit in hits)


def test_a_situation_leads_to_its_provision_and_is_never_shown(folder, rules):
    hit = library_of(folder, {"harbour.pdf": rules}).search("The grocer's takings seem odd")[0]
    assert "file a suspicious transaction report" in hit.text
    assert "grocer" not in repr(hit)


def test_without_the_models_keywords_still_answer(library, no_models):
    assert library.prepare() is False
    assert "twelve years" in library.search("retention of transaction records")[0].text
    assert library.search("mango pickle recipe") == []


def test_abbreviations_that_a_document_defines_are_understood():
    vocabulary = Vocabulary(["The Card Abuse Panel (CAP) meets weekly."])
    assert vocabulary.spelt_out("Who sits on the CAP?") == "Who sits on the CAP (card abuse panel)?"
    assert vocabulary.spelt_out("Is there a cap?") == "Is there a cap?"


def test_resaved_official_pdfs_are_recognised_and_hold_every_digest_entry(shared):
    documents = []
    for edition in load_catalogue():
        pdfium.PdfDocument(shared / "regulations" / edition.file).save(copy := io.BytesIO())
        documents.append(read_document(copy.getvalue(), "copy.pdf"))
        assert (documents[-1].key, documents[-1].notice) == (edition.key, "")
        assert documents[-1].sha256 != edition.sha256
    library = Library(documents)
    for edition in library.catalogue:
        pages = {entry.trail[0]: entry.page for entry in edition.entries}
        assert {number: library.provision(edition.key, number).page for number in pages} == pages
        assert [
            number for number, _ in edition.situations if not library.provision(edition.key, number)
        ] == []
    assert "at least five years" in library.provision("aml-act", "section 7C").text
    assert "Level 1: a. Rs. 50,000 per day" in library.provision("branchless", "4.3, item 4").text
