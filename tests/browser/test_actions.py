"""Quick and double clicks, reloads and Back. One server serves all, and each test has its own records."""

import io
import json
import re
from datetime import date, timedelta

import polars as pl
import pypdfium2
import pytest
from playwright.sync_api import expect

from trustguard.data.simulation.mobile_money import simulate
from trustguard.desk.cases import Outcome
from trustguard.desk.queue import Search, View
from trustguard.services.admin import team
from trustguard.services.admin.tokens import list_tokens
from trustguard.services.context import OWNER, Actor, Clearance, Context
from trustguard.services.desk import cases
from trustguard.services.desk.queue import find_cases
from trustguard.services.desk.rules import list_rules
from trustguard.services.jobs.runs import list_jobs
from trustguard.services.modelling.datasets import delete_dataset
from trustguard.services.modelling.registry import list_models, promote_model
from trustguard.services.scoring.batches import batch_job
from trustguard.workspace import datasets, roles, tokens
from trustguard.workspace.folder import open_workspace

pytestmark = pytest.mark.slow

GAPS_MS = (120, 280, 450)


@pytest.fixture(scope="module")
def server(serve, tmp_path_factory):
    with serve(tmp_path_factory.mktemp("actions") / "home") as running:
        yield running


@pytest.fixture
def demo(app, monkeypatch):
    monkeypatch.setenv("TRUSTGUARD_HOME", str(app.server.home))
    return Context(OWNER, open_workspace(app.server.home / "demo", demo=True))


def mine(context):
    return find_cases(context, Search(view=View.MINE)).total


def rule_named(context, name):
    return next(rule for rule in list_rules(context) if rule.name == name)


def test_a_rule_is_saved_as_it_was_typed_and_switched_off_as_it_was_saved(app, demo):
    app.open("rules").click("New rule").type("Name", "Typed fast").type("Limit", 777)
    app.quick_click("Save and switch on", again_after_ms=280).sees("amount > PKR 777")
    assert (rule_named(demo, "Typed fast").version, rule_named(demo, "Typed fast").on) == (1, True)

    app.main.get_by_text("Ends on a date").click()
    app.settle().type("Limit", 888).quick_click("Save").sees("2 versions")
    rule = rule_named(demo, "Typed fast")
    assert (rule.conditions[0].value, rule.until) == (888, date.today() + timedelta(30))
    app.main.get_by_text("Ends on a date").click()
    app.quick_click("Save").sees("3 versions")
    assert rule_named(demo, "Typed fast").until is None

    app.type("Limit", 999).go("Queue").go("Rules").reload().sees("not saved yet")
    assert app.value("Limit") == "999.00"
    app.quick_click("Switch off").sees("4 versions")
    rule = rule_named(demo, "Typed fast")
    assert (rule.on, rule.conditions[0].value, app.value("Limit")) == (False, 888, "888.00")


def test_a_rule_keeps_two_cards_that_end_alike(app, demo):
    cards = ("4111111111111111", "5500000000081111")
    app.open("rules").click("New rule").type("Name", "Cards").choose("Field", "Counterparty")
    app.type("Add values", ", ".join(cards)).quick_click("Save, switched off").sees("1 version")
    app.reload().type("Name", "Two cards").quick_click("Save, switched off").sees("2 versions")
    assert rule_named(demo, "Two cards").conditions[0].value == cards
    assert not any(card in app.page.content() for card in cards)


def test_a_report_has_what_was_just_typed_and_keeps_its_subject(app):
    app.open("score").click("Ordinary").type("Amount (PKR)", 4321).quick_click("Read the risk report")
    app.sees("PKR 4,321").type("Note", "She rang the branch at noon")
    pdf = pypdfium2.PdfDocument(app.download("PDF"))
    text = " ".join(page.get_textpage().get_text_range() for page in pdf)
    assert "She rang the branch at noon" in text and "4,321" in text

    app.type("Note", "She rang twice").reload().sees("PKR 4,321")
    assert app.value("Note") == "She rang twice"
    app.go("Score").click("Likely fraud").go("Report")
    assert app.value("Note") == "" and "PKR 4,321" not in app.main.inner_text()
    app.back().back().back().sees("PKR 4,321")
    assert json.loads(app.download("JSON"))["note"] == "She rang twice"


def test_a_report_has_an_amount_that_was_typed_a_moment_before_its_link_was_clicked(app):
    app.open("score")
    for amount in range(401, 406):
        app.main.get_by_label("Amount (PKR)").select_text()
        app.page.keyboard.type(str(amount))
        app.quick_click("Read the risk report").sees(f"PKR {amount}").back()


def test_a_double_click_takes_one_case_and_stores_one_note(app, demo):
    app.open("queue")
    before = mine(demo)
    for taken, gap in enumerate(GAPS_MS, start=1):
        app.quick_click("Take next", again_after_ms=gap).sees("owner took the case")
        number = int(app.subject("case"))
        app.type("Note", f"Rang after {gap}").quick_click("Add note", again_after_ms=gap)
        app.sees("wrote a note")
        notes = [event.text for event in cases.open_file(demo, number).history if "Rang" in event.text]
        assert (mine(demo), notes) == (before + taken, [f"Rang after {gap}"])
        assert (app.value("Note"), app.errors()) == ("", [])


def test_a_case_and_its_unfinished_note_outlast_reload_back_and_other_pages(app):
    first = app.open("queue").take_next()
    app.type("Note", "Half a sen").reload().sees(f"Case {first}")
    app.type("Note", app.value("Note") + "tence").go("Rules").go("Case").sees(f"Case {first}")
    second = app.take_next()
    assert second != first and app.value("Note") == ""

    app.type("Note", "About the second").back().sees(f"Case {first}")
    assert app.value("Note") == "Half a sentence"
    app.page.go_forward()
    assert app.settle().sees(f"Case {second}").value("Note") == "About the second"


def test_a_double_click_decides_a_transaction_once(app, demo):
    app.open("queue")
    case = next(case for case in find_cases(demo, Search(), size=999).cases[::-1] if case.alerts > 1)
    app.open(f"case?case={case.number}").quick_click("Legitimate", again_after_ms=120).sees("marked alert")
    decided = [event for event in cases.open_file(demo, case.number).history if "marked" in event.action]
    assert (len(decided), app.errors()) == (1, [])


def test_a_link_names_its_workspace(app, visitor):
    app.open("queue").take_next()
    address = app.page.url.partition(f"{app.server.url}/")[2]
    number = app.subject("case")
    colleague = visitor(app.server).open().use_own_workspace()
    colleague.open(address).sees(f"Case {number}").sees("Simulated data")
    colleague.open(address.replace("workspace=demo", "workspace=own")).sees(f"There is no case {number}")


def test_a_dispute_date_out_of_range_is_refused(app, demo):
    number = int(app.open("queue").take_next())

    def record(day):
        app.page.get_by_test_id("stPopoverBody").get_by_role("spinbutton").first.click()
        app.page.keyboard.type(f"{day:%Y%m%d}")
        app.quick_click("Start the clock")

    app.click("Dispute").page.get_by_role("spinbutton").first.press("Delete")
    app.page.get_by_role("spinbutton").nth(1).press("Backspace")
    app.quick_click("Start the clock").page.wait_for_timeout(700)
    record(date.today() + timedelta(400))
    assert "in the future" in app.errors()[0]
    assert cases.open_file(demo, number).case.notice_on is None
    record(date.today() - timedelta(3))
    assert cases.open_file(demo, number).case.notice_on == date.today() - timedelta(3)
    app.click("Finding").click("Record")
    assert "finding is missing" in app.errors()[0]
    app.page.get_by_text("An error", exact=True).click()
    app.settle().click("Record").sees("An error was found on").sees("section 37")


def test_a_refused_bulk_step_works_when_it_is_repeated(app, demo):
    table = app.open("queue").main.get_by_test_id("stDataFrame").bounding_box()
    for row in (1, 2):
        app.page.mouse.click(table["x"] + 16, table["y"] + 64 * row)
        app.sees(f"{row} ticked")
    ticked = find_cases(demo, Search()).cases[:2]
    app.click("Close").page.get_by_test_id("stRadio").get_by_text("Fraud", exact=True).click()
    app.settle().type("Reason", "One ring")
    cases.assign(Context(Actor("Sana", Clearance.ANALYST), demo.workspace), ticked[:1], "Sana")

    app.quick_click("Close 2 cases").sees("changed while you had it open: Sana assigned it")
    app.page.wait_for_timeout(700)
    app.quick_click("Close 2 cases")
    assert [case.outcome for case in cases.current(demo, ticked)] == [Outcome.FRAUD] * 2
    assert app.errors() == [] and "ticked" not in app.main.inner_text()


def test_batches_keep_their_settings_and_go_one_at_a_time(app, demo, tmp_path):
    app.open("batch").main.get_by_text("File its alerts").click()
    app.go("Queue").go("Batch").reload()
    expect(app.main.get_by_role("checkbox")).not_to_be_checked()

    # Two results of one name and length, alike at their start, middle and end.
    rows = simulate(20_000, seed=5).drop("isFraud")
    for mark in "AB":
        marked = rows.with_columns(mark=pl.when(pl.int_range(pl.len()) == 5_000).then(pl.lit(mark)))
        marked.write_csv(tmp_path / "day.csv")
        before = app.subject("batch")
        app.upload(tmp_path / "day.csv")
        app.page.wait_for_url(
            lambda address, before=before: "batch=" in address and str(before) not in address
        )
        assert pl.read_csv(io.BytesIO(app.sees("in 20,000").download("CSV")))["mark"][5_000] == mark
    assert "filed in the queue" not in app.main.inner_text()

    app.fill("Open any line by its number", 77).click("Read the risk report").reload().back().sees("Line 77")
    app.quick_click("Delete", again_after_ms=120)
    expect(app.page.get_by_test_id("stPopoverBody")).to_contain_text("day.csv")
    app.quick_click("Delete for good", again_after_ms=450)
    assert len(list_jobs(demo, batch_job)) == 1 and app.errors() == []


def test_members_are_granted_changed_and_removed_one_at_a_time(app, demo):
    def held():
        return {grant.email: grant.role for grant in roles.listed(OWNER.own_workspace())}

    app.open("admin").choose("Role", "Admin").type("E-mail address", "a@bank.example").quick_click("Grant")
    for name in "bcd":
        app.type("E-mail address", f"{name}@bank.example").quick_click("Grant")
    assert list(held().values()) == ["admin", "analyst", "analyst", "analyst"]

    copied = re.search(r"a@\S+", app.main.inner_text())[0]
    assert copied == "a@bank.example" and not app.main.locator("a[href^=mailto]").count()
    app.type("E-mail address", "a@\u2060bank.example").quick_click("Grant").sees("has the admin role already")

    app.quick_click(app.main.get_by_role("button", name="Remove").first)
    expect(app.page.get_by_test_id("stPopoverBody")).to_contain_text("a@bank.example")
    app.quick_click("Remove them", again_after_ms=280)
    assert list(held()) == ["b@bank.example", "c@bank.example", "d@bank.example"]

    team.remove_role(demo, "d@bank.example")
    app.click("Scientist").sees("was not carried out")
    assert held() == {"b@bank.example": "analyst", "c@bank.example": "analyst"}


def test_what_is_typed_while_a_step_is_under_way_is_kept_for_the_next(app, demo):
    def type_ahead(box, button, first, keys):
        """The workspace's lock holds the step up, as a colleague's long change would."""
        app.type(box, first)
        with busy.writing():
            app.control(button).click()
            app.page.get_by_label(box, exact=True).click()
            app.page.keyboard.press(keys)
            app.page.keyboard.type("next")
        app.sees(first).page.keyboard.type(" one")
        assert app.value(box) == "next one"

    busy = OWNER.own_workspace()
    app.open("admin")
    type_ahead("Who will use it", "Make a token", "Night switch", "ControlOrMeta+a")
    app.quick_click("Make a token")
    assert "next one" in [token.name for token in list_tokens(demo)] and app.value("Who will use it") == ""

    busy = demo.workspace
    app.open("case")
    type_ahead("Note", "Add note", "Rang the branch", "End")
    app.quick_click("Add note").sees("next one")
    assert app.value("Note") == ""


def test_a_double_click_does_not_lose_a_token(app):
    app.open("admin")
    for gap in GAPS_MS:
        app.type("Who will use it", f"Switch {gap}").quick_click("Make a token", again_after_ms=gap)
        secret = app.sees(f"Switch {gap}").main.get_by_test_id("stCode").last.inner_text().strip()
        assert tokens.name_of(open_workspace(app.server.home), secret) == f"Switch {gap}"
        assert app.errors() == []


def test_a_double_click_changes_the_live_model_once(app, demo):
    def live():
        return next(entry.model.number for entry in list_models(demo) if entry.live)

    price = "Price of reviewing one alert (PKR)"
    app.open("models").tab("Threshold").sees("Alert from").click("By cost")
    for version, (cost, gap) in enumerate(((50, 120), (90_000, 450)), start=2):
        app.type(price, cost).quick_click("Use this threshold", again_after_ms=gap)
        assert (live(), len(list_models(demo)), app.errors()) == (version, version, [])
    assert app.go("Home").go("Models").reload().value(price) == "90000.00"

    app.type(price, -5).quick_click("Use this threshold")
    assert live() == 3 and app.errors() == []
    app.tab("Registry").quick_click("Roll back to v2", again_after_ms=450).sees("Roll back to v1")
    assert live() == 2

    app.choose("Model", "v1").tab("Threshold").type(price, 700)
    promote_model(demo, list_models(demo)[-1].model.id)
    app.quick_click("Use this threshold").sees("was not carried out")
    assert (live(), len(list_models(demo))) == (1, 3)


def test_train_keeps_its_dataset_and_its_test_set(app, tmp_path):
    for seed, name in enumerate(("may", "june")):
        simulate(2_000, seed=seed).write_csv(tmp_path / f"{name}.csv")
        app.open("data").upload(tmp_path / f"{name}.csv").sees("2,000")
    app.go("Train").choose("Dataset", "may").main.get_by_text("Settings").click()
    app.settle().choose("Test on", "june").choose("Recipe", "trustguard-ai").go("Home").go("Train").reload()
    app.main.get_by_text("Settings").click()
    chosen = [app.settle().value(label) for label in ("Dataset", "Test on")]
    assert chosen == ["may", "june"]

    own = Context(OWNER, open_workspace(app.server.home))
    for dataset in datasets.listed(own.workspace):
        delete_dataset(own, dataset.id)
        app.quick_click("Start training").sees(
            "Nothing was done" if dataset.name == "june" else "not carried out"
        )
        app.page.wait_for_timeout(700)
    assert list_jobs(own) == []


def test_no_page_contacts_another_host(app):
    asked = []
    app.page.context.on("request", lambda request: asked.append(request.url))
    links = app.open().page.get_by_test_id("stSidebarNavLink")
    for position in range(links.count()):
        links.nth(position).click()
        app.settle()
    # The browser fetches an icon by itself, where Playwright does not see it.
    asked += app.page.eval_on_selector_all("link[href], img[src]", "tags => tags.map(t => t.href ?? t.src)")
    assert len(asked) > 20
    assert [url for url in asked if not url.startswith((app.server.url, "data:", "blob:"))] == []
