from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest

import trustguard
from trustguard.data.conform import conform
from trustguard.data.corrections import corrected, with_conventions, with_settings
from trustguard.data.inference.assumptions import assumptions, lost_cells
from trustguard.data.reading import as_frame
from trustguard.data.roles import infer_schema
from trustguard.data.schema import Role
from trustguard.errors import InputError

NOON = datetime(2026, 3, 20, 12)
DAYS = [f"{NOON + timedelta(hours=5 * row)}" for row in range(100)]


def schema_of(**columns):
    return infer_schema(pl.DataFrame(columns))


def read(schema, role, *rows):
    return conform(as_frame(list(rows)), schema, required=()).frame[schema[role]].to_list()


@pytest.mark.parametrize(
    ("cells", "european", "plain"),
    [
        (["12.500"], [12_500], [12.5]),
        (["12,500"], [12.5], [12_500]),
        ([12.345], [12.345], [12.345]),
        (["12.5"], [12.5], [12.5]),
        (["1,250.75"], [1250.75], [1250.75]),
        (["1.250,75"], [1250.75], [1250.75]),
        (["12.500", 99.5, 12.345, 500], [12_500, 99.5, 12.345, 500], [12.5, 99.5, 12.345, 500]),
    ],
)
def test_a_call_is_read_with_the_decimal_mark_of_the_training_file(cells, european, plain):
    calls = [{"Amount": cell} for cell in cells]
    assert read(schema_of(Amount=["1.250,50", "12.500"]), Role.AMOUNT, *calls) == european
    assert read(schema_of(Amount=[1250.5, 12.5]), Role.AMOUNT, *calls) == plain


def test_the_users_decimal_mark_outranks_a_guess():
    dinars = [{"Amount": "12.500"}, {"Amount": "500"}]
    schema = infer_schema(as_frame(dinars))
    assert read(schema, Role.AMOUNT, *dinars) == [12_500, 500]
    assert read(with_settings(schema, decimal_comma=False), Role.AMOUNT, *dinars) == [12.5, 500]


@pytest.mark.parametrize(
    "training", [{"Amount (PKR)": [5.5, 7.5]}, {"Amount": [5.5, 7.5], "CCY": [586, 586]}]
)
def test_a_row_in_another_currency_cannot_be_scored(training):
    schema, cells = schema_of(**training), ["PKR", "usd", "Rs", None, "840", "586", "$"]
    for header in ("Currency", "CCY", "txn_currency_code"):
        table = conform(pl.DataFrame({"Amount": [40.0] * 7, header: cells}), schema).tolerant()
        assert table.unreadable.to_list() == [False, True, False, False, True, False, True]
        assert table.frame[schema[Role.AMOUNT]].to_list() == [40, None, 40, 40, None, 40, None]
        assert f"not in PKR, going by '{header}'" in table.problems[1]
    with pytest.raises(InputError, match=r"not in PKR|Missing column"):
        conform(pl.DataFrame({"Amount (USD)": [40.0]}), schema)


def test_a_few_foreign_rows_train_with_an_unknown_amount_and_many_leave_the_currency_open():
    frame = pl.DataFrame({"Amount": [5.5] * 50, "Currency": ["USD", *["PKR"] * 49]})
    schema = infer_schema(frame)
    table = conform(frame, schema)
    assert (schema.currency, table.strict()["Amount"].null_count()) == ("PKR", 1)
    assert next(lost_cells(table.lost, schema)).startswith(
        "1 row has an unknown amount: in 'Amount' it is not"
    )

    mixed = frame.with_columns(Currency=pl.Series(["USD", "PKR"] * 25))
    schema = infer_schema(mixed)
    assert schema.currency is None
    assert "several currencies" in " ".join(assumptions(schema))
    assert conform(mixed, with_settings(schema, currency="PKR")).unreadable.sum() == 25


BILLED, SPENT, SPENT_IN = [500.5, 11_200.0, 900.5], [500.5, 40.0, 900.5], ["PKR", "USD", "PKR"]


@pytest.mark.parametrize(
    "columns",
    [
        {"Txn Amount": SPENT, "Txn Currency": SPENT_IN, "Billing Amount": BILLED, "Billing Ccy": ["PKR"] * 3},
        {"Amount": SPENT, "Currency": SPENT_IN, "Billing Amount": BILLED},
        {"Amount": SPENT, "Currency": SPENT_IN, "Amount PKR": BILLED},
        {"Amount (PKR)": BILLED, "Currency": SPENT_IN},
        {"Amount": BILLED, "Original Amount": SPENT, "Original Currency": SPENT_IN},
    ],
)
def test_a_billed_amount_beside_a_foreign_currency_is_scored(columns):
    schema = schema_of(**columns)
    table = conform(pl.DataFrame(columns), schema)
    assert (schema.currency, table.problems.count()) == ("PKR", 0)
    assert table.frame[schema[Role.AMOUNT]].to_list() == BILLED


UNIX = int(datetime(2026, 3, 20, 7, tzinfo=UTC).timestamp())
ELSEWHERE = [
    "2026-03-20T07:00:00Z",
    "2026-03-20 08:00+01:00",
    UNIX,
    f"{UNIX}000",
    datetime.fromtimestamp(UNIX, UTC),
]


@pytest.mark.parametrize("cell", ELSEWHERE)
def test_a_time_in_another_zone_is_moved_to_the_models_or_refused(cell):
    unknown = schema_of(Time=DAYS)
    with pytest.raises(InputError, match=r"unknown time zone.*--time-zone"):
        read(unknown, Role.TIME, {"Time": cell})
    known = (
        with_conventions(unknown, time_zone="Asia/Karachi"),
        corrected(unknown, pl.DataFrame(), currency="pkr"),
        schema_of(Time=DAYS, amount_pkr=range(100)),
        schema_of(Time=DAYS, unix_time=range(UNIX, UNIX + 100 * 18_000, 18_000)),
        schema_of(Time=range(UNIX, UNIX + 100), amount_pkr=range(100)),
    )
    for schema in known:
        assert read(schema, Role.TIME, {"Time": cell}) == read(schema, Role.TIME, {"Time": NOON}) == [NOON]


@pytest.mark.parametrize(
    ("usual", "odd"),
    [(DAYS, cell) for cell in ("2062-03-20 10:00", "1900-01-01", "1970-01-01 05:00")]
    + [(list(range(1, 700, 7)), step) for step in (74_300, 999_999)],
)
def test_an_implausible_time_is_a_problem_of_its_row_alone(usual, odd):
    frame = pl.DataFrame({"step": [*usual, odd]})
    schema = infer_schema(frame)
    for table in (conform(frame, schema), conform(frame.tail(1), schema)):
        assert table.strict()["step"].is_null().arg_true().to_list() == [table.frame.height - 1]
        assert "an implausible time" in table.problems[-1]
        assert not table.tolerant().unreadable.any()


def test_a_step_far_beyond_the_rest_of_its_file_is_implausible_but_a_later_file_is_not():
    schema = schema_of(step=range(1, 700, 7))
    assert read(schema, Role.TIME, *({"step": s} for s in [*range(700, 740), 7430]))[-2:] == [739, None]
    assert None not in read(schema, Role.TIME, *({"step": s} for s in range(20_000, 20_040)))


@pytest.mark.parametrize("years", [-40, -3, 0.5, 4])
def test_a_whole_file_from_another_time_is_normal(years):
    moved = pl.DataFrame({"Time": [datetime.now() + timedelta(365 * years + day) for day in range(40)]})
    assert not conform(moved, schema_of(Time=DAYS)).problems.count()


@pytest.mark.parametrize("year", [1970, 2090])
def test_a_training_file_may_be_dated_at_any_time(year):
    frame = pl.DataFrame({"Time": [datetime(year, 1, 1) + timedelta(hours=row) for row in range(40)]})
    assert not conform(frame, infer_schema(frame)).problems.count()


def test_the_commands_take_conventions_and_meanings(tmp_path, command):
    draw, rows = np.random.default_rng(0), 600
    moments = pl.Series([NOON + timedelta(minutes=37 * row) for row in range(rows)])
    frame = pl.DataFrame(
        {
            "Time": moments,
            "Amount": draw.lognormal(6, 1, rows).round(2),
            "Status": draw.choice(["Approved", "R5"], rows, p=[0.9, 0.1]),
            "Fraud": (moments.dt.hour() < 3) & pl.Series(draw.random(rows) < 0.8),
        }
    )
    local, in_utc, model, out = (tmp_path / name for name in ("local.csv", "utc.csv", "m.tgm", "out.csv"))
    frame.write_csv(local)
    frame.with_columns(pl.col("Time").dt.epoch("s") - 5 * 3600, Status=pl.lit("Q7")).write_csv(in_utc)
    options = ("--meaning", "R5=declined", "--currency", "EUR", "--folds", "0")
    code, said = command("train", local, "--out", model, *options)
    assert (code, "R5 is declined" in " ".join(said.split())) == (0, True)

    code, said = command("score", in_utc, "--model", model, "--out", out)
    assert (code, "--time-zone" in said) == (2, True)
    assert command("score", in_utc, "--model", model, "--out", out, "--time-zone", "+05:00")[0] == 0
    scored = pl.read_csv(out)
    expected = trustguard.score(trustguard.load_bundle(model), frame.with_columns(Status=pl.lit("Approved")))
    assert scored["fraud_probability"].to_list() == pytest.approx(expected["fraud_probability"], abs=1e-4)
    assert scored["problem"][0] == "'Status' is 'Q7', which is no known outcome, so it was taken as settled"
