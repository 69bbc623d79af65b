"""Formulas: what they compute, what they may not read, and that every door computes the same."""

import json
import math
import zipfile
from io import BytesIO

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import trustguard
from trustguard.data.simulation.bank.export import simulate_bank
from trustguard.errors import InputError
from trustguard.features.formula_language import FormulaError, Value, ValueType, translated
from trustguard.features.formulas import Vocabulary
from trustguard.features.history import HistoryRules
from trustguard.models.ablation import ablation_variants, without_balances
from trustguard.scale import parts

TABLE = pl.DataFrame(
    {
        "a": [6.0, 0.0, None, -2.5],
        "b": [4.0, 0.0, 1.0, 0.0],
        "قسم کا نام": ["Cash-Out", "ATM", None, "5411"],
        "payer": ["pk 01", "A2", None, "A4"],
        "payee": ["PK01", "A3", "A3", None],
    }
)
TYPES = dict(zip(TABLE.columns, ["number", "number", "text", "identifier", "identifier"], strict=True))
BANK = simulate_bank(3000, seed=1).transactions
FORMULAS = {
    "Share of week": "amount / `Account: amount in the last week`",
    "Rest": "`Balance Before` - amount",
    "Fresh device": "coalesce(device_id_by_account_age, 0) < 3600 and channel != 'ATM'",
}


def look_up(name):
    if name not in TYPES:
        raise InputError(f"no {name}")
    return Value(pl.col(name), ValueType(TYPES[name]))


def computed(text):
    return TABLE.select(translated(text, look_up).expression).to_series().to_list()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("  a + b * 2\n - 1", [13, -1, None, -3.5]),
        ("a / b", [1.5, None, None, None]),
        ("a / b > 1", [True, None, None, None]),
        ("a // b + a % b", [3, None, None, None]),
        ("-a ** 2", [-36, 0, None, -6.25]),
        ("a ** 1000", [None, 0, None, None]),
        ("log(a)", [math.log(6), None, None, None]),
        ("sqrt(abs(a) * b) + floor(a) + round(a)", [math.sqrt(24) + 12, 0, None, -6]),
        ("min(a, b, 5)", [4, 0, None, -2.5]),
        ("MAX(a, b)", [6, 0, None, 0]),
        ("coalesce(a / b, a, -1)", [1.5, 0, -1, -2.5]),
        ("if(a > 0, 1, b)", [1, 0, None, 0]),
        ("a if b > 0 else 7", [6, 7, None, 7]),
        ("if(b > 2, a > 0, false)", [True, False, False, False]),
        ("a > 0 AND b > 2", [True, False, False, False]),
        ("a > 0 or not b > 2", [True, True, True, True]),
        ("(a > 0) + (b > 0)", [2, 0, None, 0]),
        ("a == 0 or a in (6, 7) or a == -2.5", [True, True, None, True]),
        ("is_blank(a) or is_blank(payee)", [False, False, True, True]),
        ("'cash out' == `قسم کا نام`", [True, False, None, False]),
        ('`قسم کا نام` not in ("atm", 5411, "it\'s = #1")', [True, False, None, False]),
        ("payer == payee", [True, False, None, None]),
    ],
)
def test_what_a_formula_gives(text, expected):
    assert computed(text) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("text", "fault", "message"),
    [
        ("`قسم کا نام` == 'é' and  c > 1", "c", "no c"),
        (" a = 1", "=", "Write =="),
        ("a + (b", "(", "no partner"),
        ("a + b) * (2", ")", "no partner"),
        ("a +", "", "ends too soon"),
        ("a b", "b", "backticks"),
        ("a + 'x", "'", "never closed"),
        ("a # 0300123", "#", "comment"),
        ("a and b > 1", "a", "yes or no is needed"),
        ("1 + `قسم کا نام`", "`قسم کا نام`", "This is text"),
        ("payer", "payer", "must give a number"),
        ("1 + 2", "1 + 2", "same in every row"),
        ("0 < a < 2", "0 < a < 2", "two values at a time"),
        ("1 + log(a, b)", "log(a, b)", "takes 1 value"),
        ("payer == 'A2'", "'A2'", "holds no identifier"),
        ("7 != payer", "7", "holds no identifier"),
        ("payer in ['A2']", "'A2'", "holds no identifier"),
        ("payer > 5", "payer", "An identifier can only"),
        ("payer == 2 + 2", "payer", "An identifier can only"),
        ("coalesce(payer, 'A2') == payee", "payer", "An identifier can only"),
        ("`قسم کا نام` == '0300-1234567'", "'0300-1234567'", "holds no identifier"),
        ("a + open('x')", "open('x')", "no function 'open'"),
        ("a.real", "a.real", "cannot do this"),
        ("a[0]", "a[0]", "cannot do this"),
        ("-" * 40 + "a", "-" * 10 + "a", "30 steps deep"),
        ("a" + " " * 499 + "+1", "+1", "at most 500 characters"),
    ],
)
def test_a_fault_is_pointed_at(text, fault, message):
    with pytest.raises(FormulaError, match=message) as refused:
        computed(text)
    assert text[slice(*refused.value.span)] == fault


PIECES = [
    *TYPES,
    *"+-*/%(),<`'\\\0.é[]:",
    "**",
    "==",
    "if",
    "else",
    "in",
    "not",
    "min",
    "0",
    "1e9",
    "1j",
    "''",
]


@settings(max_examples=400)
@given(st.lists(st.sampled_from(PIECES), max_size=8), st.sampled_from(["", " "]))
def test_any_text_gives_finite_values_or_one_message(pieces, gap):
    try:
        values = computed(gap.join(pieces))
    except FormulaError:
        return
    assert all(value is None or math.isfinite(value) for value in values)


def test_every_field_on_offer_is_found_by_its_spelling_and_a_feature_by_its_label():
    rows = BANK.with_columns(hour=pl.row_index() % 5, **{"in": pl.row_index() % 7, "24h": pl.row_index() % 3})
    vocabulary = Vocabulary.on_offer(trustguard.infer_schema(rows), HistoryRules(), None)
    spellings = {field.spelling for field in vocabulary.fields.values()}
    assert {"counterpartys_bank_by_account_count", "city_by_account_age", "hour_computed"} <= spellings
    for field in vocabulary.fields.values():
        for name in (field.spelling, *([f"`{field.feature.label}`"] if field.entity else [])):
            assert vocabulary.read_by(vocabulary.formula("x", f"is_blank({name})")) == [field]


@pytest.mark.parametrize(
    ("formulas", "settings", "message"),
    [
        ({"x": "is_fraud + 1"}, {}, "cannot read 'Is Fraud'. It is the label"),
        ({"x": "label + 1"}, {"include": ["Fraud Reported Date"]}, "It is the label"),
        ({"x": "is_blank(`Fraud Reported Date`)"}, {}, "known only once the label is"),
        ({"x": "response_code == '00'"}, {}, "once the payment has been decided"),
        ({"x": "verdict * 2"}, {}, "cannot read 'Verdict'. It gives the label away"),
        ({"x": "city == 'Lahore'"}, {"exclude": ["City"]}, "You left it out"),
        ({"x": "account_count_day"}, {"history": False}, "no history to read"),
        ({"x": "1 + amont"}, {}, r"Did you mean amount\S*\?\n1 \+ amont\n    \^{5}$"),
        ({"x": "amount / 0"}, {}, "blank in every training row"),
        ({"Hour": "amount"}, {}, "name of a column or a feature"),
        ({"a b": "amount", "A_B": "hour"}, {}, "Two formulas"),
        ({" ": "amount"}, {}, "needs a name"),
        ({f"f{n}": "amount" for n in range(21)}, {}, "at most 20 formulas"),
    ],
)
def test_training_refuses(formulas, settings, message):
    with pytest.raises(InputError, match=message):
        trustguard.train(BANK.with_columns(Verdict="Is Fraud"), formulas=formulas, entities=(), **settings)


@pytest.fixture(scope="module")
def bundle():
    return trustguard.train(BANK, formulas=FORMULAS, entities=(), hyperparameters={"trees": 20})


def test_a_model_keeps_its_formulas_and_the_entity_that_they_read(bundle):
    assert bundle.card.entities == ("Device ID by account",)
    assert set(FORMULAS) <= set(bundle.card.features)
    loaded = trustguard.load_bundle(bundle.to_bytes())
    assert (loaded.version, loaded.card.recipe.features.formulas) == (bundle.version, FORMULAS)
    shown = {part.label: part.value for part in trustguard.explain(loaded, BANK, row=2000).contributions}
    assert shown["Rest"] == BANK["Balance Before"][1999] - BANK["Amount (PKR)"][1999]


def test_a_batch_a_single_row_and_work_by_parts_agree(bundle, tmp_path, monkeypatch):
    monkeypatch.setattr(parts, "PART_ROWS", 2000)
    (tmp_path / "in").mkdir()
    BANK.write_parquet(tmp_path / "in/0.parquet")
    expected = trustguard.score(bundle, BANK)["fraud_probability"]
    trustguard.score_file(bundle, tmp_path / "in", tmp_path / "out.parquet")
    assert pl.read_parquet(tmp_path / "out.parquet")["fraud_probability"].equals(expected)
    assert trustguard.explain(bundle, BANK, row=2321).probability == pytest.approx(expected[2320])
    recipe = {"formulas": FORMULAS, "entities": (), "hyperparameters": {"trees": 20}}
    assert trustguard.train_file(tmp_path / "in", **recipe).version == bundle.version


def test_a_formula_that_finds_the_fraud_is_the_reason(traffic):
    rows = traffic.head(4000).select("amount", "oldbalanceOrg", odd=pl.row_index() * 7919 % 1000)
    rows = rows.with_columns(is_fraud=(pl.col("odd") % 25 == 0) & (pl.col("amount") > 200))
    formulas = {"round_code": "odd % 25 == 0", "never": "amount < 0"}
    bundle = trustguard.train(rows, model="logistic", formulas=formulas, complete=True)
    assert trustguard.explain(bundle, rows.filter("is_fraud")).reasons[0] == "'Round code' applies"


def test_an_anomaly_model_takes_a_formula_for_a_warning_sign():
    rows = BANK.drop("Is Fraud", "Fraud Reported Date")
    bundle = trustguard.train(
        rows, model="anomaly", history=False, formulas={"Odd": "amount % 100 == 0 and amount < 900"}
    )
    row = rows.tail(1).with_columns(pl.lit(700.0).alias("Amount (PKR)"))
    assert trustguard.explain(bundle, row).reasons[0] == "'Odd' applies"


def test_a_variant_drops_only_the_formulas_that_it_cannot_compute(bundle):
    variants = {
        v.name: v.recipe.features.formulas for v in (*ablation_variants(bundle), without_balances(bundle))
    }
    assert (set(variants["No history"]), variants["No formulas"]) == ({"Rest"}, {})
    assert set(variants["Without balances"]) == {"Share of week", "Fresh device"}


def test_the_version_follows_the_formulas(bundle):
    archive, buffer = zipfile.ZipFile(BytesIO(bundle.to_bytes())), BytesIO()
    manifest = json.loads(archive.read("manifest.json"))
    manifest["features"]["formulas"][0]["text"] = manifest["features"]["formulas"][0]["text"].replace(
        "3600", "60"
    )
    with zipfile.ZipFile(buffer, "w") as copy:
        for name in archive.namelist():
            copy.writestr(name, json.dumps(manifest) if name == "manifest.json" else archive.read(name))
    assert trustguard.load_bundle(buffer.getvalue()).version != bundle.version


def test_the_command_takes_formulas_and_switches(command, tmp_path):
    BANK.write_csv(tmp_path / "bank.csv")
    train = ["train", tmp_path / "bank.csv", "--out", tmp_path / "m.tgm", "--model", "logistic"]
    code, said = command(
        *train, "--no-refit", "--no-entities", "--feature", "Night = hour <= 5 or hour == 23"
    )
    assert code == 0 and "  Night = hour <= 5 or hour == 23" in said
    card = trustguard.load_bundle(tmp_path / "m.tgm").card
    assert (card.refit, card.entities, card.features[-1]) == (None, (), "Night")
    for bad, message in (("hour == 3", "takes a name and a formula"), ("x=hour +", "ends too soon")):
        code, said = command(*train, "--feature", bad)
        assert code == 2 and message in said
