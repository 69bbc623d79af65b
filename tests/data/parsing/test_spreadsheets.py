"""Files that LibreOffice has really saved, and our workbooks as it opens them."""

import io
import os
import shutil
import subprocess

import pytest

from trustguard.data.conform import conform
from trustguard.data.parsing.origin import origin_of
from trustguard.data.reading import read_table
from trustguard.data.roles import infer_schema
from trustguard.data.writing import write_table
from trustguard.errors import InputError

pytestmark = pytest.mark.skipif(
    not shutil.which("soffice") and not os.environ.get("CI"), reason="needs LibreOffice's soffice command"
)

HEADER = "Txn ID,Txn Date,Account,Merchant,Amount,Is Fraud"
SHOPS = ["Café Zoë", "Total Parco", '"Imtiaz, Gulberg"', '"two\nlines"']
ROWS = [f"T{n},2026-03-{13 + n} 09:30:00,A{n % 3},{SHOPS[n % 4]},{1000 * n + 0.25},{n % 2}" for n in range(8)]
REPORT = [
    *("Card payments", "", HEADER, *ROWS[:4], "Subtotal,,,,=SUBTOTAL(9;E4:E7),", HEADER, *ROWS[4:]),
    ",,,,=SUBTOTAL(9;E4:E13),",
]
SEMICOLONS = f"""Txn ID;Txn Date;Account;Amount;Fee;Value Date;Branch;Memo;Is Fraud
T1;25/03/2026 14:05;00123;1.250,50;1,50;26/03/2026;0042;=1+1;0
T2;01/04/2026 09:00;00456;lots;2,75;02/04/2026;0107;{"x" * 40_000};1
T3;soon;4958589671582726883;-7,25;N/A;03/04/2026;0042;<r>&</r>;0
"""


@pytest.fixture(scope="module")
def convert(tmp_path_factory):
    profile = tmp_path_factory.mktemp("libreoffice").as_uri()

    def run(files, to, *options):
        folder = tmp_path_factory.mktemp("saved")
        command = ["soffice", f"-env:UserInstallation={profile}", "--headless", *options]
        subprocess.run([*command, "--convert-to", to, "--outdir", folder, *files], check=True, timeout=200)
        return sorted(folder.iterdir())

    return run


@pytest.fixture(scope="module")
def workbook(convert, tmp_path_factory):
    source = tmp_path_factory.mktemp("typed") / "report.csv"
    source.write_text("\n".join(REPORT), encoding="utf-8")
    [saved] = convert([source], "xlsx", "--infilter=CSV:44,34,76,1,,1033,false,true,false,false,false,0,true")
    return saved


@pytest.mark.parametrize("to", [None, "xls", "csv:Text - txt - csv (StarCalc):59,34,1"])
def test_a_report_that_libreoffice_saved_reads_as_the_clean_file(convert, workbook, to):
    clean = read_table(io.BytesIO("\n".join([HEADER, *ROWS]).encode()))
    schema, table = infer_schema(clean), read_table(convert([workbook], to)[0] if to else workbook)
    assert conform(table, schema).strict().equals(conform(clean, schema).strict())
    in_text = to and to.startswith("csv")  # There a cell of two lines moves the rows below it.
    assert ("line 9 (a total)" if in_text else "row 8 (a total)") in origin_of(table).skipped
    assert origin_of(table).numbers(7) == (14 if in_text else 13)


def test_an_opendocument_file_is_refused_with_the_remedy(convert, workbook):
    with pytest.raises(InputError, match="Save it as Excel"):
        read_table(convert([workbook], "ods")[0])


def test_libreoffice_finds_numbers_dates_and_text_in_our_workbook(convert, tmp_path, caplog):
    table = read_table(io.BytesIO(SEMICOLONS.encode()))
    schema = infer_schema(table[[0, 0, 0, 0, 1, 2, 0, 0, 0, 0]].drop("Fee", "Value Date"))
    write_table(table, tmp_path / "scored.xlsx", schema=schema)
    # Saved with every cell of text in quotes, so that the types show.
    [saved] = convert([tmp_path / "scored.xlsx"], "csv:Text - txt - csv (StarCalc):44,34,76,1,,1033,true")
    first, second, third = saved.read_text(encoding="utf-8").splitlines()[1:]
    assert first == '"T1",2026-03-25 14:05:00,"00123",1250.5,1.5,2026-03-26,"0042","=1+1",0'
    assert second.startswith('"T2",2026-04-01 09:00:00,"00456","lots",2.75,2026-04-02,"0107","xxx')
    assert second.endswith('from 40,000 characters; CSV and Parquet keep them all]",1')
    assert third == '"T3","soon","4958589671582726883",-7.25,"N/A",2026-04-03,"0042","<r>&</r>",0'
    assert "Cut 1 cell of column 'Memo'" in caplog.text
