"""The SHAP waterfall: from the model's average output, fact by fact, to this transaction's.

It is HTML and not a chart, so that its labels wrap on a narrow screen and its last bar opens at once.
"""

from dataclasses import dataclass
from itertools import accumulate

from trustguard.data.display import clipped
from trustguard.scoring.results import Contribution, Explanation
from trustguard.ui.components.link_tables import markup
from trustguard.ui.components.theme import FRAUD, LEGITIMATE

MAX_TEXT_LENGTH = 120


def waterfall(explanation: Explanation, *, bars: int = 10) -> str:
    """The largest effects, then one bar that opens into all the rest. The bars add up to the output."""
    parts = [part for part in explanation.contributions if part.shap]
    edges = list(accumulate((part.shap for part in parts), initial=explanation.base))
    axis = _Axis(min(edges), max(edges) - min(edges) or 1.0)
    rows = [
        f'<div class="tg-step" title="{markup(part.sentence)}">{axis.bar(_fact(part), start, end)}</div>'
        for part, start, end in zip(parts, edges, edges[1:], strict=False)
    ]
    if len(rows) > bars:
        named = bars - 1
        rest = axis.bar(f"{len(rows) - named} other facts", edges[named], edges[-1])
        rows[named:] = [f'<details><summary class="tg-step">{rest}</summary>', *rows[named:], "</details>"]
    return (
        f'<figure class="tg-waterfall">{axis.mark("The model’s average", explanation.base)}{"".join(rows)}'
        f"{axis.mark('<b>This transaction</b>', explanation.output)}"
        f"<figcaption>← safer · SHAP, in {markup(explanation.scale)} · riskier →</figcaption></figure>"
    )


@dataclass(frozen=True)
class _Axis:
    low: float
    span: float

    def bar(self, label: str, start: float, end: float) -> str:
        colour = FRAUD if end > start else LEGITIMATE
        look = f"left: {self._place(min(start, end))}; width: {abs(end - start) / self.span:.2%}"
        return self._cells(label, f"{look}; background: {colour}", self._figure(end - start, sign="+"))

    def mark(self, label: str, value: float) -> str:
        cells = self._cells(label, f"left: {self._place(value)}", self._figure(value))
        return f'<div class="tg-total">{cells}</div>'

    def _place(self, value: float) -> str:
        return f"{(value - self.low) / self.span:.2%}"

    def _figure(self, value: float, sign: str = "") -> str:
        digits = 2 if self.span > 0.5 else 3
        return f"{value:{sign}z.{digits}f}".replace("-", "−")

    @staticmethod
    def _cells(label: str, look: str, figure: str) -> str:
        return (
            f'<span class="tg-fact">{label}</span><span class="tg-track"><i style="{look}"></i></span>'
            f'<span class="tg-effect">{figure}</span>'
        )


def _fact(part: Contribution) -> str:
    name, value = (markup(clipped(text, MAX_TEXT_LENGTH)) for text in (part.label, part.shown))
    return f"{name} <b><bdi>{value}</bdi></b>"
