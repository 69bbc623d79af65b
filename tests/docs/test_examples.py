"""Every code block in the manual is taken from its page and run."""

import json
import os
import re
import shutil
import socket
import sqlite3
import time
import tomllib
from contextlib import closing
from dataclasses import replace
from datetime import datetime
from inspect import signature
from pathlib import Path

import polars as pl
import pypdfium2
import pytest
from reportlab.pdfgen.canvas import Canvas
from standardwebhooks import WebhookVerificationError

import trustguard
from tests.browser.test_modes import TEAM
from tests.browser.test_proxy import NGINX_BLOCK
from tests.docs.first_hour import EXPORT_BLOCK
from tests.docs.manual import BLOCKS, text_of
from tests.docs.terminal import run_block, run_line, shell
from tests.side_tables.conftest import QUICK, make_export
from tests.unattended.receivers import mail_server, receiving
from trustguard import load_bundle, read_table
from trustguard.cli.api import serve
from trustguard.data.roles import infer_schema
from trustguard.data.schema import Role
from trustguard.data.simulation.bank.export import simulate_bank
from trustguard.data.simulation.mobile_money import simulated_schema
from trustguard.services.admin.tokens import create_token, list_tokens
from trustguard.services.context import owner_context
from trustguard.services.history import fill_history
from trustguard.services.modelling.datasets import import_path
from trustguard.services.modelling.registry import import_model
from trustguard.ui.auth.modes import is_team
from trustguard.workspace.settings import load_settings

TESTED = {NGINX_BLOCK, EXPORT_BLOCK}  # These are run where there is a browser.
PATIENCE_SECONDS = 120


def blocks_at(*place):
    TESTED.add(place)
    return [block for block in BLOCKS if block.place == place]


def example(page, heading, language="sh"):
    """Gives a test each block of that language under that heading."""
    return pytest.mark.parametrize("block", blocks_at(page, heading, language), ids=lambda block: block.page)


def test_every_block_has_a_test_and_every_test_a_block():
    assert {block.place for block in BLOCKS} == TESTED


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def rows():
    return trustguard.simulate(3000, seed=2)


@pytest.fixture
def port():
    with socket.create_server(("127.0.0.1", 0)) as spare:
        return spare.getsockname()[1]


@pytest.fixture
def printed(capsys):
    """Runs a Python block, and gives the lines that it printed."""

    def run(block):
        exec(compile(block.text, block.page, "exec"), {})
        return capsys.readouterr().out.splitlines()

    return run


def probabilities(table):
    return table["fraud_probability"].to_list()


def pdf_text(path):
    with pypdfium2.PdfDocument(path) as pdf:
        return " ".join(page.get_textpage().get_text_bounded() for page in pdf)


def save_as_folder(rows, folder):
    Path(folder).mkdir(parents=True)
    for number, part in enumerate(rows.iter_slices(2000)):
        part.write_parquet(f"{folder}/{number}.parquet")


def as_a_bank_exports(rows):
    return rows.select(
        (datetime(2026, 3, 1) + pl.duration(hours="step")).dt.to_string("%d/%m/%Y %H:%M").alias("Txn Date"),
        Account="nameOrig",
        Type="type",
        Amount="amount",
        Balance="newbalanceOrig",
        Fraud=pl.col("isFraud").replace_strict({0: "no", 1: "yes"}),
    )


@example("README.md", "TrustGuard")
def test_the_first_screen(block, rows):
    if block.text.startswith("make"):
        run, test = run_block(block)
        assert "trustguard app" in run.said
        assert "bin/pytest" in test.said
        return
    rows.head(2800).write_csv("payments.csv")
    rows.tail(200).drop("isFraud").write_csv("today.csv")
    trained, scored = run_block(block, {".venv/bin/": ""})
    together = trustguard.score(load_bundle(trained.out), rows).tail(200)
    assert read_table(scored.out)["history_rows"].to_list() == together["history_rows"].to_list()
    assert probabilities(read_table(scored.out)) == pytest.approx(probabilities(together))


@example("rings.md", "List every ring")
def test_listing_rings(block):
    bank, context = simulate_bank(8000, seed=1), owner_context()
    fill_history(context, "Bank", "past", bank.transactions, infer_schema(bank.transactions))
    (ran,) = run_block(block)
    rings = json.loads(ran.said)
    assert {member["name"] for ring in rings for member in ring["members"]} & set(bank.rings["account"])
    assert all(f"`{field}`" in text_of("rings.md") for field in rings[0])


@example("cli.md", "Commands")
def test_from_simulated_traffic_to_a_report(block):
    simulated, trained, scored, explained, reported = run_block(block)
    assert "One rule" in trained.said
    scores = read_table(scored.out)
    assert scores["nameOrig"].equals(read_table(simulated.out)["nameOrig"])
    row, tier = re.match(r"Row ([\d,]+): (\w+) risk", explained.said).groups()
    assert tier == scores["risk_tier"][int(row.replace(",", "")) - 1]
    assert tier in pdf_text(reported.out)


@example("cli.md", "Python", "python")
def test_the_library(block, printed):
    card, verdict = printed(block)
    assert "newbalanceOrig" in card
    assert verdict.startswith(("High", "Critical"))
    assert "section 7(1)" in Path("report.md").read_text()


@example("data.md", "Bringing your own data")
def test_training_on_an_export(block, rows):
    as_a_bank_exports(rows).write_csv("export.csv")
    trustguard.write_table(as_a_bank_exports(rows).rename({"Fraud": "Outcome"}), "export.xlsx")
    inferred, named = (load_bundle(ran.out) for ran in run_block(block))
    assert (inferred.schema[Role.LABEL], named.schema[Role.LABEL]) == ("Fraud", "Outcome")
    assert inferred.card.test == named.card.test


@example("columns.md", "Columns")
def test_overruling_what_is_inferred(block, rows):
    export = as_a_bank_exports(rows).with_columns(
        pl.col("Fraud").replace({"yes": "Confirmed", "no": "Cleared"})
    )
    export.rename({"Fraud": "Outcome"}).write_csv("export.csv")
    export.tail(5).drop("Fraud").with_columns(pl.lit("06/04/2026 09:15").alias("Txn Date")).write_csv(
        "today.csv"
    )
    trained, scored = run_block(block)
    schema = load_bundle(trained.out).schema
    assert (schema.label_values.fraud, schema[Role.BALANCE_AFTER]) == (("Confirmed",), "Balance")
    assert read_table(scored.out)["fraud_probability"].count() == 5


@example("columns.md", "Roles", "python")
def test_correcting_roles(block, rows, printed):
    as_a_bank_exports(rows).write_csv("export.csv")
    printed(block)
    schema = load_bundle("model.tgm").schema
    assert schema[Role.BALANCE_AFTER] == "Balance"
    assert (schema.currency, schema.time_zone) == ("PKR", "Asia/Karachi")


@example("data.md", "A bank")
def test_simulating_a_bank(block):
    (simulated,) = run_block(block)
    customers = set(read_table("bank-customers.csv")["Customer ID"])
    for table in (simulated.out, "bank-events.csv"):
        assert set(read_table(table)["Customer ID"]) <= customers


@example("no-labels.md", "From the command line")
def test_starting_without_labels(block, rows):
    rows = rows.with_row_index("transaction id")
    rows.drop("isFraud").write_csv("export.csv")
    rows.filter(isFraud=1).select("transaction id").head(10).write_csv("confirmed.csv")
    unlabelled, ranked, listed = run_block(block)
    assert "about 5 alerts a day" in unlabelled.said
    assert "anomaly_score" in read_table(ranked.out).columns
    assert "Frauds named by the list: 10." in listed.said


@pytest.mark.slow
@example("side-tables.md", "Train and score with them")
def test_joining_side_tables(block):
    _, trained, scored = run_block(block)
    assert "Time since the last SIM change" in load_bundle(trained.out).card.features
    assert read_table(scored.out).columns[:-6] == read_table("bank.csv").columns


@example("side-tables.md", "Keep them up to date")
def test_refreshing_side_tables(block):
    export = make_export(rows=1_200)
    trustguard.train(export.payments, join=export.tables, history=False, **QUICK).save("bank.tgm")
    for name, table in (export.tables | {"today": export.payments.tail(50)}).items():
        table.write_csv(f"{name}.csv")
    _, refreshed, _, ingested = run_block(block)
    assert f"{export.events.height:,} added" in refreshed.said and "50 added" in ingested.said


@example("data.md", "A bank", "python")
def test_the_truth_about_a_simulated_bank(block, printed):
    shown = "\n".join(printed(block))
    assert "scenario" in shown and "collector" in shown


@example("data.md", "Mobile money")
def test_simulating(block):
    (simulated,) = run_block(block)
    traffic = read_table(simulated.out)
    assert traffic.shape == (200_000, 11)
    assert traffic["step"].is_sorted()


@example("rules.md", "Lists")
def test_keeping_the_lists(block):
    Path("mules.csv").write_text("IBAN\nPK36SCBL0000001123456703\n")
    *added, shown, removed = run_block(block)
    assert all("1 added" in ran.said for ran in added)
    assert len(shown.said.splitlines()) == 2 and "1 of 1" in removed.said


@pytest.mark.slow
@example("monitoring.md", "From the command line")
def test_watching_and_governing(block, traffic):
    context, real = owner_context(), replace(simulated_schema(), simulated=False)
    for family in ("xgboost", "logistic"):
        bundle = trustguard.train(traffic.head(8000), model=family, schema=real)
        import_model(context, "bank.tgm", bundle.to_bytes(), "bank")
    traffic.tail(4000).head(100).write_csv("new.csv")
    run_line("trustguard models promote v1")
    run_line("trustguard ingest new.csv")
    monitored, *_, promoted, _, _ = run_block(block)
    assert json.loads(monitored.said)[0]["product"] == "bank" and "is live for 'bank'" in promoted.said
    assert all(len(pypdfium2.PdfDocument(name)) for name in ("validation.pdf", "report.pdf"))


@example("desk.md", "Audit")
def test_verifying_the_audit_log(block):
    create_token(owner_context(), "switch")
    verified, exported, against_export = run_block(block)
    assert verified.said == against_export.said == f"The log is whole. Its head is {exported.said}"
    assert exported.said.startswith(f"{read_table(exported.out).height}:")


@example("backup.md", "Backup and restore")
def test_backup_and_restore(block, monkeypatch):
    create_token(owner_context(), "switch")
    _, restored = run_block(block, {"/new/folder": "new/folder"})
    assert "The log is whole" in restored.said
    monkeypatch.setenv("TRUSTGUARD_HOME", "new/folder")
    assert [token.name for token in list_tokens(owner_context())] == ["switch"]


@example("backup.md", "Saving a damaged workspace")
def test_salvaging(block, rows, monkeypatch):
    create_token(owner_context(), "switch")
    rows.write_csv("March.csv")
    import_path(owner_context(), "March.csv").path.unlink()
    for ran in run_block(block, {"/new/folder": "new/folder"}, exit_code=1):
        assert "the dataset 'March', is missing" in ran.said
    monkeypatch.setenv("TRUSTGUARD_HOME", "new/folder")
    assert [token.name for token in list_tokens(owner_context())] == ["switch"]


@example("gan.md", "Synthetic fraud")
def test_generating_frauds(block, rows):
    rows.write_csv("transactions.csv")
    generated, judged, trained = run_block(block)
    frauds = read_table(generated.out)
    assert (frauds.columns, frauds.height, set(frauds["isFraud"])) == (rows.columns, 5000, {1})
    assert re.search("The GAN (helped|did not help)", judged.said)
    before, *_, after = load_bundle(trained.out).card.stages
    assert after.frauds == before.frauds + 1000


@example("training.md", "Formulas")
def test_adding_formulas(block):
    simulate_bank(2000).transactions.write_csv("bank.csv")
    (trained,) = run_block(block)
    assert load_bundle(trained.out).card.features[-2:] == ("New device at night", "Share of the week")


@example("training.md", "From Python", "python")
def test_an_ablation(block, rows, printed):
    rows.write_csv("transactions.csv")
    headline, *changes = printed(block)
    assert headline.startswith(("Keep the recipe", "One change is worth trying"))
    assert all(name in " ".join(changes) for name in ("SMOTE 0.3", "GAN frauds", "No history"))


@example("regulations.md", "Searching")
def test_searching_regulations(block):
    questions = ["May we tell the customer about an STR?", "How long must records be kept?"]
    Path("questions.txt").write_text("\n".join(questions))
    one, several = run_block(block)
    assert "section 7(3)" in one.said
    answers = [json.loads(line) for line in several.said.splitlines()]
    assert [answer["query"] for answer in answers if answer["hits"]] == questions


@example("ask.md", "Asking the library")
def test_asking_the_library(block):
    first, follow_up = run_block(block)
    assert "section 7(3)" in first.said and "seven working days" in first.said
    assert re.search("(100|hundred) million", json.loads(follow_up.said)["answer"])


@example("regulations.md", "In Python", "python")
def test_searching_ones_own_policy(block, printed):
    rule = "The bank pays for every purchase made after a card is reported stolen."
    policy = Canvas("fraud-policy.pdf")
    policy.drawString(72, 720, rule)
    policy.save()
    *hits, provision = printed(block)
    assert any(rule in hit for hit in hits)
    assert "section 7(3)" in provision


@example("reports.md", "Writing one")
def test_reports_from_the_command_line(block, rows, model):
    rows.tail(50).write_csv("day.csv")
    model.save("model.tgm")
    on_row, on_note = run_block(block)
    assert "section 36(2)" in pdf_text(on_row.out)
    assert "Regulation 2, para 24(c)" in on_note.out.read_text()
    assert "politically exposed" not in on_note.out.read_text().lower()


@example("reports.md", "Writing one", "python")
def test_a_report_from_python(block, printed):
    cited = printed(block)
    assert any("section 36(2)" in name for name in cited)
    assert "section 36(2)" in pdf_text("report.pdf")


@example("scale.md", "Large data and Spark")
def test_a_parquet_folder(block, rows):
    past, today = rows.head(2800), rows.tail(200)
    save_as_folder(past, "payments")
    today.write_csv("today.csv")
    trained, whole, with_history = run_block(block)
    expected = probabilities(trustguard.score(load_bundle(trained.out), rows))
    written = probabilities(read_table(whole.out)) + probabilities(read_table(with_history.out))
    assert written == pytest.approx(expected)


@pytest.mark.skipif(not shutil.which("java") and not os.environ.get("CI"), reason="Spark needs Java")
@example("scale.md", "Spark")
def test_spark(block, rows):
    save_as_folder(rows, "mnt/payments")
    extra, trained, scored = run_block(block, {"/mnt/": "mnt/", "spark://master:7077": "local[1]"})
    assert extra.said.startswith("pyspark")
    expected = trustguard.score(load_bundle(trained.out), rows)
    assert probabilities(pl.read_parquet(scored.out)) == probabilities(expected)


API_ANSWERS = blocks_at("api.md", "The scoring API", "json")


@example("api.md", "The scoring API")
def test_the_api_gives_the_answer_on_the_page(block, port):
    assert signature(serve).parameters["port"].default == 8000
    assert re.findall(r"\w+://[^/]+", block.text) == ["http://127.0.0.1:8000"]
    script = block.text.replace(":8000", f":{port}").replace(" serve ", f" serve --port {port} ")
    with shell(f"{{\n{script}}} > answer.json") as bash:
        assert bash.wait(PATIENCE_SECONDS) == 0
    (shown,) = (json.loads(each.text) for each in API_ANSWERS)
    answer = json.loads(Path("answer.json").read_text())
    assert {name: type(value) for name, value in answer.items()} == {n: type(v) for n, v in shown.items()}
    # The rest changes whenever the demo model is rebuilt.
    for name in shown.keys() - {"fraud_probability", "reasons", "model"}:
        assert answer[name] == shown[name], name


@example("installing.md", "As a package")
def test_installing_and_starting_the_dashboard(block, port):
    package, start = block.text.splitlines()
    assert run_line(package).said == start.split()[0]
    assert "--port 8600" in start
    with shell(start.replace("8600", str(port))) as bash, socket.socket() as browser:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while browser.connect_ex(("127.0.0.1", port)):
            assert bash.poll() is None and time.monotonic() < deadline
            time.sleep(0.1)
        browser.settimeout(PATIENCE_SECONDS)
        browser.sendall(b"GET / HTTP/1.0\r\nHost: 127.0.0.1\r\n\r\n")
        assert b"200 OK" in browser.recv(100)


@example("deployment.md", "Team", "toml")
def test_the_secrets_switch_sign_in_on(block, monkeypatch):
    secrets = tomllib.loads(block.text)
    assert list(secrets) == ["TRUSTGUARD_ADMIN", "auth"]
    monkeypatch.setenv("TRUSTGUARD_ADMIN", secrets["TRUSTGUARD_ADMIN"])
    assert is_team(load_settings(), secrets)
    # The browser tests sign in with these.
    assert secrets["auth"].keys() == tomllib.loads(TEAM)["auth"].keys()
    assert secrets["auth"]["redirect_uri"].endswith("/oauth2callback")


@example("deployment.md", "PostgreSQL")
def test_the_address_names_the_database_that_was_created(block):
    created, addressed = run_block(block)
    assert created.said == addressed.said


@example("benchmarks.md", "Benchmarks")
def test_running_benchmarks(block):
    (everything,) = run_block(block)
    assert re.search(r"-m benchmarks *$", everything.said, re.MULTILINE)
    names = re.search(r'NAMES="(.+)"', block.text)[1]
    assert f"-m benchmarks {names}" in run_line(f'make benchmarks NAMES="{names}"').said
    assert all(f"<!-- benchmark: {name} -->" in text_of(block.page) for name in names.split())


(SET_UP,), (EVERY_NIGHT,), (TAKING_BACK,) = (
    blocks_at("nightly.md", heading, "sh") for heading in ("Set up once", "Every night", "Take a file back")
)


def test_a_nightly_run(rows):
    rows = as_a_bank_exports(rows)
    rows.head(2500).write_csv("past.csv")
    rows.tail(500).drop("Fraud").write_csv("today.csv")
    rows.tail(3).select("Txn Date", "Account", "Amount").write_csv("chargebacks.csv")
    *_, filled = run_block(SET_UP)
    assert "2,500 added" in filled.said
    ingested, labelled = (json.loads(ran.said) for ran in run_block(EVERY_NIGHT))
    assert (ingested["product"], ingested["added"], labelled["added"]) == ("Cards", 500, 3)
    fields = re.findall(r"^\| (`\w[^|]+)", text_of("nightly.md"), re.MULTILINE)
    assert set(re.findall(r"\w+", " ".join(fields))) | {"first_unreadable", "first_doubtful"} == {
        *ingested,
        *labelled,
    }
    uploads, _, products, models = run_block(TAKING_BACK)
    assert "2\tCards\ttoday.csv" in uploads.said
    assert products.said == "Cards\tv1 · cards\t2,500 transactions\n"
    assert models.said.endswith("\tlive\n")


@pytest.mark.slow
@example("nightly.md", "The crontab", "crontab")
def test_the_crontab(block, rows, home):
    rows = as_a_bank_exports(rows).with_row_index("id")
    rows.head(2500).write_csv("past.csv")
    run_block(SET_UP)
    Path("exports").mkdir()
    rows[2500:2750].write_csv("exports/monday.csv")
    with closing(sqlite3.connect("core.db")) as core:
        rows.tail(250).to_pandas().to_sql("payments", core, index=False)
    rows.tail(3).select("Txn Date", "Account", "Amount").write_csv("chargebacks.csv")
    own = {"/srv/trustguard": str(home), "/srv/": "", "/opt/trustguard/.venv/bin": "$PATH"}
    settings, jobs = re.sub(r"postgresql://.*", "sqlite:///core.db", block.text).split("\n\n")
    lines = [f"export {line}" for line in settings.splitlines()]
    script = "\n".join([*lines, *(line.split(maxsplit=5)[5] for line in jobs.splitlines())])
    for placeholder, value in own.items():
        script = script.replace(placeholder, value)
    with shell(script) as cron:
        assert cron.wait(5 * PATIENCE_SECONDS) == 0
    folder, query, labelled, retrained = map(json.loads, Path("nightly.log").read_text().splitlines()[:4])
    assert (folder["added"], query["added"], labelled["added"], retrained["in_shadow"]) == (250, 250, 3, 2)
    assert Path("workspace.zip").exists()


(SWITCHING_ON,) = blocks_at("notifications.md", "Switch one on", "sh")


@example("notifications.md", "Verify a webhook", "python")
def test_switching_notifications_on_and_verifying_one(block, capsys, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with receiving() as switch, mail_server() as mailbox:
        Path("address.txt").write_text(f"{mailbox.url}\n")
        webhook, *others = SWITCHING_ON.text.splitlines()
        with shell(re.sub(r"https://\S+", switch.url, webhook)) as bash:
            secret = bash.stdout.read().decode().strip()
        *_, listed = map(run_line, others)
        run_line("trustguard notifications test switch")
    assert "desk\tE-Mail" in listed.said and "This is a test" in mailbox.texts()[0]
    ((_, headers, body),), theirs = switch.calls, {}
    exec(block.text, theirs)
    for _ in range(2):
        theirs["receive"](secret, headers, body)
    assert capsys.readouterr().out.count("This is a test") == 1
    with pytest.raises(WebhookVerificationError):
        theirs["receive"](secret, headers, body + b" ")
