"""A quotation is word for word, and never leaves out what changes its meaning."""

import pytest

from trustguard.reports.answers.excerpts import GAP, excerpts_in
from trustguard.retrieval.documents import read_document
from trustguard.retrieval.provisions import ProvisionIndex
from trustguard.retrieval.search.passages import passages_of

PADDING = "The desk writes each step into the day book, with the name of the officer who took it. " * 5
DUTIES = "\n".join(
    f"({letter}) keep the {letter}-register of the branch {'in good order ' * 9};" for letter in "abcdef"
)
RULES = f"""\
# Quayside Card Rules

## 1. Refunds

1.1 {PADDING}A refund is paid within Rs. 500 of cost, e.g. by transfer. However, a cheque is never refunded.

1.2 The bank shall replace a lost card within nine days:

Provided that the holder has paid the fee.

1.3 A stolen card is blocked at once.

1.4 Nothing in paragraph 1.3 applies to a corporate card.

## 2. Duties

2.1 A manager shall not:

{DUTIES}

(g) lend the vault key.

2.2 A limit may be raised if:

(a) the holder asks in writing {"and signs the form " * 20}; and

(b) the holder has no arrears {"of any kind at all " * 20}.

2.3 {PADDING}An audit is held each March. It lasts a week.
"""


@pytest.fixture(scope="module")
def quoting():
    document = read_document(RULES.encode(), "rules.md", catalogue=())
    found = [each for passage in passages_of(document) for each in excerpts_in(document, passage.provision)]
    return lambda words: min((e for e in found if words in e.whole.text), key=lambda e: len(e.whole.text))


@pytest.mark.parametrize(
    ("words", "needed", "needless"),
    [
        ("within Rs. 500", "e.g. by transfer. However, a cheque is never refunded.", "day book"),
        ("a cheque is never refunded", "A refund is paid", "lost card"),
        ("within nine days", "Provided that the holder has paid the fee.", "stolen"),
        ("has paid the fee", "replace a lost card", "stolen"),
        ("blocked at once", "applies to a corporate card", "lost card"),
        ("lend the vault key", f"A manager shall not:{GAP}(g)", "register"),
        ("asks in writing", "has no arrears", "vault"),
        ("It lasts a week", "An audit is held each March.", "day book"),
    ],
)
def test_the_shortest_quotation_keeps_its_lead_in_conditions_and_exceptions(quoting, words, needed, needless):
    text = quoting(words).whole.text
    assert needed in text and needless not in text


def test_an_item_is_cited_by_its_own_number_and_its_lead_in_apart(quoting):
    excerpt = quoting("lend the vault key")
    assert [each.provision for each in (excerpt.whole, *excerpt.pieces)] == ["2.1(g)", "2.1", "2.1(g)"]


@pytest.mark.slow
def test_every_piece_of_the_official_texts_is_word_for_word_in_the_provision_that_it_cites(official):
    checked = 0
    for document in official.documents:
        index, everything = ProvisionIndex(document), document.clauses
        for passage in passages_of(document)[::4]:
            for piece in (p for each in excerpts_in(document, passage.provision) for p in each.pieces):
                _, clauses = index.find(piece.provision.split("–")[0]) or ("", everything)
                clauses = everything if "–" in piece.provision else clauses
                assert " ".join(piece.text.split()) in " ".join(" ".join(c.text for c in clauses).split())
                checked += 1
    assert checked > 300
