import json
from datetime import date

import pytest

from trustguard.desk.list_files import read_entries
from trustguard.desk.lists import ListName
from trustguard.errors import InputError

A, B = "PK36SCBL0000001123456702", "PK36SCBL0000001123456703"


def read(text, encoding="utf-8", **options):
    entries = read_entries(text.encode(encoding), "mules.csv", ListName.BLOCK, **options)
    return [(entry.entity.kind, entry.entity.value, entry.reason, entry.until) for entry in entries]


@pytest.mark.parametrize("values", [(A, B), ("3001234567", "3001234568"), ("4111111111111111",), (A,)])
@pytest.mark.parametrize("header", ["", "Account No\r\n", "Mules\r\n", "# Made 2024-09-02\r\n# By HBL\r\n"])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_column_of_values_loses_none_with_or_without_a_header(values, header, encoding):
    found = read(header + "\r\n".join(values) + "\r\n", encoding, kind="account")
    assert found == [("account", value, "From mules.csv", None) for value in values]


def test_a_table_gives_each_row_its_kind_reason_and_last_day():
    text = f"Type;Value;Comments;Expiry date\nIBAN;{A};Mule;31/12/2099\nMobile;+92 300 1234567;;never\n"
    assert read(text, reason="Shared") == [
        ("account", A, "Mule", date(2099, 12, 31)),
        ("phone number", "3001234567", "Shared", None),
    ]


def test_headers_say_which_column_to_list():
    text = f"Sr,Customer Name,Beneficiary IBAN,Device ID\n1,Hina,{A},D-1\n"
    assert [read(text, kind=kind)[0][1] for kind in ("account", "device")] == [A, "D-1"]
    assert read(f"Sr,Customer Name,IBAN\n1,Hina,{A}\n")[0][:2] == ("account", A)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"IBAN,Device ID\n{A},D-1\n", "Choose the kind"),
        (f"{A},mule\n{B},mule\n", "no header"),
        ("Account,Reason\n4.11111E+15,mule\n", "Line 2.*rounded"),
        ("Card,Reason\n•••• 1111,mule\n", "masked"),
        (f"IBAN,Until\n{A},soon\n", "no date"),
        (f"List,IBAN\nallow,{A}\n", "its own file"),
        (f"Kind,Value\ncolour,{A}\n", "no known kind"),
    ],
)
def test_a_file_that_could_list_the_wrong_thing_is_refused(text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


def test_the_commands_add_show_and_remove(command, tmp_path):
    def run(*arguments):
        code, said = command("lists", *arguments, "--json")
        assert code == 0, said
        return json.loads(said.splitlines()[0])

    (file := tmp_path / "mules.csv").write_text(f"IBAN,Until\n{A},\n{B},2020-01-01\n")
    assert [run("import", "block", file)["added"] for _ in range(2)] == [1, 0]
    assert run("import", "block", file)["expired"] == 1
    assert run("add", "block", "4111 1111 1111 1111", "--kind", "card", "--reason", "Stolen")["added"] == 1
    assert [entry["value"] for entry in run("show", "block")] == ["•••• 1111", A]
    assert run("remove", "block", A.lower(), "--reason", "Cleared")["removed"] == 1
    assert command("lists", "add", "block", A, "--kind", "colour", "--reason", "x")[0] == 2
