"""The Rules page's starter set: common rules, each with what it would have done on the user's own traffic."""

from dataclasses import replace
from functools import partial

import streamlit as st

from trustguard.desk.backtest import Backtest
from trustguard.desk.fields import fields_of
from trustguard.desk.rules import Rule
from trustguard.services.context import Clearance, Context
from trustguard.services.desk.rules import list_rules, save_rule, tried_starters
from trustguard.services.scoring.scorers import Scorer
from trustguard.ui.components.actions import Action
from trustguard.ui.components.address import go
from trustguard.ui.components.widgets import plain
from trustguard.ui.desk.common import counted

STARTERS = "Starter rules"


def show_starters(context: Context, scorer: Scorer) -> None:
    def switch_on(rule: Rule) -> None:
        save_rule(context, scorer, replace(rule, on=True))
        go(rules_tab=STARTERS)

    with st.spinner("Trying common rules on your transactions"):
        tried = tried_starters(context, scorer)
    if not tried:
        st.info("Starter rules need past transactions with amounts or accounts. Import or score some first.")
        return
    first, saved = (
        next(iter(tried.values())),
        {r.name.casefold() for r in list_rules(context, scorer.product)},
    )
    st.caption(
        f"Each limit is set from your latest {first.transactions:,} transactions, so that the rule fires on "
        "about one in a thousand at most. Once a rule is saved, you can change it like any other."
    )
    for rule, backtest in tried.items():
        with st.container(border=True):
            about, effect, step = st.columns([5, 3, 1.6], vertical_alignment="center")
            about.markdown(f"**{plain(rule.name)}**  \n:gray[{plain(rule.words(fields_of(scorer.bundle)))} ]")
            effect.markdown(_effect(backtest))
            with step:
                if rule.name.casefold() in saved:
                    st.badge("Saved", icon=":material/check:", color="green")
                else:
                    action = Action(
                        context, Clearance.SCIENTIST, on=(scorer.key, rule.name, repr(rule.conditions))
                    )
                    action.button("Switch on", partial(switch_on, rule), "Saved, and on.")


def _effect(backtest: Backtest) -> str:
    volume = f"{backtest.a_day:,.2f} alerts a day" if backtest.a_day else f"{backtest.matches:,.0f} alerts"
    beyond = f"{backtest.beyond_model:,.0f} of its {backtest.matches:,.0f} are beyond the model's"
    if not backtest.known_frauds:
        return f"**{volume}**  \n:gray[{beyond}]"
    caught = f"{backtest.frauds:,} of {counted(backtest.known_frauds, 'known fraud')}"
    return (
        f"**{volume}**  \n:gray[Catches {caught}; the model missed {backtest.frauds_beyond_model:,} of them]"
    )
