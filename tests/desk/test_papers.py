"""Attachments, the case file and the STR."""

import hashlib
import io
from dataclasses import replace
from datetime import date, timedelta

import polars as pl
import pytest
from typer.testing import CliRunner

from trustguard.cli import commands
from trustguard.desk.cases import Outcome
from trustguard.desk.complaints import Complaint
from trustguard.desk.policy import Policy
from trustguard.desk.queue import View
from trustguard.desk.rules import Condition, Rule
from trustguard.desk.strs import Stage
from trustguard.errors import InputError
from trustguard.services.admin.backups import back_up, restore
from trustguard.services.context import Context, NotAllowed, owner_context
from trustguard.services.desk import attachments, cases, disputes, queue, strs
from trustguard.services.desk.case_file import export_case
from trustguard.services.desk.rules import save_rule
from trustguard.workspace import audit

CARD, CNIC = "4111111111111111", "35202-1234567-1"


def payments(desk, count, first=0):
    """One customer's, each of which a rule raises."""
    if not first:
        save_rule(desk.context, desk.scorer, Rule("Any", (Condition("amount", ">", 0.0),), on=True))
    rows = desk.new.slice(first, count).with_columns(
        pl.lit("عائشہ Khan").alias("Customer Name"),
        nameOrig=pl.lit(CARD),
        type=pl.lit("TRANSFER"),
        amount=pl.lit(1000.5),
        CNIC=pl.lit(CNIC),
    )
    desk.score(rows)
    return desk.cases()[0], rows["txn"].to_list()


def attach(context, case, *files):
    return attachments.attach(context, case.number, [(name, io.BytesIO(content)) for name, content in files])


def actions(desk):
    return [entry.action for entry in audit.latest(desk.context.workspace, 100)]


def test_attachments_are_kept_once_checked_and_backed_up(desk, tmp_path, monkeypatch):
    case, _ = payments(desk, 1)
    sana, workspace = desk.person("Sana"), desk.context.workspace
    slip, call = attach(sana, case, ("../../<b>*a*.pdf", b"slip"), ("b.pdf", b"slip"), ("call.mp3", b"call"))
    assert (slip.name, slip.sha256) == ("<b>*a*.pdf", hashlib.sha256(b"slip").hexdigest())
    assert attach(sana, case, ("again.txt", b"call")) == []
    for bad, cause in [
        ([("x.html", b"x")], "cannot be attached"),
        ([("x.txt", b"")], "empty"),
        ([("x.txt", bytes(25 * 2**20 + 1))], "over 25 MB"),
        ([(f"{n}.txt", b"%d" % n) for n in range(98)], "up to 100"),
    ]:
        with pytest.raises(InputError, match=cause):
            attach(sana, case, ("fine.txt", b"fine"), *bad)
    monkeypatch.setenv("TRUSTGUARD_DEMO_DISK_MB", "1")
    visitor = Context(replace(sana.actor, sandbox=workspace.folder), workspace)
    with pytest.raises(InputError, match="sandbox has reached"):
        attach(visitor, case, ("x.txt", bytes(2**20)))
    assert {path.name for path in slip.path(workspace).parent.iterdir()} == {slip.id, call.id}

    with pytest.raises(NotAllowed):
        attachments.remove_attachment(desk.person("Omar"), call, "Not mine")
    attachments.remove_attachment(sana, call, "Wrong customer")
    with pytest.raises(InputError, match="has been removed"):
        attachments.read_attachment(sana, call)
    assert not call.path(workspace).exists() and actions(desk)[0] == "attachment removed"

    back_up(desk.context, tmp_path / "whole.zip")
    slip.path(workspace).write_bytes(b"forged")
    with pytest.raises(InputError, match="has changed since"):
        attachments.read_attachment(sana, slip)
    with pytest.raises(InputError, match="an attachment of case"):
        back_up(desk.context, tmp_path / "damaged.zip")
    monkeypatch.setenv("TRUSTGUARD_HOME", str(tmp_path / "restored"))
    monkeypatch.delenv("TRUSTGUARD_DATABASE_URL", raising=False)
    restore(tmp_path / "whole.zip")
    assert attachments.read_attachment(owner_context(), slip) == b"slip"


def test_the_case_file_has_everything_but_the_str_unless_an_officer_asks(
    desk, text_of, tmp_path, monkeypatch
):
    monkeypatch.setattr(cases, "MAX_LISTED_ALERTS", 5)
    case, ids = payments(desk, 14)
    sana = desk.person("Sana")
    case = disputes.record_dispute(sana, case, date(2026, 3, 2), Complaint(number="C-17", kind="takeover"))
    case = cases.decide(sana, case, desk.alerts(case)[0], Outcome.INCONCLUSIVE)
    cases.add_note(sana, case.number, f"**Rang** her about CNIC {CNIC}")
    (slip,) = attach(sana, case, ("slip.pdf", b"slip"))
    case = strs.recommend_str(sana, case, "Passed straight on")
    strs.review_str(desk.person("Omar"), case, "Agreed", approve=True)

    content = export_case(sana, case.number)
    text = text_of(content)
    wanted = (*ids, "C-17", "**Rang** her", slip.sha256, "Sana Inconclusive", "section 36(2)", "Any (v1)")
    assert [part for part in wanted if part not in text] == []
    assert [
        part for part in (CARD, CNIC, "Passed straight on", "Omar", "recommended an") if part in text
    ] == []
    assert hashlib.sha256(content).hexdigest() in audit.latest(desk.context.workspace)[0].details
    with pytest.raises(NotAllowed):
        export_case(sana, case.number, with_str=True)

    out = tmp_path / "case.pdf"
    CliRunner().invoke(commands, ["cases", "file", str(case.number), "--out", str(out), "--with-str"])
    assert all(part in text_of(out.read_bytes()) for part in ("Passed straight on", "by Omar", "section 34"))


def test_an_str_from_recommendation_to_filing(desk, text_of, tmp_path):
    case, ids = payments(desk, 3)
    sana, omar, zara, today = desk.person("Sana"), desk.person("Omar"), desk.person("Zara"), date.today()
    case = strs.recommend_str(sana, case, "=Passed straight on")
    assert (
        desk.cases(View.APPROVAL) == [case]
        and strs.recommendation(omar, case).grounds == "=Passed straight on"
    )
    with pytest.raises(InputError, match="second person"):
        strs.review_str(sana, case, "Agreed", approve=True)
    with pytest.raises(NotAllowed):
        strs.open_str(zara, case.number)
    queue.set_policy(desk.context, Policy(officers=("Zara",)))
    with pytest.raises(NotAllowed):
        strs.review_str(omar, case, "Agreed", approve=True)

    opened = strs.open_str(zara, case.number)
    assert actions(desk)[0] == "STR draft viewed"
    assert [row[1] for row in opened.draft.transactions] == ids
    assert f"account {CARD}, held by عائشہ Khan (CNIC {CNIC})" in opened.draft.narrative
    assert "paid out 3,001.50 in 3 transactions" in opened.draft.narrative.replace("PKR ", "")
    with pytest.raises(InputError, match="not approved"):
        strs.record_filing(zara, opened.record, today, "FMU-1")

    edited = strs.edit_narrative(zara, case, "First text")
    with pytest.raises(InputError, match="changed while you had it open"):
        strs.review_str(desk.context, case, "Unread", approve=True)
    strs.review_str(zara, edited, "Agreed", approve=True)
    case, _ = payments(desk, 1, first=3)
    approved = strs.open_str(zara, case.number)
    assert (approved.record.stage, approved.outdated, len(approved.draft.transactions)) == (
        Stage.APPROVED,
        True,
        3,
    )
    case = strs.edit_narrative(zara, case, "Second text")
    assert case.awaits_approval and "no longer stands" in cases.open_file(sana, case.number).history[0].text
    case = strs.review_str(zara, case, "Agreed", approve=True)
    with pytest.raises(InputError, match="changed while"):
        strs.record_filing(zara, replace(approved.record, case=case), today, "FMU-1")

    (record,) = strs.str_register(zara)
    for on, number in ((today + timedelta(1), "FMU-1"), (today - timedelta(1), "FMU-1"), (today, " ")):
        with pytest.raises(InputError):
            strs.record_filing(zara, record, on, number)
    strs.record_filing(zara, record, today, "FMU-7")
    strs.record_filing(zara, *strs.str_register(zara), today, "FMU-1")
    with pytest.raises(InputError, match="has been filed"):
        strs.edit_narrative(zara, case, "Third text")
    seen = strs.recommendation(sana, case)
    assert (seen.stage, seen.fmu_reference, seen.narrative) == (Stage.APPROVED, None, "")
    text = text_of(strs.export_str(zara, case.number))
    assert all(part in text for part in (CARD, CNIC, "Second text", "FMU-1", "T10003", "not a goAML file"))
    assert actions(desk)[:3] == ["STR draft downloaded", "STR filing corrected", "STR filing recorded"]
    assert not any(CNIC in entry.details for entry in audit.latest(desk.context.workspace, 100))

    CliRunner().invoke(commands, ["cases", "strs", "--out", str(tmp_path / "register.csv")])
    (row,) = pl.read_csv(tmp_path / "register.csv").to_dicts()
    assert (row["stage"], row["account"], row["filed_on"]) == ("filed", "•••• 1111", str(today))
    assert (row["approved_by"], row["grounds"]) == ("Zara", "'=Passed straight on")


def test_someone_who_works_alone_reviews_their_own_str(desk):
    context, (case, _) = desk.context, payments(desk, 1)
    case = strs.edit_narrative(context, strs.recommend_str(context, case, "Odd"), "My text")
    case = strs.review_str(context, case, "Not yet", approve=False)
    assert strs.str_register(context) == []
    case = strs.review_str(context, strs.recommend_str(context, case, "Odder"), "Now", approve=True)
    opened = strs.open_str(context, case.number)
    assert (opened.record.stage, opened.record.grounds, opened.draft.narrative) == (
        Stage.APPROVED,
        "Odder",
        "My text",
    )
