"""One scored transaction as an analyst reads it: the verdict, the reasons, then the waterfall."""

from html import escape

import streamlit as st

from trustguard.data.masking import masked_text
from trustguard.data.score_kinds import ScoreKind
from trustguard.models.tiers import Tier, tier_floors
from trustguard.scoring.results import Explanation
from trustguard.scoring.verdicts import Recommendation, Verdict
from trustguard.ui.components.theme import FRAUD, LEGITIMATE, TIER_COLOURS
from trustguard.ui.scoring.waterfall import waterfall

REASONS = 3
ADVICE = {
    Tier.LOW: "No alert",
    Tier.MEDIUM: "No alert, but unusual",
    Tier.HIGH: "Alert: review it",
    Tier.CRITICAL: "Alert: review it first",
}
ACTION_COLOURS = {
    Recommendation.REVIEW: "yellow",
    Recommendation.HOLD: "orange",
    Recommendation.DECLINE: "red",
}
_HOLD = "Alert: hold it"


def show_verdict(explanation: Explanation, *, before: float | None = None) -> None:
    """`before` is the score before the last edit."""
    score, kind = explanation.score, explanation.score_kind
    badge, advice, looks_like = _heading(explanation)
    st.html(
        f"""<section class="tg-verdict" style="--tier: {TIER_COLOURS[looks_like]}" aria-live="polite">
          <div class="tg-score">
            <div><span class="tg-tier">{badge}</span> {advice}</div>
            <span class="tg-chance">{escape(kind.shown(score))}</span> {_change(score, before, kind)}
            {_scale(explanation)}
          </div>
          <div class="tg-reasons">{_reasons(explanation)}</div>
          {_problems(explanation)}
        </section>"""
    )


def show_waterfall(explanation: Explanation, *, bars: int = 10) -> None:
    st.html(waterfall(explanation, bars=bars))


def _heading(explanation: Explanation) -> tuple[str, str, Tier]:
    """The model's tier leads, unless a rule or list has a say. The last item gives the colour."""
    tier, action, verdict = explanation.tier, explanation.action, explanation.verdict or Verdict()
    if verdict.raised_by:
        colour = Tier.HIGH if action is Recommendation.REVIEW else Tier.CRITICAL
        return action.capitalize(), f"The model alone: {tier.lower()} risk", colour
    if action is Recommendation.ALLOW:
        return f"{tier} risk", "Alert suppressed" if verdict.suppressed_by else ADVICE[tier], tier
    if not explanation.alert:
        return action.capitalize(), f"The model alone: {tier.lower()} risk", Tier.MEDIUM
    return f"{tier} risk", _HOLD if action is Recommendation.HOLD else ADVICE[tier], tier


def _causes(verdict: Verdict) -> str:
    told = [("⚑", FRAUD, cause) for cause in (verdict.raised_by or "").split("; ") if cause]
    if verdict.suppressed_by and verdict.action is Recommendation.ALLOW:
        told.append(("⚑", LEGITIMATE, f"Suppressed by {verdict.suppressed_by}"))
    return "".join(
        f'<li><span style="color: {colour}" title="a rule or list">{flag}</span>'
        f"<b>{escape(masked_text(cause))}</b></li>"
        for flag, colour, cause in told
    )


def _change(score: float, before: float | None, kind: ScoreKind) -> str:
    if before is None:
        return f'<span class="tg-faint">{kind.caption}</span>'
    if kind.shown(before) == kind.shown(score):
        return '<span class="tg-faint">about the same as before</span>'
    arrow, word, colour = ("▲", "up", FRAUD) if score > before else ("▼", "down", LEGITIMATE)
    return f'<b style="color: {colour}">{arrow} {word} from {escape(kind.shown(before))}</b>'


def _scale(explanation: Explanation) -> str:
    kind = explanation.score_kind
    steps = "".join(
        f'<i title="{tier}: from {kind.exact(floor)}" style="background: {TIER_COLOURS[tier]};'
        f' opacity: {1 if tier is explanation.tier else 0.2}"></i>'
        for tier, floor in tier_floors(explanation.threshold).items()
    )
    notes = [f"Alerts from {kind.shown(explanation.threshold)}"]
    if explanation.history_rows is not None:
        count = explanation.history_rows
        notes.append(
            f"{count:,} earlier transaction{'s' if count > 1 else ''}" if count else "no transaction history"
        )
    return f'<div class="tg-scale">{steps}</div><div class="tg-faint">{escape(" · ".join(notes))}</div>'


def _reasons(explanation: Explanation) -> str:
    worrying = [("▲", FRAUD, "raises the risk", fact) for fact in explanation.reasons]
    calming = [("▼", LEGITIMATE, "lowers the risk", fact) for fact in explanation.reassurances]
    is_calm = explanation.tier is Tier.LOW and explanation.action is Recommendation.ALLOW
    leading, other = (calming, worrying) if is_calm else (worrying, calming)
    items = "".join(
        f'<li><span style="color: {colour}" title="{effect}">{arrow}</span>'
        f"{escape(fact[:1].upper() + fact[1:])}</li>"
        for arrow, colour, effect, fact in [*leading[:REASONS], *other[:1]]
    )
    return f"<ul>{_causes(explanation.verdict or Verdict())}{items}</ul>"


def _problems(explanation: Explanation) -> str:
    if not explanation.problems:
        return ""
    told = escape("; ".join(explanation.problems))
    return f'<div class="tg-problems" role="status"><b>Check the values:</b> {told}.</div>'
