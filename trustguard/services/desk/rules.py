"""Trying a rule on the past, and saving it."""

from dataclasses import replace
from datetime import date
from functools import lru_cache

from trustguard.desk import controls, rules
from trustguard.desk.backtest import Backtest, Past, try_rule
from trustguard.desk.fields import fields_of
from trustguard.desk.rules import Rule
from trustguard.desk.starter_rules import starter_rules
from trustguard.desk.templates import templates
from trustguard.errors import InputError
from trustguard.services.context import Clearance, Context
from trustguard.services.history import keeps_records
from trustguard.services.labels import has_history, history_state, labelled_history
from trustguard.services.regulations.reports import cash_threshold
from trustguard.services.scoring.scorers import Scorer
from trustguard.services.scoring.what_if import as_model_reads, fitting_datasets
from trustguard.services.side_tables import tables_of
from trustguard.workspace.database import now
from trustguard.workspace.datasets import Dataset
from trustguard.workspace.settings import load_settings


def list_rules(context: Context, product: str | None = None) -> list[Rule]:
    """Those that cover a product, or all."""
    context.require(Clearance.ANALYST)
    return [
        rule for rule in controls.current(context.workspace).rules if product is None or rule.covers(product)
    ]


def rule_versions(context: Context, rule_id: str) -> list[Rule]:
    context.require(Clearance.ANALYST)
    return rules.versions(context.workspace, rule_id)


def unused_templates(context: Context, product: str) -> list[Rule]:
    taken = {rule.name for rule in list_rules(context, product)}
    return [rule for rule in templates(cash_threshold(load_settings())) if rule.name not in taken]


def save_rule(context: Context, scorer: Scorer, rule: Rule) -> Rule:
    """Every save is a version. A new rule is for the product of `scorer`, and must fit its data to be on."""
    context.require(Clearance.SCIENTIST)
    if not rule.version and keeps_records(context, scorer.bundle.schema):
        rule = replace(rule, product=scorer.product)
    rules.check(rule, date.today())
    fields = fields_of(scorer.bundle)
    if rule.on and (obstacle := rule.obstacle(fields, scorer.bundle.schema.currency)):
        raise InputError(f"The rule cannot be switched on: {obstacle}.")
    name = " ".join(rule.name.split()).casefold()
    if any(
        other.name.casefold() == name and other.id != rule.id for other in list_rules(context, rule.product)
    ):
        raise InputError(
            f"Another rule is called '{rule.name}'. Choose a name of its own, since alerts cite it."
        )
    with context.workspace.writing() as connection:
        saved = rules.save(connection, rule, actor=context.actor.name, at=now())
        told = {
            name: getattr(saved, name)
            for name in ("product", "effect", "priority", "on", "until", "confirmed_on")
        }
        context.record(connection, "rule saved", saved.title, when=saved.words(fields), **told)
    return saved


def try_on_past(context: Context, scorer: Scorer, rule: Rule, dataset: Dataset | None = None) -> Backtest:
    """On a dataset, or else on the history of the model's product. Nothing is written."""
    context.require(Clearance.ANALYST)
    if not rule.conditions:
        raise InputError("The rule has no condition yet. Add one.")
    past = _past(context, scorer, dataset, None if dataset else history_state(context, scorer))
    return try_rule(rule, past, controls.current(context.workspace).lists)


def tried_starters(context: Context, scorer: Scorer) -> dict[Rule, Backtest]:
    """On the history of the model's product, or else on a dataset that fits it."""
    context.require(Clearance.ANALYST)
    if has_history(context, scorer):
        return _starters(context, scorer, None, history_state(context, scorer))
    dataset = next(iter(fitting_datasets(context, scorer)), None)
    return _starters(context, scorer, dataset, None) if dataset else {}


@lru_cache(maxsize=4)
def _starters(
    context: Context, scorer: Scorer, dataset: Dataset | None, state: object
) -> dict[Rule, Backtest]:
    return starter_rules(_past(context, scorer, dataset, state))


@lru_cache(maxsize=1)
def _past(context: Context, scorer: Scorer, dataset: Dataset | None, _state: object) -> Past:
    bundle = scorer.bundle
    if dataset:
        rows = as_model_reads(dataset.read(), dataset, bundle)
        return Past.of(
            bundle, tables_of(context, scorer.product, bundle.schema).completed(rows), dataset.schema
        )
    return Past.of(bundle, labelled_history(context, scorer).frame)
