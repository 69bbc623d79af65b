"""Joining the signs of a ring into rings, and giving each account its part in one."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum

import networkx as nx
import polars as pl

from trustguard.desk.rings import patterns
from trustguard.desk.rings.flows import Flows

MAX_ACCOUNTS = 40
"""A larger group is split where it is least connected, as it is likelier to be rings that touch."""


class Sign(StrEnum):
    PASS_THROUGH = "pass-through"
    FAN_IN = "fan-in"
    SHARED_DEVICE = "shared device"


@dataclass(frozen=True)
class Ring:
    """Its accounts and devices are the numbers of `Flows`."""

    members: frozenset[int]
    """Those that collect the money or pass it on, here or at another bank."""
    payers: frozenset[int]
    """Those whose money went into the ring. They are likelier to be victims than members."""
    ties: frozenset[int]
    signs: tuple[Sign, ...]
    amount: float
    """What the payers paid in."""
    frauds: int
    start: float
    end: float

    @property
    def nodes(self) -> frozenset[int]:
        return self.members | self.ties


def find_rings(flows: Flows) -> list[Ring]:
    """The ring that took in the most comes first."""
    payments = patterns.marked(flows.payments)
    chains, devices = patterns.chains(payments), patterns.shared_devices(flows.uses, payments)
    conduits, fan_ins = patterns.conduits(payments), patterns.fan_ins(payments)

    graph = nx.Graph()
    graph.add_weighted_edges_from(chains.group_by("payer", "payee").len().sort(pl.all()).rows())
    graph.add_nodes_from(pl.concat([conduits["payee"], fan_ins["payee"]]).unique().sort())
    for side, uses in _on_devices(devices, flows.uses, set(graph)).items():
        graph.add_weighted_edges_from(uses.group_by("tie", side).len().sort(pl.all()).rows())
    graph.add_nodes_from(devices["tie"].unique().sort())

    evidence = (
        rows.select("row", "time", node=node, sign=pl.lit(sign.value))
        for sign, rows, node in (
            (Sign.PASS_THROUGH, chains, "payee"),
            (Sign.PASS_THROUGH, conduits, "payee"),
            (Sign.FAN_IN, fan_ins, "payee"),
            (Sign.SHARED_DEVICE, devices, "tie"),
        )
    )
    rings = _described(list(_groups(graph)), pl.concat(evidence), payments, devices)
    return sorted(rings, key=lambda ring: (-ring.amount, ring.start))


def _described(
    groups: list[set[int]], evidence: pl.DataFrame, payments: pl.DataFrame, devices: pl.DataFrame
) -> Iterator[Ring]:
    nodes = pl.Series([node for group in groups for node in group], dtype=pl.UInt64)
    numbers = pl.Series([number for number, group in enumerate(groups) for _ in group], dtype=pl.Int64)

    def ring_of(column: str) -> pl.Expr:
        return pl.col(column).replace_strict(nodes, numbers, default=None, return_dtype=pl.Int64)

    spans = evidence.group_by(ring=ring_of("node")).agg(
        signs=pl.col("sign").unique(), start=pl.col("time").min(), end=pl.col("time").max()
    )
    # What came into the ring from outside it: into its accounts, or out of an account through its device.
    ordered = payments.join(devices.select("row", ring=ring_of("tie")), "row")
    received = payments.with_columns(ring=ring_of("payee")).drop_nulls("ring")
    entering = pl.concat([received, ordered]).filter(ring_of("payer").ne_missing(pl.col("ring")))
    during = pl.col("time").is_between(pl.col("start") - patterns.PASS_ON_WITHIN, "end")
    telling = (
        pl.col("fraud") | pl.col("row").is_in(evidence["row"].implode()) | (during & pl.col("passed_on"))
    )
    taken = entering.unique(["ring", "row"]).join(spans, "ring").filter(telling)
    intake = taken.group_by("ring").agg(pl.col("payer").drop_nulls().unique(), pl.sum("amount", "fraud"))
    ties = set(devices["tie"])
    for number, shown, start, end, payers, amount, frauds in spans.join(intake, "ring", "left").rows():
        group, payers = groups[number], frozenset(payers or ())
        many = len(payers) >= patterns.MIN_PAYERS
        signs = tuple(sign for sign in Sign if sign in shown or (sign is Sign.FAN_IN and many))
        members = frozenset(group - ties)
        yield Ring(members, payers, frozenset(group & ties), signs, amount or 0.0, frauds or 0, start, end)


def _on_devices(devices: pl.DataFrame, uses: pl.DataFrame, suspects: set[int]) -> dict[str, pl.DataFrame]:
    """The uses that tie a device to their payer, and those that tie it to their payee.

    An account that has another device of its own, and passes nothing on, was taken over and is no member.
    """
    own = uses.join(devices, "payer", "semi").join(devices, "tie", "anti")["payer"].implode()
    holds = ~pl.col("payer").is_in(own) | pl.col("payer").is_in(suspects)
    odd = devices.filter("odd").drop_nulls("payee")
    gets = (
        pl.col("payee").is_in(suspects)
        | pl.col("fraud")
        | (2 * pl.col("payer").n_unique().over("tie", "payee") > pl.col("payers"))
    )
    return {"payer": devices.filter(holds), "payee": odd.filter(gets)}


def _groups(graph: nx.Graph) -> Iterator[set[int]]:
    for group in nx.connected_components(graph):
        if len(group) <= MAX_ACCOUNTS:
            yield group
        else:
            yield from nx.community.louvain_communities(graph.subgraph(group), seed=0)
