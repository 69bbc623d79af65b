from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import date, datetime, timedelta

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import trustguard
from trustguard import score, train
from trustguard.data.schema import Column, Kind, Role
from trustguard.demo import demo_transactions
from trustguard.desk import tables
from trustguard.desk.rules import Condition, Effect, Rule
from trustguard.ledger import labels, store
from trustguard.services.admin.workspaces import enter_workspace
from trustguard.services.context import OWNER, owner_context
from trustguard.services.desk import rules
from trustguard.services.history import forget_history
from trustguard.services.products import list_products
from trustguard.services.scoring.scorers import list_scorers
from trustguard.services.scoring.serving import Call, Serving
from trustguard.services.scoring.submissions import Submission, read_submissions, read_together
from trustguard.workspace import idempotency


def as_the_batch_says(answered):
    return [
        (
            a["fraud_probability"],
            a["risk_tier"],
            a["alert"],
            "; ".join(a["reasons"]) or None,
            a["history_rows"],
        )
        for a in answered
    ]


def batch(bundle, frame, history):
    results = score(bundle, frame, history=history)
    return results.select("fraud_probability", "risk_tier", "alert", "reasons", "history_rows").rows()


def save_rule(api, rule):
    rules.save_rule(api.context, list_scorers(api.context)[0], rule)


def alerts(api):
    return api.context.workspace.rows(tables.alerts.select())


def test_scores_equal_the_batch_s_however_rows_arrive_and_wherever_they_lie(api, bundle, database):
    bodies, workspace = api.bodies(), api.context.workspace
    answered = api.score_many(bodies[:400]) + [api.score(body) for body in bodies[400:420]]
    before = api.stored(bundle.schema)
    api.compact()
    assert workspace.rows(store.buffer.select()) == []
    assert_frame_equal(api.stored(bundle.schema), before)
    answered += api.score_many(bodies[420:880]) + [api.score(body) for body in bodies[880:]]

    assert as_the_batch_says(answered) == batch(bundle, api.new, api.past)
    assert api.added() == len(bodies)
    flagged = [answer for answer in answered if answer["alert"]]
    assert [answer["case"] for answer in flagged] == [alert["case_number"] for alert in alerts(api)] != []
    actions = {"Low": "allow", "Medium": "allow", "High": "review", "Critical": "hold"}
    assert all(answer["action"] == actions[answer["risk_tier"]] for answer in answered)


def test_batch_and_api_see_each_other_s_rows_and_count_shared_ones_once(api, bundle):
    bodies, expected = api.bodies(), batch(bundle, api.new, api.past)
    api.score_many(bodies[:300])
    uploaded = api.upload(bundle, api.new[200:600])
    assert uploaded.assessment.scored.results["fraud_probability"].to_list() == [
        row[0] for row in expected[200:600]
    ]
    assert (uploaded.counts.added, uploaded.counts.repeated) == (300, 100)
    assert as_the_batch_says(api.score_many(bodies[500:])) == expected[500:]
    assert api.added() == len(bodies)
    again = api.upload(bundle, api.new[500:]).filed
    assert (again.new, again.repeated > 0) == (0, True)


def test_a_product_with_ids_and_dated_inputs_keeps_them_through_compaction(api, bundle):
    extra = Column("txn", Role.ID, Kind.TEXT), Column("born", Role.BIRTH_DATE, Kind.DATETIME)
    schema = replace(bundle.schema, columns=(*bundle.schema.columns, *extra))
    known = api.past.with_columns(txn=pl.int_range(pl.len()), born=pl.col("step") - timedelta(9_000))
    api.promote(train(known, schema=schema, hyperparameters={"trees": 5}))
    api.score_many(api.bodies(api.new.head(2).with_columns(born=pl.Series(["1990-02-03", None]))))
    for _ in ("recent", "compacted"):
        stored = api.stored(schema).tail(2)
        assert stored.select("txn", pl.col("born").dt.date()).rows() == [
            ("T0", date(1990, 2, 3)),
            ("T1", None),
        ]
        api.compact()


def test_a_product_with_its_time_of_day_in_a_column_keeps_it_through_compaction(api, bundle):
    def split(rows):
        return rows.with_columns(pl.col("step").dt.truncate("1d"), clock=pl.col("step").dt.time())

    columns = (*bundle.schema.columns, Column("clock", Role.TIME_OF_DAY, Kind.DATETIME))
    schema = replace(bundle.schema, columns=columns)
    api.promote(train(split(api.past), schema=schema, hyperparameters={"trees": 5}))
    sent = split(api.new.head(2))
    api.score_many(api.bodies(sent.with_columns(pl.col("clock").cast(pl.String))))
    for _ in ("recent", "compacted"):
        assert api.stored(schema)["clock"].tail(2).to_list() == sent["clock"].to_list()
        api.compact()


def test_concurrent_retries_on_two_servers_get_one_answer_and_count_once(api, bundle, connect, database):
    worst = score(bundle, api.new, history=api.past).sort("fraud_probability").tail(3)
    bodies = api.bodies(worst.select(api.new.columns))
    clients = [api.client, connect(api.context.workspace, "second")]
    with ThreadPoolExecutor(8) as pool:
        for body in bodies:
            replies = pool.map(lambda client, body=body: client.post("/v1/score", json=body), clients * 4)
            assert {(reply.status_code, reply.text) for reply in replies} == {
                (200, api.client.post("/v1/score", json=body).text)
            }
    assert api.added() == len(alerts(api)) == 3


def test_a_retry_outlives_a_promotion_but_an_id_cannot_be_reused(api, bundle):
    body = api.bodies()[0]
    body["transaction"]["amount"] = 500
    first = api.score(body)
    api.promote(bundle.with_threshold(1e-12))
    reordered = dict(reversed(body["transaction"].items())) | {"amount": 500.0}
    assert api.score_many([body, body | {"transaction": reordered}]) == [first, first]
    reused = api.client.post("/v1/score", json=body | {"transaction": reordered | {"amount": 501}})
    assert (reused.status_code, reused.json()["field"], api.added()) == (409, "id", 1)


def test_a_few_large_batches_fill_the_buffer_as_many_calls_do(api, monkeypatch):
    monkeypatch.setattr(store, "MAX_BUFFERED_ROWS", 100)
    serving, sent = Serving(api.context.workspace), [Submission(**body) for body in api.bodies()[:120]]
    for part, commits in ((sent[:60], 1), (sent[60:], 0)):
        serving.answer([Call("switch", part)])
        serving.keep_up()
        assert len(api.context.workspace.rows(store.buffer.select())) == commits
    assert api.added() == 120


def test_identical_payments_with_their_own_ids_both_count(api):
    body = api.bodies()[0]
    for name in ("first", "second"):
        api.score(body | {"id": name})
        api.compact()
    assert api.added() == 2


def test_calls_that_share_a_round_are_refused_one_by_one(api, bundle):
    sent = [Submission(**body) for body in api.bodies()[:3]]
    bad = Submission("bad", {**sent[0].transaction, "amount": "lots"})
    calls = [Call("a", [sent[0]]), Call("b", [sent[2], bad]), Call("c", [sent[0], sent[1]])]
    first, refusal, third = Serving(api.context.workspace).answer(calls)
    assert (refusal.position, refusal.field) == (1, ("transaction", "amount"))
    assert (third.answers[0], len(third.fresh), api.added()) == (first.answers[0], 1, 2)
    assert as_the_batch_says(third.answers) == batch(bundle, api.new.head(2), api.past)


def test_calls_are_read_together_only_where_none_can_sway_another(api, bundle):
    odd = [
        {"amount": "1.234,50"},
        {"amount": "12.500"},
        {"amount": -70.0},
        {"step": "25/03/2026 10:00"},
        {"step": "03/04/2026 10:00"},
        {"type": 7},
        {"memo": "rent"},
    ]
    plain = [{}, {"amount": 5}, {"nameDest": None}, {"nameOrig": 596}, {"type": "new kind"}, {"amount": None}]
    sent = [
        Submission(body["id"], body["transaction"] | change)
        for body, change in zip(api.bodies(), odd + plain * 4, strict=False)
    ]
    together = read_together(bundle, sent)
    assert list(together) == sent[len(odd) :]
    for one, (table, row) in together.items():
        assert table[row].to_dicts() == read_submissions(bundle, {0: one}).to_dicts()


def test_a_promotion_takes_effect_under_load_and_fails_no_request(api, bundle):
    other = train(api.past, schema=bundle.schema, hyperparameters={"trees": 5})
    bodies = api.bodies()
    with ThreadPoolExecutor(3) as pool:
        during = pool.map(api.score, bodies[:60])
        assert next(during)["model"] == bundle.version
        api.promote(other)
        assert api.score(bodies[60])["model"] == other.version != bundle.version
        assert len(list(during)) == 59
    assert api.client.get("/v1/model").json()["version"] == other.version


def test_rules_raise_and_suppress_from_the_next_call_on(api, bundle):
    ranked = (
        score(bundle, api.new, history=api.past).filter(pl.col("history_rows") > 0).sort("fraud_probability")
    )
    calm, alarming = api.bodies(ranked[[0, -1]].select(api.new.columns))
    always = (Condition("amount", "≥", 0.0),)
    save_rule(api, Rule("Hush", always, Effect.SUPPRESS, on=True, until=date.today() + timedelta(2)))
    quiet = api.score(alarming)
    assert (quiet["alert"], quiet["action"], quiet["quietened_by"]) == (True, "allow", "Hush (v1)")

    api.promote(train(api.past, schema=bundle.schema, history=False, hyperparameters={"trees": 5}))
    save_rule(api, Rule("Seen before", (Condition("account_idle", ">", 0.0),), on=True))
    raised = api.score(calm)
    assert (raised["action"], raised["raised_by"], raised["case"]) == ("review", "Seen before (v1)", 1)


def test_labels_reach_the_history_and_later_scores_once(api, bundle, database):
    (body,), workspace = (
        api.bodies(api.new.head(1).with_columns(nameOrig=pl.lit("C1"))),
        api.context.workspace,
    )
    later = {"transaction": body["transaction"] | {"step": (datetime.now() + timedelta(8)).isoformat()}}
    save_rule(api, Rule("Known fraud", (Condition("account_since_fraud", ">", 0.0),), on=True))
    api.score(body)
    assert api.score(later | {"id": "before"})["raised_by"] is None
    told = {"labels": [{"id": "T0", "fraud": True}]}
    assert api.post("/v1/labels", told) == {"added": 1, "repeated": 0}
    assert api.post("/v1/labels", told) == {"added": 0, "repeated": 1}
    labelled = api.stored(bundle.schema).row(-2, named=True)
    assert (labelled["isFraud"], labelled[labels.ORIGIN]) == (1, labels.LabelSource.API)

    assert api.score(later | {"id": "after"})["raised_by"] == "Known fraud (v1)"

    unknown = api.client.post(
        "/v1/labels", json={"labels": [{"id": n, "fraud": False} for n in ("T0", "no")]}
    )
    assert (unknown.status_code, unknown.json()["field"]) == (404, "labels.1.id")
    assert len(workspace.rows(labels.table.select())) == 1


def test_forgetting_a_product_forgets_what_the_api_kept(api):
    api.score(api.bodies()[0])
    forget_history(api.context, api.product)
    assert (api.added(), api.context.workspace.rows(idempotency.table.select())) == (-api.past.height, [])


@pytest.mark.parametrize("demo", [False, True])
def test_the_demo_model_files_and_records_only_in_the_demo(connect, demo):
    workspace = enter_workspace(OWNER, demo=demo).workspace
    client = connect(workspace)
    example = client.get("/openapi.json").json()["components"]["schemas"]["Payment"]["properties"]
    answer = client.post(
        "/v1/score", json={name: field["examples"][0] for name, field in example.items()}
    ).json()
    assert answer["simulated"] and answer["alert"] and bool(answer["case"]) == demo
    (product,) = list_products(enter_workspace(OWNER, demo=True))
    assert product.transactions == demo_transactions().height + demo
    assert list_products(owner_context()) == []


@pytest.mark.slow
def test_beside_the_demos_bank_a_call_finds_mobile_money_by_its_fields(connect, bank_demo):
    client = connect(enter_workspace(OWNER, demo=True).workspace)
    example = client.get("/openapi.json").json()["components"]["schemas"]["Payment"]["properties"]
    body = {name: example[name]["examples"][0] for name in ("id", "transaction")}
    answer = client.post("/v1/score", json=body).json()
    assert (answer["action"], answer["case"]) == ("hold", 1)
    assert client.get(f"/v1/transactions/{body['id']}").status_code == 200
    assert (
        client.post("/v1/labels", json={"labels": [{"id": body["id"], "fraud": True}]}).json()["added"] == 1
    )
    assert client.get("/v1/model").json()["products"] == ["Simulated bank", "Simulated mobile money"]


def test_an_anomaly_model_answers_with_an_anomaly_score(api, bundle):
    anomaly = trustguard.train(api.past, schema=bundle.schema, model="anomaly")
    api.promote(anomaly)
    rows = api.new.head(20)
    answers = api.score_many(api.bodies(rows))
    expected = trustguard.score(anomaly, rows, history=api.past)["anomaly_score"]
    assert [answer["anomaly_score"] for answer in answers] == pytest.approx(expected.to_list())
    assert "fraud_probability" not in answers[0]
    assert api.client.get("/health").status_code == 200
