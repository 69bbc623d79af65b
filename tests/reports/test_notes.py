import json
import re

import pytest

from trustguard.reports import building, notes
from trustguard.reports.entailment import entailment_model
from trustguard.reports.findings import MAX_NOTE_LENGTH
from trustguard.reports.formats import report_bytes
from trustguard.reports.notes import Mention, NoteReading, Strength, read_notes
from trustguard.reports.results import Source
from trustguard.reports.rulebook import all_duties, circumstances, needs_confirmation
from trustguard.reports.writer import IF_CONFIRMED

LOOK_ALIKES = [
    ("Her loan was sanctioned last week", "sanctions-match"),
    ("The customer denied making the payment", "dispute-rejected"),
    ("The merchant refused to refund her", "dispute-rejected"),
    ("She lost Rs 50,000", "card-stolen"),
    ("Her phone was stolen but she has her card", "card-stolen"),
    ("I asked whether her card was stolen and she said no", "card-stolen"),
    ("She is a government school teacher", "pep"),
    ("The call centre agent kept her on hold", "agent-misconduct"),
    ("She has complained to the police and FIA", "authority-request"),
]


def keys(findings):
    return {finding.key for finding in findings}


@pytest.fixture(scope="module")
def look_alikes(report_on):
    return {note: report_on(note=note) for note, _ in LOOK_ALIKES}


@pytest.mark.parametrize(("note", "invented"), LOOK_ALIKES)
def test_a_look_alike_invents_no_finding(look_alikes, note, invented):
    report = look_alikes[note]
    assert invented not in keys([*report.findings, *report.suggested])
    if note == "The customer denied making the payment":
        assert keys(report.findings) == {"disputed"}
    else:
        assert (report.findings, report.duties, report.steps) == ((), (), ())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("note", "found", "suggested"),
    [
        ("Client says he didn't authorise the payment. The correct OTP was entered.", {"disputed"}, set()),
        ("Not a PEP, but her card was stolen.", {"card-stolen"}, set()),
        ("He is a PEP", {"pep"}, set()),
        ("Her card may have been stolen, she is not sure.", set(), {"card-stolen"}),
        ("Possible SIM swap?", set(), {"takeover"}),
        ("card chori ho gaya hai, customer ne block karne ko kaha", set(), {"card-stolen"}),
        ("She reported her card stolen. Later she rang back to say it was under the sofa.", set(), set()),
        ("The customer is not a PEP and there is no sanctions match.", set(), set()),
        ("PEP: no. Sanctions match: none. Dormant: no.", set(), set()),
        ("card chori nahi hua, customer ke paas hi hai", set(), set()),
        ("ATM se paise nahi nikle lekin account se kat gaye", set(), {"transfer-error"}),
        ("works as driver for a minister. salary 35k credited monthly", set(), set()),
        ("double checked, the second debit was a different purchase. cx agrees. no error", set(), set()),
        ("His Facebook account was hacked.", set(), set()),
        ("گاہک نے بل ادا کیا", set(), set()),
    ],
)
def test_only_what_is_plainly_asserted_is_a_finding(report_on, note, found, suggested):
    report = report_on(note=note)
    assert keys(report.findings) == found and keys(report.suggested) >= suggested


def test_a_freeze_waits_for_confirmation_however_plain_the_note(report_on):
    sentence = "The payee is on the UN sanctions list."
    waiting = report_on(note=sentence)
    written = json.loads(report_bytes(waiting, ".json"))
    suggestion = {"key": "sanctions-match", "label": "Sanctions match", "source": "read from the note"}
    assert written["findings"] == [] and suggestion | {"evidence": sentence} in written["suggested"]
    assert "Regulation 4, para 7(a)" in {citation.provision for citation in waiting.citations}
    assert all(duty.text.startswith(IF_CONFIRMED) for duty in waiting.duties)
    assert [step.citation for step in waiting.steps] == [None] and "freez" not in waiting.summary
    assert "Suggested by the note, not confirmed" in report_bytes(waiting, ".md").decode()

    confirmed = report_on(note=sentence, facts=["sanctions-match"])
    assert [(each.source, each.evidence) for each in confirmed.findings] == [(Source.CONFIRMED, sentence)]
    assert confirmed.steps[0].text.startswith("Freeze")

    cleared = report_on(note=sentence, cleared=keys(waiting.suggested))
    assert (cleared.suggested, cleared.duties, cleared.cleared) == ((), (), waiting.suggested)


@pytest.mark.parametrize("with_alert", [False, True])
def test_no_adverse_step_rests_on_a_note_alone(report_on, explained, monkeypatch, with_alert):
    adverse = {duty.step for duty in all_duties() if duty.adverse}
    for asserted in [*({key, also} for key in circumstances() for also in (key, "wallet")), circumstances()]:
        reading = NoteReading(tuple(Mention.of(key, "It is so.", Strength.ASSERTED) for key in asserted))
        monkeypatch.setattr(building, "read_notes", lambda *_, reading=reading: reading)
        report = report_on(explained(amount=900_000.0) if with_alert else None, note="It is so.")
        assert adverse.isdisjoint(step.text for step in report.steps)
        assert not any(needs_confirmation(finding.key) for finding in report.findings)


def test_every_step_against_a_customer_is_marked_adverse():
    against = re.compile(
        r"freez|frozen|refuse|decline|terminate|end the rel|allow no|not permit|block debits|and file an STR",
        re.I,
    )
    assert [duty.step for duty in all_duties() if against.search(duty.step) and not duty.adverse] == []
    advice = [text for entry in circumstances().values() for text in (entry.advice, *entry.first_steps)]
    assert [text for text in advice if against.search(text)] == []


@pytest.mark.parametrize("missing", ["encoders", "entailment_model"])
def test_without_a_model_a_note_only_suggests_and_the_report_says_so(report_on, monkeypatch, missing):
    monkeypatch.setattr(notes, missing, lambda *_: None)
    monkeypatch.setattr(notes, "_read", notes._read.__wrapped__)
    report = report_on(note="Her card was stolen.")
    assert (report.findings, report.duties, keys(report.suggested)) == ((), (), {"card-stolen"})
    assert report.notices == (notes.NOT_JUDGED,)


def test_a_pair_is_judged_the_same_alone_and_beside_a_long_one():
    short, long = (
        ("Her card was stolen.", "A card was stolen."),
        ("She paid a bill. " * 30, "A card was stolen."),
    )
    [alone], [beside, unsaid] = (entailment_model().entailment(pairs) for pairs in ([short], [short, long]))
    assert alone == pytest.approx(beside, abs=1e-4) and alone > 0.9 and unsaid < 0.1


def test_the_longest_note_costs_a_bounded_number_of_judgements(monkeypatch):
    asked = []

    class Counting:
        knows = staticmethod(bool)

        def entailment(self, pairs):
            asked.extend(pairs)
            return [0.0] * len(pairs)

    monkeypatch.setattr(notes, "entailment_model", Counting)
    everything = " ".join(text for entry in circumstances().values() for text in entry.statements[:2])
    assert len(read_notes([everything[:MAX_NOTE_LENGTH]]).mentions) > 10
    assert 0 < len(asked) < 150
