import csv
import io
import zipfile
from datetime import datetime

import polars as pl
import pytest

from trustguard.data.conform import conform
from trustguard.data.reading import read_table
from trustguard.data.schema import Column, Kind, Role, Schema
from trustguard.data.values import as_text
from trustguard.data.writing import table_bytes, write_table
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
