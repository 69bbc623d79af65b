"""An answer and its parts."""

from dataclasses import dataclass

from trustguard.reports.answers.excerpts import Excerpt
from trustguard.reports.results import SUMMARY_LABEL, Claim
from trustguard.retrieval.catalogue import MissingDocument
from trustguard.retrieval.provisions import Hit

QUOTED = "quotations"


@dataclass(frozen=True, kw_only=True)
class Answer:
    question: str
    read_as: str
    """The question, with what it takes from earlier ones if it is a follow-up."""
    follows: str = ""
    """The question before it, if it is a follow-up."""
    facts: tuple[str, ...] = ()
    """What a case's record says, in TrustGuard's words."""
    excerpts: tuple[Excerpt, ...] = ()
    wording: tuple[Claim, ...] = ()
    """The language model's sentences. Each cites an excerpt, counted from 1."""
    writer: str = QUOTED
    superseded: str = ""
    """A warning that a limit which it quotes appears to have been changed since."""
    missing: tuple[MissingDocument, ...] = ()
    notices: tuple[str, ...] = ()
    hits: tuple[Hit, ...] = ()

    @property
    def text(self) -> str:
        """Empty if there is no answer."""
        quoted = [
            each.whole.text if each.whole.official else f"{SUMMARY_LABEL}: {each.whole.text}"
            for each in self.excerpts
        ]
        law = [" ".join(claim.text for claim in self.wording)] if self.wording else quoted
        return "\n\n".join(filter(None, (*self.facts, *law, self.superseded)))

    def as_json(self) -> dict[str, object]:
        """A citation's `quote` is an unbroken run of the document's words, or empty for a summary."""
        citations = [
            {name: getattr(piece, name) for name in ("document", "provision", "page")}
            | {
                "quote": piece.text if piece.official else "",
                "official": piece.official,
                "scanned": piece.scanned,
            }
            | {"title": piece.short_title, "edition": piece.edition}
            for excerpt in self.excerpts
            for piece in excerpt.pieces
        ]
        return {
            "question": self.question,
            "read_as": self.read_as,
            "answer": self.text,
            "citations": citations,
            "writer": self.writer,
            "missing": [{"title": m.title, "source": m.source, "notice": m.notice} for m in self.missing],
            "notices": list(self.notices),
        }
