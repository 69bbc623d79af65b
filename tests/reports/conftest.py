from dataclasses import replace

import pytest

from trustguard.data.schema import Column, Kind, Role, Schema
from trustguard.models.tiers import Tier
from trustguard.reports.building import build_report
from trustguard.reports.findings import ReportRequest
from trustguard.retrieval.documents import read_document
from trustguard.retrieval.library import Library
from trustguard.scoring.results import Contribution, Explanation

SCHEMA = Schema(
    (
        Column("type", Role.TYPE, Kind.CATEGORY),
        Column("amount", Role.AMOUNT, Kind.NUMBER),
        Column("account", Role.ACCOUNT, Kind.TEXT),
        Column("payee", Role.COUNTERPARTY, Kind.TEXT),
        Column("before", Role.BALANCE_BEFORE, Kind.NUMBER),
        Column("after", Role.BALANCE_AFTER, Kind.NUMBER),
        Column("merchant", Role.INPUT, Kind.CATEGORY),
        Column("name", Role.IGNORED, Kind.TEXT),
    ),
    currency="PKR",
)
ROW = {"type": "TRANSFER", "amount": 3_100.0, "account": "A-771", "payee": "B-902", "before": 900_000.0}


@pytest.fixture(scope="session")
def explained():
    """An explanation of a small transfer, with the given cells and history features."""

    def make(*, alert=True, currency="PKR", history=None, **cells):
        row = ROW | cells
        row.setdefault("after", max(row["before"] - row["amount"], 0))
        features = {"amount": row["amount"], "merchant": row.get("merchant"), **(history or {})}
        parts = [Contribution(n, n, v, str(v), 1.0, f"the {n} is {v}") for n, v in features.items()]
        return Explanation(
            probability=0.93 if alert else 0.002,
            tier=Tier.CRITICAL if alert else Tier.LOW,
            alert=alert,
            threshold=0.4,
            base=-4.0,
            output=len(parts) - 4.0,
            scale="log-odds",
            contributions=tuple(parts),
            reasons=tuple(part.sentence for part in parts[:2]),
            reassurances=(),
            problems=(),
            history_rows=None,
            transaction=row,
            schema=replace(SCHEMA, currency=currency),
            model_version="abc123",
        )

    return make


@pytest.fixture(scope="session")
def digest():
    return Library()


@pytest.fixture(scope="session")
def official(shared):
    pdfs = sorted((shared / "regulations").glob("*.pdf"))
    return Library(read_document(path.read_bytes(), path.name) for path in pdfs)


@pytest.fixture(scope="session")
def report_on(digest):
    def write(explanation=None, *, library=digest, llm=None, cash_threshold=None, **case):
        return build_report(
            ReportRequest(explanation=explanation, **case), library, llm=llm, cash_threshold=cash_threshold
        )

    return write
