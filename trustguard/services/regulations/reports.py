"""Writing a risk report, with the workspace's library and the deployment's settings."""

from collections.abc import Sequence

from trustguard.errors import InputError
from trustguard.progress import Progress, silent
from trustguard.reports.building import build_report
from trustguard.reports.findings import ReportRequest
from trustguard.reports.limits import CashThreshold
from trustguard.reports.llm import LlmWriter
from trustguard.reports.results import Report
from trustguard.scoring.results import Explanation
from trustguard.services.context import OWNER, Clearance, Context, NotAllowed
from trustguard.services.regulations.library import library
from trustguard.workspace.folder import own_or_blank_workspace
from trustguard.workspace.settings import Settings, load_settings


def report(
    explanation: Explanation | None = None,
    *,
    note: str = "",
    facts: Sequence[str] = (),
    cleared: Sequence[str] = (),
    wallet_level: int | None = None,
    llm: bool | None = None,
) -> Report:
    """A report on an explained transaction, on a situation told in words, or on both.

    `facts` are what the data cannot show, such as "disputed" or "pep"; name a suggestion there to confirm
    it. What is `cleared` is not taken from the note. `llm` overrules TRUSTGUARD_LLM_WRITER.
    """
    case = ReportRequest(
        explanation=explanation,
        note=note,
        facts=tuple(facts),
        cleared=tuple(cleared),
        wallet_level=wallet_level,
    )
    return write_report(Context(OWNER, own_or_blank_workspace()), case, llm=llm)


def write_report(
    context: Context, case: ReportRequest, *, llm: bool | None = None, progress: Progress = silent
) -> Report:
    context.require(Clearance.ANALYST)
    settings = load_settings()
    writer = llm_writer(context, llm, "a report")
    return build_report(
        case,
        library(context),
        cash_threshold=cash_threshold(settings),
        llm=writer,
        llm_reads_notes=settings.llm_notes,
        progress=progress,
    )


def may_use_llm(context: Context) -> bool:
    """Only the machine's owner can send a case out where the deployment has not switched the writer on."""
    settings = load_settings()
    return settings.demo_llm if context.actor.sandbox else context.actor.owns_machine or settings.llm_writer


def wants_llm(context: Context, wanted: bool | None) -> bool:
    context.require(Clearance.ANALYST)
    return (load_settings().llm_writer and may_use_llm(context)) if wanted is None else wanted


def llm_writer(context: Context, wanted: bool | None, purpose: str) -> LlmWriter | None:
    """`wanted` overrules TRUSTGUARD_LLM_WRITER. Each use is written to the audit log."""
    context.require(Clearance.ANALYST)
    settings = load_settings()
    if not wants_llm(context, wanted):
        return None
    if not may_use_llm(context):
        setting = "TRUSTGUARD_DEMO_LLM" if context.actor.sandbox else "TRUSTGUARD_LLM_WRITER"
        raise NotAllowed(f"The LLM writer is switched off here. Ask the host to set {setting}.")
    with context.changing(Clearance.ANALYST, f"LLM writer asked for {purpose}", settings.llm_model):
        return LlmWriter(
            model=settings.llm_model, base_url=settings.llm_base_url, timeout=settings.llm_timeout
        )


def cash_threshold(settings: Settings) -> CashThreshold | None:
    if settings.ctr_threshold is None:
        return None
    if settings.ctr_threshold_date is None:
        raise InputError(
            "TRUSTGUARD_CTR_THRESHOLD needs its date. Set TRUSTGUARD_CTR_THRESHOLD_DATE (YYYY-MM-DD)."
        )
    return CashThreshold(settings.ctr_threshold, settings.ctr_threshold_date)
