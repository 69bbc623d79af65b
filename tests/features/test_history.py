import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import trustguard
from trustguard.data.schema import Column, Kind, Role, Schema
from trustguard.features import event_index, timeline
from trustguard.features.history import PREFIX, HistoryRules, accounts_receive
from trustguard.features.transactions import Transactions

SCHEMA = Schema(
    (
        Column("hour", Role.TIME, Kind.NUMBER),
        Column("payer", Role.ACCOUNT, Kind.TEXT),
        Column("payee", Role.COUNTERPARTY, Kind.TEXT),
        Column("amount", Role.AMOUNT, Kind.NUMBER),
        Column("fraud", Role.LABEL, Kind.LABEL),
        Column("decided", Role.LABEL_DATE, Kind.NUMBER),
    ),
    seconds_per_tick=3600,
)
TYPES = [pl.Int64, pl.String, pl.String, pl.Float64, pl.Int8, pl.Int64]
WEEK = 168
party = st.sampled_from(["a", "b", "c", None])
hours = st.sampled_from([0, 1, 2, 24, 25, 167, 168, 169, 170, 336, 337, 720, 721, 900])
payments = st.lists(
    st.tuples(
        hours | st.none(), party, party, st.integers(1, 500), st.sampled_from([0, 1, None]), st.none() | hours
    ),
    min_size=1,
    max_size=30,
)


def by_definition(rows, now, payer, payee):
    """Each history column, worked out the slow and obvious way."""
    earlier = [row for row in rows if row[0] is not None and row[0] < now]
    sent = [row for row in earlier if row[1] == payer]
    received = [row for row in earlier if row[2] == payee]
    known = [(row[0] + WEEK if row[5] is None else max(row[0], row[5]), row[4]) for row in received]
    known = [(when, label) for when, label in known if when < now and label is not None]
    month = [label for when, label in known if when >= now - 720]
    last_good = max((when for when, label in known if not label), default=-1)
    last_fraud = max((when for when, label in known if label), default=None)
    return {
        "rows": len(sent),
        "account_count_hour": sum(row[0] >= now - 1 for row in sent),
        "account_amount_day": sum(row[3] for row in sent if row[0] >= now - 24),
        "account_usual_amount": np.mean([row[3] for row in sent]) if sent else None,
        "account_idle": (now - max(row[0] for row in sent)) * 3600 if sent else None,
        "counterparty_count_month": sum(row[0] >= now - 720 for row in received),
        "new_payee": int(all(row[2] != payee for row in sent)),
        "senders_week": len({row[1] for row in received if row[0] >= now - WEEK} - {None}),
        "inflow_day": sum(row[3] for row in earlier if row[2] == payer and row[0] >= now - 24),
        "counterparty_fraud_rate_month": np.mean(month) if month else None,
        "counterparty_since_fraud": None if last_fraud is None else (now - last_fraud) * 3600,
        "counterparty_fraud_streak": sum(label for when, label in known if when >= last_good),
    }


@given(payments)
def test_history_matches_its_definition(rows):
    types = {column.name: dtype for column, dtype in zip(SCHEMA.columns, TYPES, strict=True)}
    index = Transactions.of(
        pl.DataFrame(rows, types, orient="row"), SCHEMA, HistoryRules(accounts_receive=True)
    )
    found = index.rows(np.arange(len(rows))).rows(named=True)
    for (now, payer, payee, *_), columns in zip(rows, found, strict=True):
        if now is None or payer is None:
            assert (columns[f"{PREFIX}rows"], columns[f"{PREFIX}account_count_day"]) == (0, None)
        elif payee is not None:
            expected = by_definition(rows, now, payer, payee)
            ours = np.array([columns[PREFIX + name] for name in expected], float)
            np.testing.assert_allclose(ours, np.array(list(expected.values()), float), rtol=1e-6)


@given(st.integers(2000, 11_000), st.integers(0, 100))
def test_later_rows_and_recent_labels_never_change_a_score(model, traffic, index, seed):
    now = traffic["step"][index]
    later, recent = pl.col("step") > now, pl.col("step") >= now - WEEK
    changed = traffic.with_columns(
        amount=pl.when(later).then(pl.col("amount") * 3).otherwise("amount"),
        nameOrig=pl.when(later).then(pl.lit(traffic["nameOrig"][index])).otherwise("nameOrig"),
        isFraud=pl.when(recent).then(pl.col("isFraud").shuffle(seed).xor(1)).otherwise("isFraud"),
    )
    before, after = (trustguard.explain(model, rows, row=index + 1) for rows in (traffic, changed))
    assert (after.probability, after.contributions) == (before.probability, before.contributions)


@pytest.fixture(scope="module")
def scored(model, traffic):
    return trustguard.score(model, traffic)


@given(st.integers(0, 11_999), st.booleans())
def test_one_row_with_its_history_scores_as_in_a_batch(model, traffic, scored, index, only_its_parties):
    row = traffic.row(index, named=True)
    parties = [row["nameOrig"], row["nameDest"]]
    related = traffic.filter(pl.col("nameOrig").is_in(parties) | pl.col("nameDest").is_in(parties))
    alone = trustguard.explain(model, row, history=related if only_its_parties else traffic)
    in_file = trustguard.explain(model, traffic, row=index + 1)
    expected = scored.select("fraud_probability", "history_rows").row(index)
    assert (alone.probability, alone.history_rows) == (in_file.probability, in_file.history_rows) == expected


def test_rows_in_both_the_file_and_its_history_count_once_and_keep_their_labels(model, traffic, scored):
    again = trustguard.score(model, traffic.tail(6000).drop("isFraud"), history=traffic)
    assert again["fraud_probability"].equals(scored["fraud_probability"].tail(6000))


def test_many_rows_take_a_quicker_path_to_the_same_scores(model, traffic, scored, monkeypatch):
    assert traffic.height >= timeline.MANY_ROWS
    for module in (timeline, event_index):
        monkeypatch.setattr(module, "MANY_ROWS", 10**9)
    assert trustguard.score(model, traffic).equals(scored)


def test_row_order_does_not_matter(model, traffic, scored):
    backwards = trustguard.score(model, traffic.reverse())
    assert backwards["fraud_probability"].reverse().equals(scored["fraud_probability"])


def test_accounts_with_no_history_say_so_and_are_not_all_suspects(model, traffic):
    honest = traffic.tail(2000).filter(isFraud=0)
    strangers = trustguard.score(model, honest.with_columns(nameOrig=pl.format("new{}", pl.row_index())))
    assert strangers["history_rows"].max() == 0
    assert strangers["alert"].mean() < 0.1


@pytest.mark.parametrize(
    ("payers", "payees", "shared_ids"),
    [
        (["1", "2"], ["2", "3"], False),
        (["C1", "C2"], ["C2", "M1"], True),
        (["C1", "C2"], ["M1", "M2"], False),
    ],
)
def test_customer_two_is_not_terminal_two(payers, payees, shared_ids):
    assert accounts_receive(pl.DataFrame({"payer": payers, "payee": payees}), SCHEMA) is shared_ids


def test_totals_are_exact_to_the_cent():
    rows = [(0, "a", "b", 1_234_567.89, 0, None), (1, "a", "b", 1.0, 0, None)]
    types = {column.name: dtype for column, dtype in zip(SCHEMA.columns, TYPES, strict=True)}
    index = Transactions.of(pl.DataFrame(rows, types, orient="row"), SCHEMA, HistoryRules())
    assert index.rows(np.array([1]))[f"{PREFIX}account_amount_day"].item() == 1_234_567.89
