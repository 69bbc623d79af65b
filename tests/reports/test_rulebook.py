import pytest

from trustguard.reports.checker import check
from trustguard.reports.rulebook import all_duties, circumstances
from trustguard.reports.writer import write
from trustguard.retrieval.catalogue import load_missing


@pytest.mark.parametrize("texts", ["digest", "official"])
def test_every_duty_resolves_and_passes_the_checker(texts, request):
    library = request.getfixturevalue(texts)
    resolved = [(duty, library.provision(*duty.cites)) for duty in all_duties()]
    assert [duty.cites for duty, provision in resolved if provision is None] == []
    draft, dropped = check(write(None, [], resolved, []), [provision for _, provision in resolved], facts="")
    assert dropped == ()
    assert {citation.official for citation in draft.citations} == {texts == "official"}
    assert all(len(citation.quote) <= 1_200 for citation in draft.citations)


def test_rules_name_only_known_circumstances():
    named = {key for duty in all_duties() for key in (*duty.when, *duty.also, *duty.unless)}
    named |= {key for entry in circumstances().values() for key in (*entry.implies, *entry.unless)}
    named |= {key for entry in circumstances().values() for key in entry.advice_unless}
    named |= {key for document in load_missing() for key in (*document.circumstances, *document.unless)}
    assert named <= circumstances().keys()


def test_every_circumstance_leads_to_a_duty_unless_it_is_background(report_on):
    assert {key for key in circumstances() if not report_on(facts=[key]).duties} == {
        key for key, entry in circumstances().items() if entry.background
    }


def test_every_circumstance_but_one_from_the_data_can_be_read_from_a_note():
    unread = [key for key, entry in circumstances().items() if not (entry.statements and entry.keywords)]
    assert unread == ["access-changed"]
