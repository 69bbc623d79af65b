"""A document as Markdown or PDF, and a risk report as JSON too."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from pydantic_core import to_json, to_jsonable_python

from trustguard.data.masking import masked_values
from trustguard.errors import InputError
from trustguard.files import replacing
from trustguard.reports.outline import (
    Block,
    Chart,
    CitedDuty,
    Document,
    Heading,
    Paragraph,
    Table,
    report_document,
)
from trustguard.reports.results import SUMMARY_LABEL, Report, Score

_MARKUP = re.compile(
    r"[\\`*\[\]<>|~$]|(?<![^\W_])_|_(?![^\W_])|&(?=#?\w+;)|:(?=//)|(?<=www)\.|@|^#|#$|^[+=-](?!\d)"
)
_LIST_NUMBER = re.compile(r"^(\d+)([.)])(?= |$)")

MEDIA_TYPES = {".pdf": "application/pdf", ".md": "text/markdown", ".json": "application/json"}


def document_bytes(document: Document, suffix: str) -> bytes:
    """The suffix is .pdf or .md."""
    if suffix == ".pdf":
        from trustguard.reports.pdf import to_pdf

        return to_pdf(document)
    marking = [f"**{_inert(document.marking)}**"] if document.marking else []
    parts = [f"# {_inert(document.title)}", *marking, *map(_block, document.blocks)]
    return ("\n\n".join(parts) + "\n").encode()


def _block(block: Block) -> str:
    match block:
        case Heading(text, minor):
            return f"{'###' if minor else '##'} {_inert(text)}"
        case Chart(title, labels, series, _, spec):
            columns = [["" if v is None else format(v, spec) for v in values] for values in series.values()]
            return _table((title, *series), zip(labels, *columns, strict=True))
        case Paragraph(text, lead):
            return f"**{_inert(lead)}** {_inert(text)}" if lead else _inert(text)
        case Table(rows, _, header) if header:
            return _table(header, rows)
        case Table(rows):
            return "\n".join(f"- **{_inert(label)}:** {_inert(value)}" for label, value in rows)
        case CitedDuty(text, cited):
            quotation = "\n>\n".join(f"> {_inert(line)}" for line in cited.quotation.splitlines())
            source = quotation if cited.official else f"*{SUMMARY_LABEL}:* {_inert(cited.summary)}"
            return f"### {cited.number}. {_inert(cited.name)}\n\n{_inert(text)}\n\n{source}"
    return _waterfall(block)


def _waterfall(score: Score) -> str:
    rows = [
        ("The model's average", "", f"{score.base:.2f}"),
        *((effect.label, effect.shown, f"{effect.shap:+.2f}") for effect in score.effects),
        ("This transaction", "", f"{score.output:.2f}"),
    ]
    return _table(("Input", "Value", f"SHAP, in {score.scale}"), rows)


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [
        list(map(_inert, header)),
        ["---"] * len(header),
        *([_inert(cell) for cell in row] for row in rows),
    ]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _inert(text: str) -> str:
    r"""
    >>> print(_inert("# <b>[x](http://y)\n*z* cc_num"))
    \# \<b\>\[x\](http\://y) \*z\* cc_num
    """
    return _LIST_NUMBER.sub(r"\1\\\2", _MARKUP.sub(r"\\\g<0>", " ".join(text.split())))


def format_of(path: Path) -> str:
    if path.suffix.lower() not in MEDIA_TYPES:
        raise InputError(f"A report cannot be written to '{path.name}'. End the name in .md, .pdf or .json.")
    return path.suffix.lower()


def report_bytes(report: Report, suffix: str) -> bytes:
    report = masked_values(report)  # A stored report may be older than the masking of CNICs.
    if suffix != ".json":
        return document_bytes(report_document(report), suffix)
    fields = to_jsonable_python(report, inf_nan_mode="null")
    if report.score:
        fields["score"] = report.score.score_kind.named(fields["score"])
    return to_json(fields, indent=2, inf_nan_mode="null")


def save_report(report: Report, path: str | Path) -> None:
    """The format follows from the name: .md, .pdf or .json."""
    content = report_bytes(report, format_of(Path(path)))
    with replacing(Path(path)) as scratch:
        scratch.write_bytes(content)
