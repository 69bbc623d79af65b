import json

import numpy as np
import polars as pl
import pytest

from tests.desk.conftest import PAST_ROWS, PRODUCT
from trustguard.desk.cases import Outcome
from trustguard.desk.shadow import Tally
from trustguard.errors import InputError
from trustguard.models.training import train
from trustguard.scoring.batch import read_for
from trustguard.services.desk import cases
from trustguard.services.history import fill_history
from trustguard.services.ingestion import Arrival, ingest
from trustguard.services.modelling.registry import delete_model, import_model
from trustguard.services.modelling.shadow import compare_shadow, running_shadow, start_shadow
from trustguard.services.uploads import withdraw_upload
from trustguard.workspace import audit
from trustguard.workspace.folder import own_workspace


@pytest.fixture
def workspace():

    return own_workspace()


@pytest.fixture(scope="module")
def rival(traffic, bundle):
    return train(traffic.head(PAST_ROWS), schema=bundle.schema, model="logistic")


def put_in_shadow(desk, bundle):
    entry = import_model(desk.context, "rival.tgm", bundle.to_bytes(), PRODUCT)
    start_shadow(desk.context, entry.model.id)
    return entry


def result(desk):
    return compare_shadow(desk.context, PRODUCT).result


def test_the_shadow_gives_the_scores_that_each_model_would_have_given_on_arrival(desk, traffic, rival):
    put_in_shadow(desk, rival)
    new, expected = traffic.tail(2000).sort("step"), {}

    def arrive(rows, as_file=True):
        scores = {"challenger": ingest_scores(rows, rival, as_file, rehearsal=True)}
        scores["live"] = ingest_scores(rows, desk.scorer.bundle, as_file)
        expected.update(zip(rows["txn"], zip(scores["live"], scores["challenger"], strict=True), strict=True))

    def ingest_scores(rows, bundle, as_file, **how):
        arrival = Arrival(PRODUCT, bundle, read_for(bundle, rows), "new.csv" if as_file else None)
        return ingest(desk.context, arrival, **how).assessment.scored.results["fraud_probability"]

    # The later days come first, then calls with a decision among them, then the earlier days and labels.
    arrive(new[1000:1900].drop("isFraud"))
    arrive(new[1900:1950].drop("isFraud"), as_file=False)
    cases.close(desk.context, desk.cases()[:1], Outcome.FRAUD, "Confirmed")
    arrive(new[1950:].drop("isFraud"), as_file=False)
    arrive(new[:1000].drop("isFraud"))
    desk.score(new)
    queue = desk.cases()

    run = compare_shadow(desk.context, PRODUCT)
    (cache,) = run.shadow.folder(desk.context.workspace).iterdir()
    first = pl.read_parquet(cache).sort("revision").unique("key", keep="first")
    live, challenger = np.array(list(expected.values())).T
    assert np.sort(first["live"]) == pytest.approx(np.sort(live))
    assert np.sort(first["challenger"]) == pytest.approx(np.sort(challenger))
    alerted = live >= desk.scorer.bundle.threshold, challenger >= rival.threshold
    assert run.result.traffic.transactions == 2000
    assert run.result.live.transactions == alerted[0].sum()
    assert run.result.only_challenger.transactions == (alerted[1] & ~alerted[0]).sum()
    assert run.disagreements.height == (alerted[0] != alerted[1]).sum() > 0
    for row in run.disagreements.to_dicts():
        assert (row["score:live"], row["score:challenger"]) == pytest.approx(expected[row["txn"]])
    assert run.result.comparison and desk.cases() == queue

    cache.write_bytes(b"damaged")
    assert result(desk) == run.result


def test_only_new_live_traffic_counts_and_corrections_and_withdrawals_are_followed(desk, rival):
    before, filled, new = desk.new[:500], desk.new[500:1000], desk.new[1000:]
    desk.score(before)
    put_in_shadow(desk, rival)
    fill_history(desk.context, PRODUCT, "past", filled.with_columns(isFraud=0), rival.schema)
    desk.score(before.with_columns(pl.col("amount") + 1))
    assert result(desk).traffic.transactions == 0

    sent = desk.score(new).upload
    clean = result(desk)
    assert clean.traffic == Tally(1000, 0, 0, 1000, 0.0) and clean.verdict.startswith("Too early")
    assert "favour the live model" in clean.caveats[0]
    drained = desk.score(new.with_columns(amount="oldbalanceOrg", newbalanceOrig=0.0)).upload
    assert result(desk).traffic.transactions == 1000
    assert result(desk).live.transactions > clean.live.transactions
    withdraw_upload(desk.context, drained.number)
    assert result(desk) == clean
    withdraw_upload(desk.context, sent.number)
    assert result(desk).traffic.transactions == 0


def test_rows_that_the_challenger_learnt_from_are_left_out(desk, traffic, bundle):
    learnt = traffic.head(PAST_ROWS + 1000)
    put_in_shadow(desk, train(learnt, schema=bundle.schema, model="logistic"))
    desk.score()
    later = desk.new.filter(pl.col("step") > learnt["step"].max()).height
    assert (result(desk).traffic.transactions, result(desk).left_out) == (later, 2000 - later)


def test_a_shadow_is_started_promoted_and_ended_on_the_record(desk, rival, command):
    with pytest.raises(InputError, match="is live"):
        start_shadow(desk.context, desk.scorer.path.stem)
    assert command("models", "shadow", "--promote")[0] == 2
    entry = put_in_shadow(desk, rival)
    desk.score()
    told = json.loads(command("models", "shadow", "v2", "--json")[1])
    assert (told["state"], told["result"]["traffic"]["transactions"]) == ("running", 2000)
    assert "Alerts that only it raised" in command("models", "shadow", "--promote")[1]
    actions = [each.action for each in audit.latest(desk.context.workspace, 4)]
    assert actions == ["model promoted", "shadow ended", "file ingested", "shadow started"]
    assert running_shadow(desk.context, PRODUCT) is None and command("models", "shadow", "v2")[0] == 2

    command("models", "shadow", "v1")
    assert "No model is in shadow" in command("models", "shadow", "--stop")[1]
    command("models", "shadow", "v1")
    delete_model(desk.context, desk.scorer.path.stem)
    assert compare_shadow(desk.context, entry.model.product) is None
