"""A model's validation document, from its card, its test rows, its live traffic and the audit log."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime

from trustguard.data.display import column_label, moment
from trustguard.data.inference.assumptions import assumptions
from trustguard.data.masking import masked_for_good, masked_values
from trustguard.data.schema import Role, Schema
from trustguard.data.score_kinds import ScoreKind
from trustguard.desk.result_blocks import NONE, drift_table, figure, results_table
from trustguard.desk.results import GROUP, START, Period, main_categories
from trustguard.desk.shadow import share_words
from trustguard.ledger.records import moment_of
from trustguard.models.card_text import refit_words
from trustguard.models.classifiers.families import FAMILIES
from trustguard.models.evaluation.curves import calibration_bands
from trustguard.models.evaluation.metrics import Metrics
from trustguard.models.recipe_words import BALANCING
from trustguard.reports.outline import Block, Chart, Document, Heading, Paragraph, Table
from trustguard.services.context import Clearance, Context
from trustguard.services.desk.monitoring import desk_figures, drift_trend, outcomes_of, trend
from trustguard.services.modelling.evaluation import held_out_outcomes, held_out_schema, training_data
from trustguard.services.modelling.registry import Entry, find_model
from trustguard.services.modelling.shadow import SHADOW_RESULT
from trustguard.services.scoring.scorers import Scorer, list_scorers
from trustguard.workspace import audit, registry, shadows
from trustguard.workspace.database import now

_BY_GROUP = "transactions frauds caught false_alerts recall precision ap"
_FEATURES_SHOWN, _WEEKS_SHOWN, _ALL_TIME = 10, 13, 36_500
_NO_ROWS = (
    "Not available: this workspace has no scored test rows for the model, and a bundle holds none. "
    "Measure it on a labelled dataset on the Models page."
)


def validation_document(context: Context, model_id: str) -> Document:
    context.require(Clearance.ANALYST)
    entry = find_model(context, model_id)
    scorer = next(each for each in list_scorers(context) if each.path == entry.model.path)
    sections = {
        "Summary": _summary(entry),
        "Data": _data(context, entry),
        "Method": _method(entry),
        "Results": _results(entry),
        "Results by period and segment": _segments(context, entry),
        "Calibration": _calibration(entry),
        "Stability and live use": _stability(context, entry, scorer),
        "Limits": _limits(entry),
        "Approvals": _approvals(context, entry),
    }
    blocks = [
        block
        for number, (title, content) in enumerate(sections.items(), start=1)
        for block in (Heading(f"{number}. {title}"), *content)
    ]
    marking = "Simulated data: no figure here describes real customers." if entry.card.simulated else ""
    with context.changing(Clearance.ANALYST, "validation document written", entry.title):
        return masked_values(Document(f"Model validation: v{entry.model.number}", blocks, now(), marking))


def _measured(entry: Entry) -> tuple[Metrics | None, str]:
    """The figures at the model's threshold, and the rows that they are from."""
    summary, review = entry.summary, entry.review
    if summary and review and not summary.own_test:
        return review.test.figures(entry.facts.threshold), f"rows of '{summary.dataset}' that it never saw"
    return entry.test_figures, "test rows" if summary else "test rows, as its bundle reports"


def _summary(entry: Entry) -> Iterator[Block]:
    card, (figures, rows) = entry.card, _measured(entry)
    if figures:
        low, high = figures.ap_interval
        yield Paragraph(
            f"On {figures.rows:,} {rows}, the model alerts on {figures.alert_rate:.2%} of transactions. It "
            f"catches {figures.caught:,} of {figures.frauds:,} frauds ({figures.recall:.0%}), and "
            f"{figures.precision:.0%} of its alerts are fraud. Its average precision (AP) is "
            f"{figures.ap:.3f} "
            f"(95% interval {low:.3f} to {high:.3f}), where guessing gives {figures.fraud_rate:.3f}."
        )
    else:
        how = "at its present threshold" if card.test else "against labels"
        yield Paragraph(
            f"The model has not been measured {how}, so the share of fraud that it catches is unknown."
        )
    yield from (Paragraph(warning, lead="Warning.") for warning in card.warnings)
    yield Table(
        [
            ("Model", masked_for_good(entry.title)),
            ("Checksum", entry.facts.version),
            ("Product", entry.model.product),
            ("Status", "Live" if entry.live else "Not live"),
            ("Purpose", f"Gives each transaction its {entry.score_kind.noun}, {card.moment} it settles."),
            ("Alerts from", entry.score_kind.exact(entry.facts.threshold)),
            ("Trained", _when(card.trained_at)),
        ]
    )


def _data(context: Context, entry: Entry) -> Iterator[Block]:
    card, schema, dataset = entry.card, entry.bundle.schema, training_data(context, entry)
    latest = (card.refit or card).seen_until
    sample = f"A sample: each legitimate row stands for {card.legit_weight:g}"
    facts = {
        "Dataset": masked_for_good(dataset.name) if dataset else "Not in this workspace",
        "Fingerprint": card.data_fingerprint,
        "Kind": "Simulated" if card.simulated else sample if card.legit_weight > 1 else "",
        "Latest row learnt from": "Not known" if latest is None else moment_of(latest, schema),
        "Clock": "" if schema.dated else "A counter, with no dates" if schema.has(Role.TIME) else "None",
        "Rows without a label": f"{card.unlabelled_rows:,}",
        "Inputs": ", ".join(column.name for column in entry.bundle.inputs),
        "Side tables": ", ".join(join.name for join in schema.joins if schema.used_from(join)),
    }
    yield Table([row for row in facts.items() if row[1]])
    if card.test:
        parts = [[name.capitalize(), f"{p.rows:,}", f"{p.frauds:,}"] for name, p in card.parts.items()]
        yield Table(parts, (40, 30, 30), ("Part", "Rows", "Frauds"), (1, 2))
    else:
        yield Paragraph(f"It learnt from {card.parts['train'].rows:,} rows.")
    # An assumption ends with the option that overrules it, which is of no use to this reader.
    sentences = (each for line in assumptions(schema) for each in re.split(r"(?<=\.) (?=[A-Z])", line))
    if assumed := " ".join(sentence for sentence in sentences if " --" not in sentence):
        yield Paragraph(assumed, small=True)
    read = {column.name for column in entry.bundle.inputs}
    if left_out := [row for row in card.left_out.items() if row[0] not in read]:
        yield Table(left_out, header=("Column left out", "Why"))


def _method(entry: Entry) -> Iterator[Block]:
    card, recipe, rules = entry.card, entry.card.recipe, entry.bundle.features.history
    split = "By time, so the test rows are the latest" if card.split == "time" else "At random"
    known = "from its date" if entry.bundle.schema.has(Role.LABEL_DATE) else ""
    known = known or f"{recipe.features.label_delay_days:g} days after its transaction"
    facts = {
        "Algorithm": f"{FAMILIES[recipe.model].title}, recipe '{recipe.name}', seed {recipe.seed}",
        "Hyperparameters": ", ".join(f"{name} {value:g}" for name, value in recipe.hyperparameters.items()),
        "Search": card.search_trials and f"{card.search_trials + 1} settings tried on the validation rows",
        "Split": card.test and ("A separate test dataset" if card.separate_test else split),
        "Balancing": card.stages and BALANCING[recipe.balancing.method],
        "Features": f"{len(card.features)}",
        "History": rules and f"Strictly earlier transactions only. A label counts {known}.",
        "Entities": "; ".join(card.entities),
        "Formulas": masked_for_good(
            "; ".join(f"{n} = {text}" for n, text in recipe.features.formulas.items())
        ),
    }
    yield Table([(name, value) for name, value in facts.items() if value])
    if card.refit and card.test:
        yield Paragraph(refit_words(card).replace("These figures", "The test figures"))
    if review := entry.review:
        strongest = review.importance.features[:_FEATURES_SHOWN]
        rows = [[each.label, f"{each.on_frauds:.3f}", f"{each.on_legitimate:.3f}"] for each in strongest]
        yield Table(rows, (62, 17, 21), ("Strongest features", "On frauds", "On legitimate"), (1, 2))
        yield Paragraph(
            f"Mean absolute SHAP values ({review.importance.scale}), on a sample of test rows.", small=True
        )
    else:
        yield Paragraph(f"{'; '.join(card.features)}.", lead="Features.", small=True)


def _results(entry: Entry) -> Iterator[Block]:
    card, (figures, rows) = entry.card, _measured(entry)
    if card.volume:
        yield Paragraph(
            "On the latest rows that it was made from, the threshold gives "
            f"{card.volume.words(entry.facts.threshold)}."
        )
    own = not entry.summary or entry.summary.own_test
    sides = {"This model": figures or card.test, "One rule": card.baseline if own else None}
    shown = {name: each for name, each in sides.items() if each}
    if not shown:
        yield Paragraph("Precision, recall and AP are not available: the model has met too few labels.")
        return
    if figures is None:
        yield Paragraph(
            f"These figures are at its earlier threshold of {entry.score_kind.exact(card.threshold)}."
        )
    columns = [_figure_cells(each) for each in shown.values()]
    cells = [[name, *(column[name] for column in columns)] for name in columns[0]]
    yield Table(cells, [30, *[35] * len(shown)], ["Measure", *shown], range(1, len(shown) + 1))
    rule = f" The one rule is a baseline: {card.baseline_rule}." if "One rule" in shown else ""
    yield Paragraph(f"On {rows}. Ranges are 95% intervals.{rule}", small=True)


def _figure_cells(figures: Metrics) -> dict[str, str]:
    def ranged(value: float, interval: tuple[float, float]) -> str:
        return f"{value:.3f} ({interval[0]:.3f} to {interval[1]:.3f})"

    return {
        "Average precision": ranged(figures.ap, figures.ap_interval),
        "ROC AUC": ranged(figures.auc, figures.auc_interval),
        "Frauds caught": share_words(figures.caught, figures.frauds),
        "Precision": f"{figures.precision:.1%}",
        "False alerts": f"{figures.false_alerts:,.0f}",
        "Share of transactions alerted": f"{figures.alert_rate:.2%}",
        "Fraud value caught": figure(figures.value_caught, ".1%"),
    }


def _segments(context: Context, entry: Entry) -> Iterator[Block]:
    schema = held_out_schema(context, entry)
    if schema is None:
        yield Paragraph(_NO_ROWS)
        return
    categories = main_categories(schema)
    outcomes = held_out_outcomes(context, entry, *(column.name for column in categories))
    if not schema.has(Role.TIME):
        yield Paragraph(
            "Results by period are not available: the test rows have no time, or their dataset is gone."
        )
    else:
        tables = {period: outcomes.by_period(period) for period in reversed(Period)}
        period = next((period for period, table in tables.items() if table.height >= 3), Period.DAY)
        for shown in dict.fromkeys([Period.MONTH, period]):
            yield from results_table(tables[shown], shown.capitalize(), _BY_GROUP)
    for column in categories:
        yield from results_table(
            outcomes.by_category(column.name, brief=True), column_label(column), _BY_GROUP
        )
    if not categories:
        yield Paragraph("Results by segment are not available: the test rows have no category.")


def _calibration(entry: Entry) -> Iterator[Block]:
    if entry.score_kind is ScoreKind.ANOMALY:
        yield Paragraph(
            "Not applicable: an anomaly score ranks transactions, and is no probability of fraud."
        )
        return
    if (review := entry.review) is None:
        yield Paragraph(_NO_ROWS)
        return
    bands = calibration_bands(review.test).to_dicts()
    outside = sum(not band["low"] <= band["predicted"] <= band["high"] for band in bands)
    yield Paragraph(
        f"The test rows fall into {len(bands)} bands of probability. In {len(bands) - outside} of them, the "
        "predicted share of fraud lies within the 95% interval of the observed share."
    )
    rows = [
        [
            *(f"{band[name]:.2%}" for name in ("predicted", "observed")),
            f"{band['low']:.2%} to {band['high']:.2%}",
            *(f"{band[name]:,.0f}" for name in ("rows", "frauds")),
            "Within"
            if band["low"] <= band["predicted"] <= band["high"]
            else "Too high"
            if band["predicted"] > band["high"]
            else "Too low",
        ]
        for band in bands
    ]
    header = "Predicted", "Observed", "95% interval", "Rows", "Frauds", "Prediction"
    yield Table(rows, (15, 15, 28, 14, 12, 16), header, range(6))
    shares = {name.capitalize(): [band[name] for band in bands] for name in ("predicted", "observed")}
    yield Chart(
        "Share of fraud in each band", [row[0] for row in rows], shares, bars=True, number_format=".0%"
    )


def _stability(context: Context, entry: Entry, scorer: Scorer) -> Iterator[Block]:
    card = entry.card
    if card.validation_ap is not None and card.test:
        folds = card.cross_validation
        across = (
            f" Over {len(folds.ap)} folds it runs from {min(folds.ap):.3f} to {max(folds.ap):.3f}."
            if folds
            else ""
        )
        yield Paragraph(
            f"AP is {card.validation_ap:.3f} on its validation rows and {card.test.ap:.3f} on its test "
            f"rows.{across}"
        )
    verdicts = desk_figures(context, scorer, days=_ALL_TIME).model_verdicts
    if verdicts.decided:
        yield Paragraph(
            "Fraud among its live alerts that have a label: "
            f"{share_words(verdicts.frauds, verdicts.decided)}."
        )
    else:
        yield Paragraph("No live alert of this model has a label, so its precision in use is not known.")
    weeks = (
        trend(context, scorer, outcomes_of(context, scorer), Period.WEEK).drop_nulls(START).tail(_WEEKS_SHOWN)
    )
    drifts = drift_trend(context, scorer, Period.WEEK, weeks[START].to_list())
    if drifts:
        yield Heading("Drift of the product's traffic", minor=True)
        yield from drift_table({title: drifts[s] for s, title in weeks[[START, GROUP]].rows() if s in drifts})
    else:
        yield Paragraph("Drift is not available: no week of scored traffic has 500 transactions with a time.")
    runs = [s for s in shadows.listed(context.workspace, entry.model.product) if s.model_id == entry.model.id]
    yield Heading("In shadow", minor=True)
    shadow = next((run for run in runs if run.result), None)
    if shadow is None:
        yield Paragraph("No comparison in shadow is on record.")
        return
    result = SHADOW_RESULT.validate_python(shadow.result)
    period = f"{_when(shadow.started_at)} {f'to {_when(shadow.ended_at)}' if shadow.ended_at else 'on'}"
    yield Paragraph(
        f"From {period}, it was compared with {masked_for_good(result.against)} on "
        f"{result.traffic.transactions:,} live transactions. {result.verdict}"
    )
    if result.traffic.transactions:
        yield Table(result.table(), (28, 36, 36), ("Measure", "This model", "The live model"))
    yield from (Paragraph(caveat, small=True) for caveat in result.caveats)


def _limits(entry: Entry) -> Iterator[Block]:
    card, (figures, _) = entry.card, _measured(entry)
    limits = {
        "A score is a reason to look at a transaction. It is no proof of fraud.": True,
        "Fraud that nobody reported counts as legitimate in the labels, and the results say nothing about "
        "kinds of fraud that the data does not hold.": figures,
        "It learnt from no label, and what is unusual need not be fraud.": not card.recipe.needs_labels,
        f"The results rest on {figures and figures.frauds} frauds, so their intervals are wide.": figures
        and figures.frauds < 100,
        "The split was random, so the results do not show how the model does on later traffic.": card.test
        and card.split == "random"
        and not card.separate_test,
        "It was refitted after its test, so only live and shadow results measure it as it is.": card.refit
        and card.test
        and _measured(entry)[1].startswith("test"),
        "It reads account history, and catches less where that is missing.": entry.facts.uses_history,
        "It reads the balances after a payment, so it cannot judge one before it settles.": card.moment
        == "after",
        "Rules and lists are not part of the model, and no figure here includes them.": True,
        "No test of fairness between groups of customers was made.": True,
    }
    yield from (Paragraph(limit) for limit, applies in limits.items() if applies)
    yield from (Paragraph(note, small=True) for note in card.notes)


def _approvals(context: Context, entry: Entry) -> Iterator[Block]:
    workspace, model = context.workspace, entry.model
    logged = audit.found(workspace, audit.LogSearch(words=f"model {entry.facts.version}"))
    made = [each for each in logged if each.action in ("model trained", "model imported")][-1:]
    events = [(each.at, each.action.capitalize(), each.actor) for each in made]
    if entry.facts.origin:
        events.append((model.created_at, "Kept as a new version, with another threshold", NONE))
    for shadow in shadows.listed(workspace, model.product):
        events += (
            [(shadow.started_at, "Put in shadow", shadow.started_by)] if shadow.model_id == model.id else []
        )
    promotions = [each for each in registry.history(workspace, model.product) if each.model_id == model.id]
    for promotion in promotions:
        events.append((promotion.promoted_at, "Promoted to live", promotion.promoted_by))
        events += [(promotion.rolled_back_at, "Rolled back", NONE)] if promotion.rolled_back_at else []
    if events:
        yield Table(
            [(_when(at), what, who) for at, what, who in sorted(events)], (28, 42, 30), ("When", "What", "By")
        )
    if not promotions:
        yield Paragraph("The model has never been promoted in this workspace.")
    elif {each.actor for each in made} & {each.promoted_by for each in promotions}:
        yield Paragraph("The account that trained or imported the model also promoted it.")
    yield Paragraph(
        "TrustGuard computed this document, and holds no record of an independent review or a sign-off. "
        "The table below is for those who give one."
    )
    roles = "Model owner", "Independent validator", "Approving officer"
    yield Table(
        [(role, "", "", "") for role in roles], (26, 28, 18, 28), ("Role", "Name", "Date", "Signature")
    )


def _when(at: datetime) -> str:
    return f"{moment(at.astimezone(UTC), Schema(()))} UTC"
