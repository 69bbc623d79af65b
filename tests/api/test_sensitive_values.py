"""Numbers are planted in every kind of input, and looked for in everything that leaves."""

import importlib
import json
import re
import sys
import time
from dataclasses import replace

import polars as pl
import pypdfium2 as pdfium
import pytest

from trustguard.cli import main
from trustguard.desk.cases import Outcome
from trustguard.desk.fields import fields_of
from trustguard.desk.queue import Search, View
from trustguard.desk.rules import Condition, Rule
from trustguard.errors import InputError
from trustguard.reports.formats import MEDIA_TYPES, report_bytes
from trustguard.scoring.scores import score
from trustguard.services.admin.audit import log_table, verify_log
from trustguard.services.desk import cases, queue, rules
from trustguard.services.desk.strs import recommend_str
from trustguard.services.jobs.runs import find_job, start_job
from trustguard.services.regulations.reports import write_report
from trustguard.services.scoring.scorers import list_scorers

CARD, TWIN, CNIC = "4539148803436467", "5500000000066467", "35202-7654321-9"
PLANTED = f"4539 1488 0343 6467, {CNIC}, ۳۵۲۰۲۷۶۵۴۳۲۱۹"
PHONE, IBAN, REFERENCE = "923451239876", "PK36SCBL0000001123456702", "612345987012"
NOTE = f"Stolen: {PLANTED}. Ring {PHONE}. Rs 1,250,000 went to {IBAN}, RRN {REFERENCE}."
FAILING_JOB = """
import warnings

def fail(run, *, text):
    print(text)
    warnings.warn(text)
    raise KeyError(text)
"""


def found_in(output, *numbers):
    """Those whose middle, the part that masking hides, is in the output in any script or grouping."""
    digits = re.sub(r"\d", lambda digit: str(int(digit[0])), re.sub(r"[\s-]", "", str(output)))
    return [number for number in numbers if re.sub(r"\D", "", number)[-10:-4] in digits]


def readable(report, suffix):
    content = report_bytes(report, suffix)
    if suffix == ".pdf":
        return " ".join(page.get_textpage().get_text_range() for page in pdfium.PdfDocument(content))
    return content.decode()


def api_outputs(api):
    body = api.bodies()[0]
    sent = body["transaction"] | {"nameOrig": CARD, "nameDest": CNIC, "type": f"To {CNIC}"}
    yield "answer", api.score(body | {"transaction": sent})
    for cell in ("amount", "step"):
        bad = {"id": "bad", "transaction": sent | {cell: f"{CNIC} or {CARD}"}}
        yield f"refused {cell}", api.client.post("/v1/score", json=bad).text
    for padding in range(15, 60, 3):  # A message quotes only the start of a long cell.
        bad = {"id": "bad", "transaction": sent | {"amount": f"{'x' * padding} {CARD} or so"}}
        assert not found_in(api.client.post("/v1/score", json=bad).text, CARD)
    yield "refused field", api.client.post("/v1/score", json=body | {CARD: 1}).text


def desk_outputs(context):
    [case] = queue.find_cases(context, Search(account=CARD)).cases
    cases.add_note(context, case.number, NOTE)
    [case] = cases.escalate(context, [case], NOTE)
    case = recommend_str(context, case, NOTE)
    [case] = cases.assign(context, [case], f"Clerk {CNIC}")
    [case] = cases.close(context, [case], Outcome.FRAUD, NOTE)
    file = cases.open_file(context, case.number)
    assert [event.text for event in file.history].count(NOTE) == 4
    yield "export", queue.export_cases(context, Search(view=View.ALL), "csv").decode()
    subject = cases.subject_of(case, file.alerts[0], cases.explanation_of(context, file.alerts[0]))
    report = write_report(context, replace(subject, note=NOTE))
    for suffix in MEDIA_TYPES:
        assert len(found_in(readable(report, suffix), PHONE, IBAN, REFERENCE)) == 3
        yield f"report{suffix}", readable(report, suffix)


def job_outputs(context, fail):
    job, deadline = start_job(context, fail, f"Check {CARD}", text=PLANTED), time.monotonic() + 60
    while (job := find_job(context, job.id)).running and time.monotonic() < deadline:
        time.sleep(0.05)
    yield "job's cause", job.cause
    yield "job's log", job.folder.with_suffix(".log").read_text(encoding="utf-8")


def command_outputs(table, model, capsys):
    for options in ([], ["--json"], [CNIC]):
        with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit):
            patch.setattr(sys, "argv", ["trustguard", "explain", str(table), "--model", str(model), *options])
            # Each run must mask the streams itself, so they are put back afterwards.
            patch.setattr(sys, "stdout", sys.stdout)
            patch.setattr(sys, "stderr", sys.stderr)
            main()
        out, err = capsys.readouterr()
        if options == ["--json"]:
            assert json.loads(out)["probability"] > 0
        yield f"explain {options}", out + err


def test_no_card_number_or_cnic_leaves_and_what_was_written_is_kept(
    api, bundle, tmp_path, monkeypatch, capsys
):
    context, scorer = api.context, list_scorers(api.context)[0]
    watched = Condition("account", "is", (CARD, TWIN))
    rule = rules.save_rule(context, scorer, Rule(f"Watch {CARD} {CNIC}", (watched,), on=True))
    with pytest.raises(InputError) as refusal:
        rules.save_rule(context, scorer, Rule(rule.name, rule.conditions))
    (tmp_path / "failing.py").write_text(FAILING_JOB)
    monkeypatch.syspath_prepend(tmp_path)
    table = api.new.head(1).with_columns(nameOrig=pl.lit(CARD), type=pl.lit(CNIC))
    table.write_csv(tmp_path / "day.csv")
    (tmp_path / "model.tgm").write_bytes(bundle.to_bytes())

    outputs = {
        "error": str(refusal.value),
        "rule": rule.words(fields_of(bundle)),
        **dict(api_outputs(api)),
        **dict(desk_outputs(context)),
        **dict(job_outputs(context, importlib.import_module("failing").fail)),
        **dict(command_outputs(tmp_path / "day.csv", tmp_path / "model.tgm", capsys)),
        "audit": log_table(context).select("actor", "subject", "details").rows(),
    }
    assert {name: text for name, text in outputs.items() if found_in(text, CARD, TWIN, CNIC)} == {}
    assert [name for name, text in outputs.items() if "••••" not in str(text)] == []
    assert found_in(outputs["audit"], PHONE, IBAN, REFERENCE) == []
    assert "Rs 1,250,000" in str(outputs["audit"]) and verify_log(context).fault is None

    assert outputs["rule"].endswith("•••• 6467 or •••• 6467 (starts 550000)")
    assert [(kept.name, kept.conditions) for kept in rules.list_rules(context)] == [(rule.name, (watched,))]
    assert score(bundle, table).select("nameOrig", "type").row(0) == (CARD, CNIC)
