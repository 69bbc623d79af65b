"""The signs of a ring in a table of payments: money passed on, fan-in and shared devices.

Honest people show each sign now and then. They pass a remittance on, collect for a wedding and share a phone.
So every pattern here asks for repetition, or for a second sign.
"""

import polars as pl

from trustguard.features.history import DAY

PASS_ON_WITHIN = DAY
KEPT_AT_MOST = 0.2
"""The share of a receipt that an account may keep, and still be passing it on."""
BURST = 30 * DAY
"""Signs count together only if they fall within this long."""
MIN_LINKS, MIN_PAYERS, MIN_CUSTOMERS = 3, 5, 3
CROWDED_DEVICE, PUBLIC_DEVICE = 7, 100
"""With this many customers a device is no household's, and with more it is a kiosk or a placeholder."""
_NEXT_PAYMENTS, _SMALLEST_PIECE = 8, 0.1
_FAN_IN_WITHIN = 7 * DAY
_FEW_PAYEES, _RARE = 10, 0.02


def marked(payments: pl.DataFrame) -> pl.DataFrame:
    """With four columns more.

    `passes_on`: the payer had just received this money. `passed_on`: the payee soon sent it on or drew it.
    `first`: the two had not dealt before. `large`: it is among the top quarter of amounts.
    """
    median, upper = (payments["amount"].quantile(share) or 0 for share in (0.5, 0.75))
    sizeable = payments.filter(pl.col("amount") >= median)
    receipts, spends = (
        sizeable.select("row", "time", "amount", party=side).drop_nulls() for side in ("payee", "payer")
    )
    backwards = pl.col("time").neg()
    split = _covered(receipts, spends, 1 - KEPT_AT_MOST, 1)
    gathered = _covered(
        spends.with_columns(backwards), receipts.with_columns(backwards), 1, 1 / (1 - KEPT_AT_MOST)
    )
    return payments.with_columns(
        passed_on=pl.col("row").is_in(pl.concat([split["row"], gathered["piece"]]).implode()),
        passes_on=pl.col("row").is_in(pl.concat([split["piece"], gathered["row"]]).implode()),
        first=pl.struct("payer", "payee").is_first_distinct(),
        large=pl.col("amount") >= upper,
    )


def _covered(wholes: pl.DataFrame, pieces: pl.DataFrame, low: float, high: float) -> pl.DataFrame:
    """Each whole's `row`, with every `piece` that follows it and, alone or with others, comes to its size."""
    pieces = pieces.sort("party", "time").with_row_index("place")
    nexts = wholes.sort("time").join_asof(
        pieces.select("party", "time", "place").sort("time", maintain_order=True),
        on="time",
        by="party",
        strategy="forward",
        tolerance=PASS_ON_WITHIN,
        check_sortedness=False,
    )
    found, waiting = [], nexts.drop_nulls("place")
    for _ in range(_NEXT_PAYMENTS):
        waiting = waiting.filter(pl.col("place") < pieces.height)
        piece = pieces[waiting["place"]]
        near = (piece["party"] == waiting["party"]) & (piece["time"] - waiting["time"] <= PASS_ON_WITHIN)
        found.append(
            waiting.select("row", piece=piece["row"], share=piece["amount"] / pl.col("amount")).filter(near)
        )
        waiting = waiting.filter(near).with_columns(pl.col("place") + 1)
    pairs = pl.concat(found).filter(pl.col("share").is_between(_SMALLEST_PIECE, high))
    alone = pairs.filter(pl.col("share") >= low).unique("row", keep="first", maintain_order=True)
    rest = pairs.join(alone, "row", "anti", maintain_order="left")
    rest = rest.with_columns(total=pl.col("share").cum_sum().over("row")).filter(pl.col("total") <= high)
    return pl.concat([alone, rest.filter(pl.col("total").max().over("row") >= low).drop("total")])


def chains(payments: pl.DataFrame) -> pl.DataFrame:
    """The payments by which money goes from one account that passes it on to the next."""
    between = payments.filter(pl.col("payer").is_not_null(), pl.col("payee").is_not_null())
    relayed = between.filter("passes_on")
    # What a payee at another bank does next is not seen. It counts if most of what it gets was passed on.
    received = between.join(relayed, "payee", "semi").group_by("payee")
    outlets = received.agg(
        share=pl.col("passes_on").mean(), senders=pl.col("payer").filter("passes_on").n_unique()
    ).filter(pl.col("share") > 0.5, pl.col("senders") > 1)
    links = relayed.filter(pl.col("passed_on") | pl.col("payee").is_in(outlets["payee"].implode()))

    ends = pl.concat(
        links.select("row", "time", party=one, other=two)
        for one, two in (("payer", "payee"), ("payee", "payer"))
    )
    ends = _in_bursts(ends, "party", BURST, MIN_LINKS)
    busy = ends["party"].unique().implode()
    links = links.join(ends, "row", "semi")
    # One stray link to a ring is chance. Two of one account, or several accounts with one each, are not.
    counts = pl.concat([links["payer"], links["payee"]]).value_counts()
    once = counts.filter(pl.col("count") == 1).to_series().implode()
    stray = ends.filter(pl.col("other").is_in(once))
    stray = stray.filter((pl.len().over("party") < MIN_LINKS) & ~pl.col("other").is_in(busy))
    links = links.join(stray, "row", "anti")
    # Two accounts that deal only with each other are a relative who hands money on, unless it is constant.
    partners = ends.join(links, "row", "semi").group_by("party").agg(pl.col("other").n_unique())
    connected = partners.filter(pl.col("other") > 1)["party"].implode()
    constant = pl.len().over("payer", "payee") >= MIN_PAYERS
    return links.filter(pl.col("payer").is_in(connected) | pl.col("payee").is_in(connected) | constant)


def conduits(payments: pl.DataFrame) -> pl.DataFrame:
    """The receipts of accounts that pass on most of what several strangers pay them."""
    receipts = payments.filter("large", "first", pl.col("payer").is_not_null()).drop_nulls("payee")
    quick = _in_bursts(receipts.filter("passed_on"), "payee", BURST, MIN_PAYERS)
    return _most_of(quick, payments.filter("large"), 0.5, during=True)


def fan_ins(payments: pl.DataFrame) -> pl.DataFrame:
    """The receipts of accounts that many strangers pay much within days, or that several frauds have paid."""
    between = payments.drop_nulls(["payer", "payee"])
    sudden = _in_bursts(between.filter("first", "large"), "payee", _FAN_IN_WITHIN, MIN_PAYERS)
    # Those who all pay the same sum are a savings committee or a class paying its fees.
    dues = (pl.col("amount") == pl.col("amount").median()).mean().over("payee") > 0.75
    frauds = between.filter("fraud").filter(pl.col("payer").n_unique().over("payee") >= MIN_CUSTOMERS)
    sudden = _most_of(sudden.filter(~dues), payments, 0.7)
    # Where many payees are paid like this, as agents are in a mobile wallet, it is the way of the trade.
    popular = between.filter("first").group_by("payee").len().filter(pl.col("len") >= MIN_PAYERS).height
    if sudden["payee"].n_unique() > max(_FEW_PAYEES, _RARE * popular):
        sudden = sudden.clear()
    return pl.concat([sudden, _most_of(frauds, payments, 0.5)]).unique("row")


def shared_devices(uses: pl.DataFrame, payments: pl.DataFrame) -> pl.DataFrame:
    """The uses of each device or the like that several customers share in a way that no household does."""
    customers = pl.col("customer").n_unique()
    shared = uses.filter(customers.over("tie").is_between(MIN_CUSTOMERS, PUBLIC_DEVICE))
    used = shared.join(payments.drop("payer"), "row")
    paid = payments.join(used, "payee", "semi").group_by("payee").agg(payers=pl.col("payer").n_unique())
    sharers = pl.col("payer").n_unique().over("tie", "payee")
    # A payee that hardly anyone else pays. A family pays its head, but he is on the device himself.
    outsider = ~pl.col("payee").is_in(shared["payer"].implode())
    theirs = outsider & (sharers >= MIN_CUSTOMERS) & (2 * sharers > pl.col("payers"))
    odd = (
        pl.col("fraud") | pl.col("passes_on") | (pl.col("large") & pl.col("first")) | theirs.fill_null(False)
    )
    used = used.join(paid, "payee", "left").with_columns(odd=odd)
    mostly_odd = (pl.col("odd").mean().over("tie") > 0.5) & (
        pl.col("customer").filter("odd").n_unique().over("tie") >= MIN_CUSTOMERS
    )
    return used.filter(mostly_odd | (customers.over("tie") >= CROWDED_DEVICE))


def _in_bursts(events: pl.DataFrame, party: str, length: float, fewest: int) -> pl.DataFrame:
    """Those that are one of at least `fewest` of the same party within `length`."""
    who, time = pl.col(party), pl.col("time")
    opens = (who.shift(1 - fewest) == who) & (time.shift(1 - fewest) - time <= length)
    return events.sort(party, "time", "row").filter(
        pl.any_horizontal(opens.shift(back).fill_null(False) for back in range(fewest))
    )


def _most_of(
    some: pl.DataFrame, payments: pl.DataFrame, share: float, *, during: bool = False
) -> pl.DataFrame:
    """`some` payments, for each payee of whose receipts they are over `share`.

    With `during`, only the time from the first to the last of them counts.
    """
    spans = some.group_by("payee").agg(start=pl.col("time").min(), end=pl.col("time").max(), some=pl.len())
    received = payments.join(spans, "payee")
    if during:
        received = received.filter(pl.col("time").is_between("start", "end"))
    totals = received.group_by("payee").agg(share=pl.col("some").first() / pl.len())
    return some.join(totals.filter(pl.col("share") > share), "payee", "semi")
