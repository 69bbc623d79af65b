import csv
import io
import zipfile
from datetime import date, datetime

import polars as pl
import pytest

from trustguard.data.conform import conform
from trustguard.data.reading import read_table
from trustguard.data.schema import Column, Kind, Role, Schema
from trustguard.data.values import as_text
from trustguard.data.writing import protect_inputs, table_bytes, write_table
from trustguard.errors import InputError

FORMULAS = ["=1+1", "+1+1", "-2+3", "@SUM(A1)", " =A1", "\t=A1", "-cmd|' /C calc'!A0", "+\n=A1", "{=A1}"]
TABLE = pl.DataFrame(
    {
        "card": [4958589671582726883, 12],
        "account": ["007", "محمد علی"],
        "amount": [-1250.55, None],
        "written": ["-1,250.50", "+923001234567"],
        "when": [datetime(2024, 3, 25, 14, 5), datetime(2024, 3, 26)],
    }
)


@pytest.mark.parametrize("suffix", ["csv", "tsv", "CSV", "csv.gz", "zip", "parquet", "xlsx"])
def test_every_cell_comes_back(suffix, tmp_path):
    write_table(TABLE, tmp_path / f"out.{suffix}")
    back = read_table(tmp_path / f"out.{suffix}")
    assert back.drop("when").equals(TABLE.drop("when"))
    assert as_text(back["when"])[0].startswith("2024-03-25 14:05:00")


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical])
def test_no_csv_cell_or_header_starts_a_formula(dtype):
    content = table_bytes(pl.DataFrame({"=name": pl.Series(FORMULAS[:-1], dtype=dtype)}), "csv")
    cells = [row[0] for row in csv.reader(io.StringIO(content.decode()))]
    assert cells == [f"'{cell}" for cell in ["=name", *FORMULAS[:-1]]]


def test_a_workbook_holds_text_and_no_formula_or_link():
    frame = pl.DataFrame({"=name": [*FORMULAS, "https://example.com"], "odd": [float("inf"), *[1.0] * 9]})
    content = table_bytes(frame, "xlsx")
    sheet = zipfile.ZipFile(io.BytesIO(content)).read("xl/worksheets/sheet1.xml")
    assert b"<f" not in sheet and b"hyperlink" not in sheet
    assert read_table(io.BytesIO(content))["=name"].equals(frame["=name"])


@pytest.mark.parametrize(
    ("name", "message"), [("old.xlsx", "Use CSV or Parquet"), ("old.doc", "End the file")]
)
def test_a_refused_write_leaves_the_old_file(name, message, tmp_path):
    (tmp_path / name).write_text("old")
    with pytest.raises(InputError, match=message):
        write_table(pl.select(row=pl.int_range(1_100_000)), tmp_path / name)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_an_export_read_again_names_the_same_parties_and_categories():
    cells = ["@ali", "+92-300-1234567", "=A1", "-x", "'tis"]
    table = pl.DataFrame({"account": cells, "type": cells})
    schema = Schema((Column("account", Role.ACCOUNT, Kind.TEXT), Column("type", Role.TYPE, Kind.CATEGORY)))
    back = read_table(io.BytesIO(table_bytes(table, "csv")), name="results.csv")
    assert conform(back, schema).strict().rows() == table.rows()


def test_parquet_gets_numbers_and_dates_unless_something_would_be_lost():
    kept = {
        "sku": ["12E3", "1E5"],
        "account": ["007", "12"],
        "postcode": ["05400", "54000"],
        "fee": ["1,50", "waived"],
        "original amount": ["USD 40,50", "EUR 7,25"],
        "posted": ["2024-03-25T14:05:00+05:00", "2024-03-26T09:00:00+04:00"],
        "online": ["yes", "no"],
    }
    table = pl.DataFrame({"Amount": ["1.250,50", "N/A"], "date": ["25/03/2024", "01/04/2024"]} | kept)
    columns = [("amount", Role.AMOUNT, Kind.NUMBER), ("date", Role.TIME, Kind.DATETIME)]
    columns += [("account", Role.ACCOUNT, Kind.TEXT), ("fee", Role.INPUT, Kind.NUMBER)]
    schema = Schema(tuple(Column(*column) for column in [*columns, ("online", Role.INPUT, Kind.NUMBER)]))
    back = pl.read_parquet(table_bytes(table, "parquet", schema=schema)).to_dict(as_series=False)
    assert back == {"Amount": [1250.5, None], "date": [date(2024, 3, 25), date(2024, 4, 1)]} | kept
    assert table_bytes(table, "csv", schema=schema) == table_bytes(table, "csv")


@pytest.mark.parametrize(("letter", "length"), [("x", 32_768), ("😀", 16_384)])
def test_a_cell_too_long_for_excel_says_so_and_spares_its_row(letter, length, caplog):
    table = pl.DataFrame({"memo": [letter * (length - 1), letter * length], "amount": [5, 7]})
    back = read_table(io.BytesIO(table_bytes(table, "xlsx")))
    assert back["amount"].to_list() == [5, 7] and back["memo"][0] == table["memo"][0]
    assert f"cut for Excel from {length:,} characters" in back["memo"][1]
    assert len(back["memo"][1].encode("utf-16-le")) <= 2 * 32_767
    assert "column 'memo'" in caplog.text and "row 3" in caplog.text


@pytest.mark.parametrize(
    "out", ["in/a.csv", "new/../in/a.csv", "link.csv", "hard.csv", "linked/a.csv", "~/in/a.csv"]
)
@pytest.mark.parametrize("source", ["in/a.csv", "in", "linked"])
def test_no_other_name_for_an_input_is_taken_as_the_output(source, out, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    write_table(TABLE, "in/a.csv")
    (tmp_path / "link.csv").symlink_to("in/a.csv")
    (tmp_path / "hard.csv").hardlink_to("in/a.csv")
    (tmp_path / "linked").symlink_to("in")
    with pytest.raises(InputError, match="would overwrite an input"):
        protect_inputs(out, None, source)
    write_table(TABLE, "earlier.csv")
    protect_inputs("earlier.csv", source)
