from dataclasses import replace
from datetime import date, datetime, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from trustguard.data.conform import conform
from trustguard.data.schema import Column, Kind, Role, Schema
from trustguard.errors import InputError

AMOUNT = Column("amount", Role.AMOUNT, Kind.NUMBER)
TIME = Column("time", Role.TIME, Kind.DATETIME)
CLOCK = Column("clock", Role.TIME_OF_DAY, Kind.DATETIME)
LABEL = Column("fraud", Role.LABEL, Kind.LABEL)
ACCOUNT = Column("account", Role.ACCOUNT, Kind.TEXT)
TYPE = Column("type", Role.TYPE, Kind.CATEGORY)
BIRTH = Column("born", Role.BIRTH_DATE, Kind.DATETIME)
EVERYTHING = Schema((AMOUNT, TIME, CLOCK, LABEL, ACCOUNT, TYPE, BIRTH), day_first=True)
MOMENT = datetime(2024, 3, 25, 14, 5)


def read(column, cells, **settings):
    table = conform(pl.DataFrame({column.name: cells}), Schema((column,), **settings))
    return table.strict()[column.name].to_list()


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["Rs. 1,25,000.00", "PKR 5,000", "(500)", "5,000/-", "$1.5"], [125_000, 5_000, -500, 5_000, 1.5]),
        (["−7", "7-", "-Rs 7", "(Rs. 7)", "7 Dr", "7.5 CR", " +7 "], [-7, -7, -7, -7, -7, 7.5, 7]),
        (["۱۲۳٫۵", "１２", "1'234.5", "1\u00a0234", "1e3"], [123.5, 12, 1234.5, 1234, 1000]),
        (["1.234", "12,5", "1.234.567,89 €"], [1234, 12.5, 1_234_567.89]),
        ([" Rs -   ", "-", " Rs (5.00)"], [0, None, -5]),
        (["1,234", "12"], [1234, 12]),
        (["1.234", "12"], [1.234, 12]),
        (["12.000", "500"], [12_000, 500]),
        (["", " ", "N/A", "-", "NaN", "inf", None, "0"], [None] * 7 + [0]),
        ([float("nan"), float("inf"), 2.0], [None, None, 2]),
        ([Decimal("2.50")], [2.5]),
        ([None, None], [None, None]),
    ],
)
def test_numbers(cells, numbers):
    assert read(AMOUNT, cells) == numbers


@pytest.mark.parametrize(
    "cell", ["lots", "12 apples", "1.2.3", "1,2,3", "C123", "5-3", "(5", "5%", "USD 5", "1,23"]
)
def test_a_cell_that_is_no_amount_is_reported_and_never_guessed(cell):
    with pytest.raises(InputError, match=r"Row 2: column 'amount' holds .*not a number in PKR") as refusal:
        read(AMOUNT, ["1.5", cell, "2.5"], currency="PKR")
    assert cell in str(refusal.value)


def test_one_slip_does_not_change_a_columns_decimal_mark():
    table = conform(pl.DataFrame({"amount": ["1,500"] * 20 + ["12,34"]}), Schema((AMOUNT,)))
    assert table.frame["amount"].to_list() == [1500] * 20 + [None]


def test_a_column_that_cannot_tell_its_decimal_mark_follows_the_others():
    schema = Schema((AMOUNT, Column("fee", Role.INPUT, Kind.NUMBER)))
    assert conform(pl.DataFrame({"amount": ["1.234"], "fee": ["2,5"]}), schema).strict().row(0) == (1234, 2.5)


@given(st.lists(st.integers(-(10**13), 10**13), min_size=1), st.sampled_from([",.", ".,", " ,", "'."]))
def test_any_amount_survives_any_grouping(paisa, marks):
    cells = [f"{Decimal(amount) / 100:,.2f}".translate(str.maketrans(",.", marks)) for amount in paisa]
    assert read(AMOUNT, cells) == [amount / 100 for amount in paisa]


@pytest.mark.parametrize(
    "cell",
    [
        *("2024-03-25 14:05:00", "2024-03-25T14:05", "2024/3/25 14:05:00.000", " 25/03/2024 14:05 "),
        *("3/25/2024 2:05 PM", "25.03.24 14:05", "25-MAR-24 02.05.00.000000 PM", "March 25th, 2024 2:05pm"),
        *("Mon, 25 Mar 2024 14:05:00", "2024-03-25T14:05:00+05:00", "25 Mar 2024 at 14:05"),
        *("45376.586805556", 45376.586805556, 45376.58681, 1711375500, 1711375500000, 20240325140500, MOMENT),
    ],
)
def test_dates(cell):
    assert read(TIME, [cell]) == [MOMENT]


@pytest.mark.parametrize("cell", ["2024-02-30", "2024-03-25 25:00", "soon", "32/01/2024", "2024-13-01", "12"])
def test_a_cell_that_is_no_date_is_reported(cell):
    with pytest.raises(InputError, match=f"Row 2: column 'time' holds '{cell}'"):
        read(TIME, ["2024-03-25", cell])


@given(
    st.lists(st.datetimes(datetime(1990, 1, 1), datetime(2030, 1, 1)), max_size=15),
    st.sampled_from(["%d/%m/%Y %H:%M:%S", "%m/%d/%y %I:%M:%S %p", "%d %B %Y, %H:%M:%S", "%Y-%m-%dT%H:%M:%S"]),
)
def test_any_time_survives_any_layout_once_one_date_shows_the_order(moments, layout):
    moments = [MOMENT, *(moment.replace(microsecond=0) for moment in moments)]
    assert read(TIME, [moment.strftime(layout) for moment in moments]) == moments


def test_a_date_that_reads_both_ways_needs_evidence():
    with pytest.raises(InputError, match=r"'03/04/2024'.*day or the month"):
        read(TIME, ["03/04/2024"])
    with pytest.raises(InputError, match="mixes day-first and month-first"):
        read(TIME, ["25/04/2024", "04/26/2024"])
    assert read(TIME, ["03/04/2024"], day_first=True) == [datetime(2024, 4, 3)]
    assert read(TIME, ["03/04/2024", "03/14/2024"], day_first=True)[0] == datetime(2024, 3, 4)
    assert read(TIME, ["03/04/2024", "04/04/2024", "05/04/2024"])[0] == datetime(2024, 4, 3)


def test_nobody_is_born_in_the_future():
    assert read(BIRTH, ["25/03/55", "25/03/05"]) == [datetime(1955, 3, 25), datetime(2005, 3, 25)]


@pytest.mark.parametrize("zone", ["Asia/Karachi", "+05:00"])
def test_times_with_offsets_move_to_the_schemas_zone(zone):
    cells = ["2024-03-25T09:05:00Z", "2024-03-25 14:35+0530", "2024-03-25T05:05:00-04:00", "2024-03-25 14:05"]
    assert read(TIME, cells, time_zone=zone) == [MOMENT] * 4
    aware = (MOMENT - timedelta(hours=5)).replace(tzinfo=ZoneInfo("UTC"))
    assert read(TIME, [aware], time_zone=zone) == [MOMENT]


def test_without_a_zone_summer_time_is_read_as_shown_and_several_zones_are_refused():
    assert read(TIME, ["2024-03-25 14:05+01:00", "2024-03-25 14:05+02:00"]) == [MOMENT] * 2
    with pytest.raises(InputError, match="'time' has times in several zones"):
        read(TIME, ["2024-03-25 14:05+05:00", "2024-03-25T09:05Z"])


@pytest.mark.parametrize("clock", ["14:05", "2:05:00 PM", 140500, "1405", 0.586805556, MOMENT.time()])
def test_a_time_of_day_is_folded_into_the_date(clock):
    frame = pl.DataFrame({"time": [date(2024, 3, 25)], "clock": [clock]})
    assert conform(frame, Schema((TIME, CLOCK))).strict()["time"].to_list() == [MOMENT]


def test_a_blank_time_of_day_is_not_midnight():
    frame = pl.DataFrame({"time": ["2024-03-25"] * 2, "clock": ["00:00", None]})
    assert conform(frame, Schema((TIME, CLOCK))).strict()["time"].to_list() == [datetime(2024, 3, 25), None]


def test_a_date_and_time_joined_under_a_new_header_are_found_but_no_other_date_stands_in():
    schema = Schema((TIME, CLOCK))
    assert conform(pl.DataFrame({"Timestamp": [MOMENT]}), schema).strict().row(0) == (MOMENT, MOMENT.time())
    with pytest.raises(InputError, match="Missing column 'time'"):
        conform(pl.DataFrame({"Account Opened Date": [MOMENT]}), schema)


def test_the_time_of_day_is_needed_only_where_the_date_lacks_it():
    schema = Schema((TIME, CLOCK))
    assert conform(pl.DataFrame({"time": [MOMENT]}), schema).strict().row(0) == (MOMENT, MOMENT.time())
    with pytest.raises(InputError, match="Missing column 'clock'"):
        conform(pl.DataFrame({"time": [MOMENT.date()]}), schema)


@pytest.mark.parametrize(
    "cells",
    [
        *(
            [1, 0, None],
            [1.0, 0.0, float("nan")],
            [True, False, None],
            ["TRUE", "false", ""],
            ["T", "F", " "],
        ),
        *(["Yes", "no", "N/A"], ["Fraud", "Not fraud", "pending"], ["F", "N", None], ["1,0", "0.0", "-"]),
    ],
)
def test_a_blank_label_is_unlabelled_and_never_legitimate(cells):
    assert read(LABEL, cells) == [1, 0, None]


@pytest.mark.parametrize("cells", [[0, 2], [0, -1], ["0", "-1"], ["no", "maybe"], [0.0, 0.5]])
def test_an_odd_label_is_reported(cells):
    with pytest.raises(InputError, match="Row 2: column 'fraud'"):
        read(LABEL, cells)


def test_identifiers_keep_their_zeros_and_a_rounded_one_is_reported():
    assert read(ACCOUNT, [" 007", "596.0", '="0042"', "n/a"]) == ["007", "596", "0042", None]
    assert read(ACCOUNT, [596.0, None]) == ["596", None]
    assert read(ACCOUNT, ["Ali\u00a0Traders"]) == ["Ali Traders"]
    for cell in ("4.95859E+18", "4,95859E+18", "4.95859e18", "5E+15", 4.95859e18):
        table = conform(pl.DataFrame({"account": [cell]}), Schema((ACCOUNT,)))
        assert "a spreadsheet has rounded" in table.problems[0]
        assert (table.strict().item(), table.lost) == (None, {"account": 1})


def test_categories_keep_their_spelling():
    assert read(TYPE, [" cash out ", "NA", "", "ATM\0"]) == ["cash out", "NA", None, "ATM"]
    assert read(TYPE, [5411.0]) == ["5411"]


def test_a_bad_row_stays_in_place_with_every_reason():
    frame = pl.DataFrame({"AMOUNT ": ["1", "x", "3"], "Time": ["2024-03-25", "y", None], "fraud": ["z"] * 3})
    table = conform(frame, EVERYTHING, required=["amount", "time"])
    assert table.frame["amount"].to_list() == [1, None, 3]
    assert table.frame["account"].null_count() == 3
    assert table.unreadable.to_list() == [False, True, False]
    assert "'x'" in table.problems[1] and "'y'" in table.problems[1] and "'z'" not in table.problems[1]


def test_a_missing_or_doubled_column_is_named():
    with pytest.raises(InputError, match=r"Missing column 'amount'.*The file has: sum"):
        conform(pl.DataFrame({"sum": [1]}), Schema((AMOUNT,)))
    with pytest.raises(InputError, match="Both 'Amount' and 'AMOUNT'"):
        conform(pl.DataFrame({"Amount": [1], "AMOUNT": [2]}), Schema((AMOUNT,)))
    with pytest.raises(InputError, match="Missing column"):
        conform(pl.DataFrame({"Amount (USD)": [1]}), Schema((replace(AMOUNT, name="Amount (PKR)"),)))


ANY_CELL = st.none() | st.text("0123456789-/:. ,()eTZ+ampRs۵", max_size=22)


@given(
    st.one_of(
        st.lists(cell, max_size=8)
        for cell in (ANY_CELL, st.floats(), st.integers(-(2**63), 2**63 - 1), st.booleans())
    )
)
def test_any_cells_conform_without_losing_a_row_and_conforming_again_changes_nothing(cells):
    frame = pl.DataFrame({column.name: cells for column in EVERYTHING.columns})
    once = conform(frame, EVERYTHING)
    assert once.frame.height == len(cells)
    assert once.problems.is_not_null().equals(once.unreadable)
    assert conform(once.frame, EVERYTHING).strict().equals(once.frame)


ERRORS = [
    *(
        "#REF!",
        "#DIV/0!",
        "#NAME?",
        " #VALUE! ",
        "#SPILL!",
        "########",
        "Err:502",
        "Fehler:522",
        "#BEZUG!",
        "#NV",
    ),
    *("#¡VALOR!", "#¿NOMBRE?", "#N/D", "#NOM ?", "#DÉL/0!", "#ССЫЛКА!", "#Н/Д", "#BAŞV!", "#YOK", "#值!"),
]


@pytest.mark.parametrize("column", [ACCOUNT, TYPE, AMOUNT, TIME, LABEL])
def test_a_spreadsheets_error_is_never_a_value(column):
    table = conform(pl.DataFrame({column.name: ERRORS}), Schema((column,)))
    assert table.strict()[column.name].count() == 0
    assert table.lost == ({} if column is TYPE else {column.name: len(ERRORS)})
    assert not table.tolerant().unreadable.any()


def test_a_hash_sign_alone_makes_no_error():
    cells = ["#1042", "#food", "AMC #191138", "Error: 503"]
    assert read(ACCOUNT, cells) == read(TYPE, cells) == cells


def test_a_lost_cell_hides_no_mistake():
    table = conform(pl.DataFrame({"amount": ["#REF!", "lots", "5"]}), Schema((AMOUNT,)))
    assert table.tolerant().unreadable.to_list() == [False, True, False]
    with pytest.raises(InputError, match=r"^Row 2: .*'lots'.*blank\.$"):
        table.strict()


def test_a_problem_quotes_a_short_masked_piece_of_its_cell():
    cells = ["x" * 5000, "y" * 25 + " 4111 1111 1111 1111", "35202-1234567-1"]
    problems = conform(pl.DataFrame({"amount": cells}), Schema((AMOUNT,))).problems
    assert problems.str.len_chars().max() < 100
    assert not problems.str.contains("4111|35202").any()


def test_the_users_word_on_the_date_order_outranks_other_columns():
    frame = pl.DataFrame({"time": ["03/04/2024"], "born": ["12/25/1990"]})
    schema = Schema((TIME, BIRTH), day_first=True)
    assert conform(frame, schema).strict().row(0) == (datetime(2024, 3, 4), datetime(1990, 12, 25))
    stated = schema.with_day_first(True)
    assert conform(frame, stated).strict().row(0) == (datetime(2024, 4, 3), datetime(1990, 12, 25))
