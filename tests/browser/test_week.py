"""A whole week at the simulated bank, through the commands, the pages, the API and a webhook."""

import json
import re
import subprocess
import sys
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from urllib.request import Request, urlopen

import polars as pl
import pytest
from playwright.sync_api import expect
from standardwebhooks import Webhook

from benchmarks.api import serving
from tests.unattended.receivers import eventually, receiving
from trustguard.data.simulation.bank.export import LAST_DAY, SimulatedBank, simulate_bank

pytestmark = pytest.mark.slow

ID, TIME, PAYER, PAYEE = "Transaction ID", "Transaction Date Time", "Account IBAN", "Beneficiary IBAN"
LABEL, REPORTED = "Is Fraud", "Fraud Reported Date"
MONDAY = LAST_DAY - timedelta(6)


def command(*words):
    done = subprocess.run([sys.executable, "-m", "trustguard", *words], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout) if "--json" in words else done.stdout.strip()


@dataclass
class CoreSystem:
    """It writes the bank's exports into the current folder, each with only what was known that night."""

    bank: SimulatedBank

    def export_the_past(self):
        known = pl.col(REPORTED) < MONDAY
        past = self.bank.transactions.filter(pl.col(TIME) < MONDAY)
        past = past.with_columns(
            known.fill_null(False).cast(pl.Int8).alias(LABEL), pl.when(known).then(REPORTED)
        )
        past.write_csv("past.csv")
        self.bank.customers.write_csv("customers.csv")
        self.bank.events.filter(pl.col("Event Time") < MONDAY).write_csv("events.csv")
        Path("exports").mkdir()

    def export(self, days):
        for day in (MONDAY + timedelta(number) for number in days):
            rows = self.bank.transactions.filter(pl.col(TIME).dt.date() == day)
            rows.drop(LABEL, REPORTED).write_csv(f"exports/payments-{day}.csv")
            self.bank.events.filter(pl.col("Event Time").dt.date() == day).write_csv(
                f"exports/events-{day}.csv"
            )

    def confirm_frauds(self, *, made_by, reported_by):
        frauds = self.bank.transactions.filter(
            pl.col(TIME).dt.date() <= made_by, pl.col(REPORTED) <= reported_by
        )
        frauds.select(ID, REPORTED).write_csv("confirmed.csv")


def call(address, token, body=None):
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
    with urlopen(
        Request(address, body and json.dumps(body, default=str).encode(), headers), timeout=60
    ) as answer:
        return json.load(answer)


def test_a_week_from_the_nightly_file_to_a_blocked_ring_and_a_new_live_model(
    fresh_app, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    bank = simulate_bank(30_000, seed=12, days=35)
    core, app = CoreSystem(bank), fresh_app
    core.export_the_past()
    command("train", "past.csv", "--join", "customers.csv", "--join", "events.csv", "--out", "bank.tgm")
    command("models", "import", "bank.tgm", "--product", "Bank")
    command("models", "promote", "v1")
    command("tables", "refresh", "customers.csv", "events.csv")
    command("history", "fill", "past.csv")
    token = command("tokens", "create", "Switch")

    with receiving() as hook, serving() as (_, score):
        app.open("admin?workspace=own").type("Channel name", "Switch").type("Channel address", hook.url)
        secret = re.search(r"whsec_\S+", app.click("Switch on").sees("whsec_").main.inner_text())[0]

        # Monday to Wednesday: the nightly runs, in which a SIM swap empties an account.
        for day in range(3):
            core.export([day])
            command("ingest", "exports", "--json")
        truth = bank.transactions.hstack(bank.truth)
        swaps = truth.filter(
            pl.col("scenario") == "sim swap", pl.col("ring").is_not_null(), pl.col("Dr/Cr") == "Dr"
        )

        swap = swaps.filter(pl.col(TIME).is_between(MONDAY, MONDAY + timedelta(3))).row(0, named=True)

        # Thursday morning: the victim rings. The analyst looks her up, opens her case, and blocks its ring.
        app.open("queue?workspace=own").type("Search anyone", swap[PAYER].lower()).page.keyboard.press(
            "Enter"
        )
        app.sees("Devices and links").tab("Cases").main.get_by_role("link", name="Case").first.click()
        app.sees("raised by the model").sees(swap[PAYER]).sees("Linked to a ring")
        app.click("See the network").sees("A suspected ring").sees("Linked cases").click("Block the ring")
        offered = app.page.get_by_test_id("stPopoverBody").inner_text()
        ring = set(bank.rings.filter(pl.col("ring") == swap["ring"])["account"])
        named = set(re.findall(r"(PK\w+) \(our account\)", offered))
        assert swap[PAYEE] in named and swap[PAYER] not in named and len(named & ring) >= 0.8 * len(named)
        app.quick_click(app.page.get_by_role("button", name=re.compile(r"^Block \d+$")), again_after_ms=150)

        # Another customer pays the mule, and is declined. Their other payment is not.
        usual = truth.filter(
            pl.col(TIME) >= MONDAY + timedelta(3),
            ~pl.col("fraud"),
            pl.col("Transaction Type") == "Bill Payment",
        )
        payment = usual.select(bank.transactions.columns).drop(ID, LABEL, REPORTED).row(0, named=True)
        to_the_mule = payment | {PAYEE: swap[PAYEE].lower(), "Transaction Type": "Raast"}
        assert call(score, token, {"id": "LIVE-1", "transaction": to_the_mule})["action"] == "decline"
        assert (
            call(score, token, {"id": "LIVE-2", "transaction": payment | {"Amount (PKR)": 700}})["action"]
            == "allow"
        )
        eventually(lambda: any(b'"LIVE-1"' in body for _, _, body in hook.calls))
        _, headers, body = next(each for each in hook.calls if b'"LIVE-1"' in each[2])
        (declined,) = Webhook(secret).verify(body, headers)["data"]["alerts"]
        assert declined["action"] == "decline" and swap[PAYEE].encode() not in body.upper()

        # The mule is one click away in the graph, and on the block list there.
        label = f"{swap[PAYEE][:4]}…{swap[PAYEE][-8:]}"
        members = app.main.locator(".scatterlayer .trace").filter(has_text=label)
        position = members.locator(".textpoint").all_text_contents().index(label)
        node = members.locator(".points path").nth(position)
        node.hover(force=True)
        expect(app.main.locator(".hovertext")).to_contain_text(swap[PAYEE])
        app.quick_click(node)
        app.sees("Devices and links").sees(swap[PAYEE]).sees("Blocked")

        # That night a challenger is trained, and runs in shadow for the rest of the week.
        wednesday = MONDAY + timedelta(2)
        core.confirm_frauds(made_by=wednesday, reported_by=wednesday)
        assert command("labels", "confirmed.csv", "--json")["added"]
        assert command("retrain", "--shadow", "--json")["in_shadow"]
        core.export(range(3, 7))
        command("ingest", "exports", "--json")
        core.confirm_frauds(made_by=LAST_DAY, reported_by=LAST_DAY + timedelta(30))
        command("labels", "confirmed.csv", "--json")

        app.open("models?workspace=own").tab("Shadow").sees("is in shadow").sees("On the same")
        before = call(score.replace("score", "model"), token)
        app.click("Promote the challenger").click("Make it live")
        live = next(model for model in command("models", "list", "--json") if model["live"])
        assert live["number"] == 2 and call(score.replace("score", "model"), token) != before
        assert (
            call(score, token, {"id": "LIVE-3", "transaction": to_the_mule | {"Amount (PKR)": 900}})["model"]
            == live["version"]
        )
    assert "The log is whole" in command("audit", "verify")
