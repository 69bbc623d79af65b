"""A report as a file: Markdown, JSON or PDF."""

from pathlib import Path

from pydantic_core import to_json

from trustguard.data.masking import masked_values
from trustguard.errors import InputError
from trustguard.files import replacing
from trustguard.reports.markdown import to_markdown
from trustguard.reports.results import Report

MEDIA_TYPES = {".pdf": "application/pdf", ".md": "text/markdown", ".json": "application/json"}


def format_of(path: Path) -> str:
    if path.suffix.lower() not in MEDIA_TYPES:
        raise InputError(f"A report cannot be written to '{path.name}'. End the name in .md, .pdf or .json.")
    return path.suffix.lower()


def report_bytes(report: Report, suffix: str) -> bytes:
    report = masked_values(report)  # A stored report may be older than the masking of CNICs.
    if suffix == ".pdf":
        from trustguard.reports.pdf import to_pdf

        return to_pdf(report)
    return (
        to_json(report, indent=2, inf_nan_mode="null") if suffix == ".json" else to_markdown(report).encode()
    )


def save_report(report: Report, path: str | Path) -> None:
    """The format follows from the name: .md, .pdf or .json."""
    content = report_bytes(report, format_of(Path(path)))
    with replacing(Path(path)) as scratch:
        scratch.write_bytes(content)
