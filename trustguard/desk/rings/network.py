"""The few accounts and devices that are worth drawing around one of them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

import polars as pl

from trustguard.desk.rings.finding import Ring
from trustguard.desk.rings.survey import Survey, among
from trustguard.features.entity_names import EntityName

FIRST_HOP, SECOND_HOP, BESIDE_A_RING = 8, 3, 2
MAX_PAYEES, MAX_MEMBERS, MAX_PAYERS, MAX_SHARERS = 6, 24, 5, 6


class Part(StrEnum):
    SUBJECT = "subject"
    MEMBER = "ring member"
    OUTSIDE_MEMBER = "ring's outside account"
    PAYER = "paid into the ring"
    PARTY = "other party"
    TIE = "shared"


@dataclass(frozen=True)
class Payment:
    """One of a case's transactions. It is drawn even if it was declined, or is newer than the survey."""

    other: EntityName
    incoming: bool
    amount: float


@dataclass(frozen=True)
class Node:
    number: int
    name: EntityName
    part: Part
    frauds: int
    """Known frauds that it paid or received."""


@dataclass(frozen=True)
class Link:
    payer: int
    payee: int
    payments: int
    amount: float
    frauds: int
    in_case: bool = False


@dataclass(frozen=True)
class Network:
    nodes: list[Node]
    """The subject comes first, if there is one."""
    links: list[Link]
    uses: list[tuple[int, int]]
    """An account, and a device or the like that it shares."""
    rings: list[Ring]
    hubs: int
    """How many of the subject's counterparties were left out as hubs."""
    left_out: int


def network_around(survey: Survey, subject: EntityName, payments: Sequence[Payment] = ()) -> Network:
    """Its ring if it touches one, and else its counterparties two steps out."""
    unseen: dict[EntityName, int] = {}

    def number(name: EntityName, *, payee: bool = False) -> int:
        return survey.number_of(name, payee=payee) or unseen.setdefault(name, len(unseen) + 1)

    centre = number(subject)
    payees = {
        name: number(name, payee=True) for name in list(dict.fromkeys(p.other for p in payments))[:MAX_PAYEES]
    }
    ordinary = [payee for payee in payees.values() if payee not in survey.hubs]
    rings = survey.rings_around(centre, ordinary)
    parts = {centre: Part.SUBJECT} | _parts_in(survey, rings, besides=centre)
    seen = {*parts, *(payer for ring in rings for payer in ring.payers | ring.members)}

    def add(numbers: Iterable[int], part: Part = Part.PARTY) -> None:
        parts.update({each: part for each in numbers if each not in parts})

    def reach(node: int, most: int) -> list[int]:
        further = [other for other in _counterparties(survey, node) if other not in survey.hubs]
        seen.update(further)
        chosen = [other for other in further if other not in parts][:most]
        add(chosen)
        return chosen

    add(payees.values())
    first = reach(centre, BESIDE_A_RING if rings else FIRST_HOP)
    if not rings:
        # The second step follows the subject's money. Those who paid it, such as an employer, lead nowhere.
        paid = set(survey.pairs.filter(among("payer", [centre]))["payee"])
        for node in (*ordinary, *[each for each in first if each in paid][:SECOND_HOP]):
            reach(node, SECOND_HOP)
    shares = survey.shares.sort("payments", "payer", descending=True)
    # Beside a ring, the family on the subject's own phone would only be in the way.
    for tie in [] if rings else [centre, *shares.filter(among("payer", [centre]))["tie"].head(MAX_SHARERS)]:
        if sharers := shares.filter(among("tie", [tie]))["payer"].to_list():
            seen.update(sharers)
            add([tie], Part.TIE)
            add(sharers[:MAX_SHARERS])
    add(shares.filter(among("payer", parts)).filter(pl.len().over("tie") > 1)["tie"], Part.TIE)

    own: dict[tuple[int, int], list[float]] = {}
    for payment in payments:
        if other := payees.get(payment.other):
            own.setdefault((other, centre) if payment.incoming else (centre, other), []).append(
                payment.amount
            )
    hubs = sum(other in survey.hubs and other not in parts for other in _counterparties(survey, centre))
    names = {number: name for name, number in unseen.items()}
    return _drawn(survey, parts, rings, own, names, hubs, len(seen - set(parts)))


def network_of(survey: Survey, ring: Ring) -> Network:
    parts = _parts_in(survey, [ring])
    return _drawn(survey, parts, [ring], {}, {}, 0, len((ring.members | ring.payers) - set(parts)))


def _parts_in(survey: Survey, rings: list[Ring], besides: int | None = None) -> dict[int, Part]:
    """Of many members or payers, those that moved the most."""
    members = {member for ring in rings for member in ring.members}
    payers = {payer for ring in rings for payer in ring.payers} - members
    received = survey.pairs.filter(among("payee", members))
    ours = survey.ours(members)
    ranked = list(dict.fromkeys([*_ranked(received, "payee"), *sorted(members)]))[:MAX_MEMBERS]
    paying = dict.fromkeys([*_ranked(received.filter(among("payer", payers)), "payer"), *sorted(payers)])
    parts = {member: Part.MEMBER if member in ours else Part.OUTSIDE_MEMBER for member in ranked}
    parts |= dict.fromkeys(list(paying)[:MAX_PAYERS], Part.PAYER)
    parts |= {tie: Part.TIE for ring in rings for tie in sorted(ring.ties)}
    return {number: part for number, part in parts.items() if number != besides}


def _counterparties(survey: Survey, node: int) -> list[int]:
    pays = among("payer", [node])
    dealt = survey.pairs.filter(pays | among("payee", [node]))
    return _ranked(dealt.with_columns(other=pl.when(pays).then("payee").otherwise("payer")), "other")


def _ranked(pairs: pl.DataFrame, party: str) -> list[int]:
    """Those with known frauds first, then by the money moved."""
    totals = pairs.group_by(party).agg(pl.sum("frauds") > 0, pl.sum("amount"))
    return totals.sort("frauds", "amount", party, descending=True)[party].to_list()


def _drawn(
    survey: Survey,
    parts: dict[int, Part],
    rings: list[Ring],
    own: dict[tuple[int, int], list[float]],
    unseen: dict[int, EntityName],
    hubs: int,
    left_out: int,
) -> Network:
    touching = survey.pairs.filter(among("payer", parts) | among("payee", parts))
    between = touching.filter(among("payer", parts), among("payee", parts)).sort("payer", "payee")
    links = {(row[0], row[1]): replace(Link(*row), in_case=row[:2] in own) for row in between.rows()}
    for pair, amounts in own.items():
        links.setdefault(pair, Link(*pair, len(amounts), sum(amounts), 0, in_case=True))
    ends = pl.concat(touching.select("frauds", node=side) for side in ("payer", "payee"))
    frauds = dict(ends.filter(among("node", parts)).group_by("node").sum().rows())
    names = survey.named(parts) | unseen
    uses = survey.shares.filter(among("payer", parts), among("tie", parts)).sort("tie", "payer")
    joined = {*uses["payer"], *uses["tie"], *(end for pair in links for end in pair)}
    nodes = [
        Node(number, names[number], part, frauds.get(number, 0))
        for number, part in parts.items()
        if number in joined or part is Part.SUBJECT
    ]
    left_out += len(parts) - len(nodes)
    return Network(nodes, list(links.values()), uses.select("payer", "tie").rows(), rings, hubs, left_out)
