"""Taking an upload back, and recording all or nothing."""

from random import Random

import pytest

import trustguard
from tests.ledger.conftest import payment, table
from trustguard.desk.cases import Outcome
from trustguard.desk.queue import View
from trustguard.errors import InputError
from trustguard.ledger import store
from trustguard.scoring.batch import read_for
from trustguard.services.context import Actor, Clearance, Context, NotAllowed
from trustguard.services.desk import cases
from trustguard.services.history import forget_history
from trustguard.services.ingestion import Arrival, ingest
from trustguard.services.labels import import_labels
from trustguard.services.uploads import list_uploads, withdraw_upload
from trustguard.workspace import audit

GOOD = [payment(1, 0), payment(2, 10, 60e3)]
BAD = [payment(10 + n, 60 + n, 70e3, f"A{110 + n}") for n in range(30)]


def test_one_step_takes_back_a_file_with_its_alerts(bank, database):
    bank.batch(GOOD)
    number = bank.batch(BAD, "bad.csv").summary.upload
    done = withdraw_upload(bank.context, number)
    assert (done.removed, done.alerts, bank.amounts()) == (30, 30, [100, 60e3])
    assert [case.amount for case in bank.cases()] == [60e3]
    assert {case.outcome for case in bank.cases(View.CLOSED)} == {None}
    (entry,) = audit.latest(bank.context.workspace, 1)
    assert (entry.action, entry.subject) == ("upload withdrawn", f"Upload {number}, bad.csv")
    assert bank.call([payment(99, 200, account="A110")])[0]["history_rows"] == 0
    with pytest.raises(InputError, match="already"):
        withdraw_upload(bank.context, number)
    assert bank.batch(BAD).summary.queue.new == 30


def test_a_file_that_was_sent_twice_is_one_upload(bank):
    assert bank.batch(BAD).summary.upload == bank.batch(BAD).summary.upload
    (upload,) = list_uploads(bank.context)
    withdraw_upload(bank.context, upload.number)
    assert bank.amounts() == bank.alerts() == []


def test_withdrawing_a_correction_brings_back_the_rows_and_their_alerts(bank):
    bank.batch([*GOOD, payment(3, 20, 80e3, "A102")])
    wrong = bank.batch(
        [payment(1, 0, 90e3), payment(2, 10, 6.0), payment(3, 20, 88e3, "A102")]
    ).summary.upload
    assert sorted(alert["amount"] for alert in bank.alerts()) == [88e3, 90e3]
    assert withdraw_upload(bank.context, wrong).restored == 3
    assert bank.amounts() == [100, 60e3, 80e3]
    assert (
        sorted(alert["amount"] for alert in bank.alerts())
        == sorted(c.amount for c in bank.cases())
        == [60e3, 80e3]
    )


def test_a_decided_alert_stays_and_is_not_filed_again(bank):
    number = bank.batch(GOOD).summary.upload
    cases.close(bank.context, bank.cases(), Outcome.FRAUD, "Confirmed")
    assert (withdraw_upload(bank.context, number).decided, bank.amounts()) == (1, [])
    again = bank.batch(GOOD).summary
    assert (again.recorded.added, again.queue.new, bank.history()["Fraud"].to_list()) == (2, 0, [None, 1])


def test_a_forgotten_history_files_no_alert_twice(bank):
    bank.batch(GOOD)
    forget_history(bank.context, bank.scorer.product)
    assert bank.amounts() == []
    assert (bank.batch(GOOD).summary.recorded.added, len(bank.alerts())) == (2, 1)


def test_a_list_of_frauds_can_be_withdrawn(bank):
    bank.batch(GOOD)
    table(GOOD).select("Txn ID").write_csv(bank.folder / "frauds.csv")
    import_labels(bank.context, bank.scorer, bank.folder / "frauds.csv", "frauds.csv")
    assert withdraw_upload(bank.context, list_uploads(bank.context)[0].number).labels == 2
    assert bank.history()["Fraud"].to_list() == [None, None]


def test_an_analyst_cannot_withdraw_a_colleagues_file(bank):
    number = bank.batch(GOOD).summary.upload
    with pytest.raises(NotAllowed):
        withdraw_upload(Context(Actor("sana", Clearance.ANALYST), bank.context.workspace), number)


@pytest.mark.parametrize("seed", range(2))
def test_what_is_left_is_what_the_other_uploads_and_the_api_say(bank, seed):
    """Overlapping files repeat and correct one another, across merges, and are withdrawn in any order."""
    random, sent = Random(seed), {}
    for turn in range(12):
        rows = [payment(n, n, random.choice([100.0, 100.0, 60e3])) for n in random.sample(range(12), 4)]
        rows.append(payment(100 + turn, 100 + turn))
        if turn == 5:
            bank.call(rows)
        sent[None if turn == 5 else bank.batch(rows).summary.upload] = rows
    assert len(store.all_segments(bank.context.workspace)) < 12
    for number in random.sample(sorted(set(sent) - {None}), 11):
        withdraw_upload(bank.context, number)
        del sent[number]
        latest = {row["Txn ID"]: row["Amount"] for rows in sent.values() for row in rows}
        assert dict(bank.history().select("Txn ID", "Amount").rows()) == latest
        assert sorted(a["transaction_id"] for a in bank.alerts()) == sorted(
            n for n in latest if latest[n] > 1e3
        )


def test_a_failure_at_the_last_step_leaves_nothing(bank, bundle, database):
    def fail(*_):
        raise InputError("Stopped")

    with pytest.raises(InputError, match="Stopped"):
        ingest(
            bank.context,
            Arrival(bank.scorer.product, bundle, read_for(bundle, table(BAD)), "f.csv"),
            finish=fail,
        )
    assert bank.amounts() == bank.alerts() == bank.cases() == list_uploads(bank.context) == []


def test_a_call_that_arrives_while_its_file_is_scored_counts_once(bank, bundle):
    def meanwhile(_):
        bank.call(GOOD[1:], ids=["2"])
        return True

    arrival = Arrival(bank.scorer.product, bundle, read_for(bundle, table(GOOD)), "f.csv")
    counts = ingest(bank.context, arrival, admit=meanwhile).counts
    assert (counts.added, counts.repeated, bank.amounts(), len(bank.alerts())) == (1, 1, [100, 60e3], 1)


def test_a_batch_explains_its_rows_as_they_were_scored(open_bank, training_rows):
    bank = open_bank(trustguard.train(training_rows, model="logistic", complete=True, include=["Amount"]))
    earlier = bank.batch(GOOD).summary.upload
    batch = bank.batch([payment(5, 50, 40e3)])
    bank.batch([payment(4, 40, 9e3), payment(1, 0, 8e3)])
    explanation = batch.explain(1)
    assert (explanation.probability, explanation.problems) == (
        pytest.approx(batch.listed()[0, "fraud_probability"]),
        (),
    )
    withdraw_upload(bank.context, earlier)
    assert "since been withdrawn" in batch.explain(1).problems[0]
