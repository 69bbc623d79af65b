"""The deterministic writer: the rulebook's words, with each duty resolved to its provision."""

from collections.abc import Sequence

from trustguard.data.schema import Role
from trustguard.reports.facts import score_words
from trustguard.reports.payment import ScoredTransaction
from trustguard.reports.results import AT_ONCE, Citation, Claim, Finding, ReportText, Source
from trustguard.reports.rulebook import Duty, circumstances, implied
from trustguard.retrieval.provisions import Provision
from trustguard.retrieval.search.passages import MAX_CHARACTERS
from trustguard.scoring.results import Explanation

IF_CONFIRMED = "Only if the note is confirmed:"
_CONFIRM = "Confirm or clear what the note suggests. Do not act against a customer on a note alone."
_NO_DUTY = "No duty beyond routine monitoring was identified."


def write(
    explanation: Explanation | None,
    findings: Sequence[Finding],
    duties: Sequence[tuple[Duty, Provision]],
    passages: Sequence[tuple[str, Provision]],
    unchecked: str = "",
    *,
    suggested: Sequence[Finding] = (),
    conditional: Sequence[tuple[Duty, Provision]] = (),
) -> ReportText:
    """`unchecked` is a sentence on a duty that may apply, but could not be checked.

    The `conditional` duties would follow from a suggestion. They are cited without their steps.
    """
    provisions = [provision for _, provision in (*duties, *conditional, *passages)]
    statements = [duty.says for duty, _ in duties]
    statements += [f"{IF_CONFIRMED} {duty.says}" for duty, _ in conditional]
    statements += [
        f"{topic}: a search found this passage. Read it to see what it adds." for topic, _ in passages
    ]
    steps = _steps(explanation, findings, [duty for duty, _ in duties])
    outlook = _outlook(steps) if duties else "" if passages or unchecked or suggested else _NO_DUTY
    if names := "; ".join(_lowered(finding.label) for finding in suggested):
        outlook = (
            f"{outlook} The note may also tell of: {names}."
            if findings
            else f"The note may tell of: {names}."
        )
        outlook = f"{outlook.strip()} Nothing follows from that until an analyst confirms it."
    if conditional:
        urgent = sum(step.deadline in ("Without delay", AT_ONCE) for step in steps)
        steps = (*steps[:urgent], Claim(_CONFIRM, None, AT_ONCE), *steps[urgent:])
    return ReportText(
        summary=" ".join(filter(None, (_verdict(explanation), _findings(findings), outlook, unchecked))),
        duties=tuple(Claim(text, number) for number, text in enumerate(statements, 1)),
        steps=steps,
        citations=tuple(
            Citation.of(number, provision, _opening(provision.text))
            for number, provision in enumerate(provisions, 1)
        ),
    )


def _steps(
    explanation: Explanation | None, findings: Sequence[Finding], duties: Sequence[Duty]
) -> tuple[Claim, ...]:
    keys = implied(findings)
    advised = [finding for finding in findings if keys.isdisjoint(circumstances()[finding.key].advice_unless)]
    urgent = [Claim(text, None, AT_ONCE) for f in advised for text in circumstances()[f.key].first_steps]
    required = [Claim(duty.step, number, duty.deadline) for number, duty in enumerate(duties, 1)]
    # The customer is not to be approached where the rules say that asking would tip them off.
    advice = [] if "checks-would-tip-off" in keys else [Claim(_advice(f, explanation)) for f in advised]
    # Only a sanctions freeze comes before stopping the customer's loss.
    steps = sorted((*urgent, *required, *advice), key=lambda step: step.deadline != "Without delay")
    return tuple(step for step in steps if step.text)


def _advice(finding: Finding, explanation: Explanation | None) -> str:
    entry = circumstances()[finding.key]
    if explanation and finding.source is Source.DATA and not ScoredTransaction(explanation).settled:
        return entry.advice_if_stopped or entry.advice
    return entry.advice


def _opening(text: str) -> str:
    """A long provision is quoted up to the end of a paragraph, or else of a word."""
    if len(text) <= MAX_CHARACTERS:
        return text
    head = text[:MAX_CHARACTERS]
    return head[: head.rfind("\n" if "\n" in head[MAX_CHARACTERS // 2 :] else " ")]


def _verdict(explanation: Explanation | None) -> str:
    if explanation is None:
        return "This report rests on the analyst's account alone: no transaction was scored."
    payment = ScoredTransaction(explanation)
    amount = payment.number(Role.AMOUNT)
    subject = f"This {payment.called('transaction')}"
    if amount is not None:
        subject += f" of {payment.money(amount)}"
    if (verdict := explanation.verdict) and verdict.raised_by:
        return (
            f"{subject} is one to {verdict.action}, because a rule or list raised it. "
            f"The model alone finds it {explanation.tier.lower()} risk, and {score_words(explanation)}."
        )
    if verdict and verdict.suppressed_by:
        return (
            f"{subject} is {explanation.tier.lower()} risk, as the model {score_words(explanation)}. "
            "A rule or list suppressed its alert."
        )
    outcome = "raises an alert" if explanation.alert else "raises no alert"
    return (
        f"{subject} is {explanation.tier.lower()} risk and {outcome}: the model {score_words(explanation)}."
    )


def _findings(findings: Sequence[Finding]) -> str:
    entries = [circumstances()[finding.key] for finding in findings]
    patterns = [_lowered(entry.label) for entry in entries if entry.pattern]
    others = [_lowered(e.label) for e in entries if not (e.pattern or e.background or e.key == "unusual")]
    parts = (
        ("The facts are consistent with", patterns),
        ("Also to be weighed" if patterns else "To be weighed", others),
    )
    return " ".join(f"{opening}: {'; '.join(names)}." for opening, names in parts if names)


def _outlook(steps: Sequence[Claim]) -> str:
    first = next((step for step in steps if step.citation or step.deadline), None)
    return f"First step: {_lowered(first.text)}" if first else ""


def _lowered(text: str) -> str:
    return text[0].lower() + text[1:]
