"""One random stream through the page, the API and the command gives what a plain reference model gives."""

from datetime import timedelta
from random import Random

import polars as pl
import pytest

import trustguard
from tests.ledger.conftest import payment, table
from tests.ledger.reference import Reference
from trustguard.desk.cases import Outcome
from trustguard.features.history import PREFIX
from trustguard.services.desk import cases
from trustguard.services.labels import import_labels

ROWS = 110
GAPS = (0, 0, 2, 30, 60, 600, 1440, 3000, 10_080)
"""In minutes. Ties and the windows' exact edges are among them."""


@pytest.fixture(scope="module")
def bundle(training_rows):
    """Logistic regression, whose score moves with every one of its history columns, and with a formula."""
    formulas = {"Pace": "if(incoming, 0, log(amount) / account_count_week)"}
    settings = {"model": "logistic", "complete": True, "include": ["Amount"], "formulas": formulas}
    return trustguard.train(training_rows, **settings).with_threshold(0.3)


def stream(random):
    """New payments with repeats, corrections, ties, late rows and reversals among them. Ids start again."""
    sent, originals, minutes = [], [], 0
    while len(sent) < ROWS:
        choice, known = random.random(), random.choice(originals) if originals else None
        if known and choice < 0.15:
            skew = timedelta(seconds=random.choice([0, 2]))
            sent.append(known | {"Time": known["Time"] + skew, "Fraud": random.choice([None, 0, 1])})
        elif known and choice < 0.3:
            known |= {"Payee": "B502"} if known["Payee"] is None else {"Amount": random.choice([70.0, 80e3])}
            sent.append(dict(known))
        elif known and choice < 0.4 and not known.get("undone"):
            later = timedelta(minutes=random.choice(GAPS))
            sent.append(known | {"Time": known["Time"] + later, "Dr/Cr": "CR", "Status": "Reversed"})
            known["undone"] = True
        else:
            minutes += random.choice(GAPS)
            at = minutes - random.choice([0, 0, 0, 1440, 20_000])
            name = f"T{len(originals) % 25}"
            row = payment(name, at, random.choice([100.0, 100.0, 2500.5, 60e3]), f"A10{random.randrange(3)}")
            row |= {
                "Payee": random.choice(["B501", "B502", "B503", None]),
                "Fraud": random.choice([None, 0, 0, 1]),
            }
            row |= random.choice([{}, {}, {}, {"Dr/Cr": "CR"}, {"Status": "Declined"}])
            if all(
                other["Txn ID"] != name or abs(other["Time"] - row["Time"]) > timedelta(9)
                for other in originals
            ):
                originals.append(row)
                sent.append(dict(row))
    return [{name: cell for name, cell in row.items() if name != "undone"} for row in sent]


def expected_scores(bundle, reference, rows, versions):
    history = pl.DataFrame(
        [reference.history(completed) for _, completed in versions], infer_schema_length=None
    )
    timed = [row | {"Time": completed["Time"]} for row, (_, completed) in zip(rows, versions, strict=True)]
    known = table(timed).hstack(history.cast(pl.Float64).rename(lambda name: PREFIX + name))
    return bundle.probability(bundle.matrix(known)).tolist(), history["rows"].to_list()


@pytest.mark.parametrize("seed", range(3))
def test_every_door_gives_the_references_history_scores_alerts_and_labels(bank, bundle, seed):
    random, reference = Random(seed), Reference()
    waiting = stream(random)
    while waiting:
        size = random.choice([1, 1, 2, 5, 15])
        rows, waiting = waiting[:size], waiting[size:]
        versions, added, corrected = reference.take(rows)
        scores, earlier = expected_scores(bundle, reference, rows, versions)
        door = random.choice(["page", "api", "api", "command"])
        if door == "api":
            answers = bank.call(rows)
            assert bank.client.app.state.serving._indexes[bank.scorer.product].product.revision > 0
            assert [answer["history_rows"] for answer in answers] == earlier
            assert [answer["fraud_probability"] for answer in answers] == pytest.approx(scores, rel=1e-4)
        elif door == "page":
            batch = bank.batch(rows)
            results = pl.read_parquet(batch.job.folder / "results.parquet")
            assert (batch.summary.recorded.added, results["history_rows"].to_list()) == (added, earlier)
            assert results["fraud_probability"].to_list() == pytest.approx(scores, rel=1e-4)
        else:
            told = bank.ingest(rows)
            assert (told["added"], told["added"] + told["repeated"] + told["corrected"]) == (added, len(rows))
            assert told["corrected"] >= len(corrected)

        last = {known: (row, score) for (known, _), row, score in zip(versions, rows, scores, strict=True)}
        for known, (row, score) in last.items():
            if not known.is_decided and (known.alert is None or known in corrected):
                known.alert = row["Amount"] if score >= bundle.threshold else None
        assert sorted((a["transaction_id"], a["amount"]) for a in bank.alerts()) == sorted(
            (each.row["Txn ID"], each.alert) for each in reference.stored if each.alert
        )
        if random.random() < 0.3:
            label_something(bank, reference, random)

    found = bank.history().sort(pl.all())
    assert found.rows() == table([e.row | {"Fraud": e.label} for e in reference.stored]).sort(pl.all()).rows()
    assert (
        sum(case.alerts for case in bank.cases() + bank.cases(cases.queue.View.CLOSED))
        == len(bank.alerts())
        > 0
    )


def label_something(bank, reference, random):
    """A chargeback for one settled payment, and a decision on one open case."""
    payments = [e for e in reference.stored if (e.row["Dr/Cr"], e.row["Status"]) == ("DR", "Approved")]
    if payments:
        charged = random.choice(payments)
        table([charged.row]).select("Txn ID", "Time", "Account").write_csv(bank.folder / "frauds.csv")
        assert import_labels(
            bank.context, bank.scorer, bank.folder / "frauds.csv", "frauds.csv"
        ).unmatched.is_empty()
        charged.reported = 1
    for case in bank.cases()[:1]:
        cases.close(bank.context, [case], Outcome.LEGITIMATE, "Confirmed on a call")
        for each in reference.stored:
            if each.alert and not each.is_decided and each.row["Account"] == case.account:
                each.decided, each.is_decided = 0, True
