"""The one check that every writer's draft passes. What fails is dropped, and the report counts it."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from trustguard.reports.figures import PERIODS, Figure, figures_in
from trustguard.reports.results import AT_ONCE, Citation, Claim, Dropped, ReportText
from trustguard.retrieval.provisions import Provision, number_key

_QUOTATION = re.compile(r'["“„«]([^"“”«»]+)(?:["”»]|$)|(?<!\w)[\'‘](\S+ .+?)[\'’](?!\w)')
_REFERENCE = re.compile(
    r"(?:\b(?:section|regulation|rule|article|clause|para|paragraph|question|circular)s?(?: no\.?)?[ –-]+"
    r"|\b(?:s|sec|reg)\. ?|§ ?)"
    r"(?:[a-z]-)?\d+[a-z]?(?:\.\d+)*(?: ?\(\w{1,4}\))*(?:,? para \d+(?:\(\w+\))*)?",
    re.IGNORECASE,
)
_VERDICT_OF_LAW = re.compile(
    r"\b(?:violat(?:ed|es)|contraven(?:ed|es)|breached|broke the"
    r"|in (?:violation|breach) of|(?:is|are|was) guilty)\b",
    re.IGNORECASE,
)
_SENTENCE_BREAK = re.compile(r"(?<=[.!?])(?<!Rs\.)(?<!\b[Ss]\.)\s+(?=[A-Z])")


def check(
    draft: ReportText, provisions: Sequence[Provision], facts: str
) -> tuple[ReportText, tuple[Dropped, ...]]:
    """Keep what the retrieved `provisions` and the `facts` of the case bear out."""
    dropped: list[Dropped] = []
    known = figures_in(facts)
    # A period in the facts ("in the last 24 hours") must not turn into a deadline.
    known_to_duties = {figure for figure in known if figure.unit not in PERIODS}

    def passes(part: str, faults: Iterable[str]) -> bool:
        fault = next(iter(faults), None)
        if fault:
            dropped.append(Dropped(part, fault))
        return fault is None

    citations = tuple(c for c in draft.citations if passes("citation", _citation_faults(c, provisions)))
    sources = {citation.number: _source(citation, provisions) for citation in citations}

    def kept(part: str, claims: Iterable[Claim]) -> Iterator[Claim]:
        for claim in claims:
            source = sources.get(claim.citation or 0)
            timed = claim.deadline not in ("", AT_ONCE)
            if source is None and (part == "duty" or claim.citation is not None or timed):
                dropped.append(Dropped(part, "it cites no retrieved provision"))
            elif passes(part, _faults(f"{claim.text} {claim.deadline}", source, known_to_duties)):
                yield claim

    summary = [s for s in _SENTENCE_BREAK.split(draft.summary) if passes("summary", _faults(s, None, known))]
    duties, steps = tuple(kept("duty", draft.duties)), tuple(kept("step", draft.steps))
    checked = replace(draft, summary=" ".join(summary), duties=duties, steps=steps, citations=citations)
    return checked, tuple(dropped)


def _source(citation: Citation, provisions: Sequence[Provision]) -> Provision | None:
    place = (citation.document, citation.provision, citation.page, citation.official)
    there = [p for p in provisions if (p.document, p.provision, p.page, p.official) == place]
    return max(there, key=lambda provision: _holds(provision, citation.quote), default=None)


def _citation_faults(citation: Citation, provisions: Sequence[Provision]) -> Iterator[str]:
    source = _source(citation, provisions)
    if source is None:
        yield "it is not a retrieved provision"
    elif citation.quote and not _holds(source, citation.quote):
        yield "its quotation is not the official text"


def _faults(text: str, source: Provision | None, known: set[Figure]) -> Iterator[str]:
    for match in _QUOTATION.finditer(text):
        if source is None or not _holds(source, (match[1] or match[2]).strip(" .,;")):
            yield "its quotation is not the official text"
    for reference in _REFERENCE.findall(text):
        if source is None or not _refers_to(reference, source):
            yield "it names a provision that it does not cite"
    allowed = known | (figures_in(f"{source.title}. {source.text}") if source else set())
    values = {figure.value for figure in allowed}
    for figure in figures_in(_REFERENCE.sub("", text)):
        if figure not in allowed and (figure.unit or figure.value not in values):
            yield "it gives a figure that is neither in the facts nor in the provision cited"
    if _VERDICT_OF_LAW.search(_QUOTATION.sub("", text)):
        yield "it says that the law was broken"


def _holds(provision: Provision, quotation: str) -> bool:
    return provision.official and " ".join(quotation.split()) in " ".join(provision.text.split())


def _refers_to(reference: str, source: Provision) -> bool:
    """Whether it is the cited provision, one that contains it, or one that its text itself names."""
    named = number_key(reference)
    cited = number_key(source.provision)
    in_text = map(number_key, _REFERENCE.findall(source.text))
    return named in (cited[: len(named)], cited[1 : len(named) + 1], *in_text)
