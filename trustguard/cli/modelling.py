"""Commands that work on files alone: simulate, train, score and explain."""

import re
import sys
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from trustguard.cli.console import print_json, progress_bars
from trustguard.errors import InputError

Table = Annotated[Path, typer.Argument(metavar="FILE", help="Transactions: CSV, Parquet or Excel.")]
LargeTable = Annotated[
    Path, typer.Argument(metavar="FILE", help="Transactions: CSV, Excel, or a Parquet file or folder.")
]
Model = Annotated[Path, typer.Option("--model", metavar="BUNDLE", help="A bundle from `trustguard train`.")]
OutTable = Annotated[Path, typer.Option("--out", help="Where to write: .csv, .parquet or .xlsx.")]
History = Annotated[Path | None, typer.Option(help="Earlier transactions, in the same columns.")]
JoinFiles = Annotated[
    list[Path] | None,
    typer.Option(
        "--join", metavar="FILE", help="A side table, such as customers or logins. Repeat it for several."
    ),
]
Spark = Annotated[str | None, typer.Option(metavar="MASTER", help="Run over a Parquet folder on Spark.")]
Json = Annotated[bool, typer.Option("--json", help="Print only JSON.")]
Seed = Annotated[int, typer.Option(min=0, max=2**31 - 1, help="The same seed gives the same result.")]
Label = Annotated[str | None, typer.Option(metavar="COL", help="The column that marks fraud.")]
FraudValue = Annotated[
    list[str] | None, typer.Option(metavar="V", help="The label's value for fraud, such as Confirmed.")
]
LegitValue = Annotated[
    list[str] | None, typer.Option(metavar="V", help="Its value for legitimate, where it has several others.")
]
DayFirst = Annotated[
    bool | None, typer.Option("--day-first/--month-first", help="How to read a date such as 03/04/2024.")
]
TimeZone = Annotated[
    str | None, typer.Option(metavar="ZONE", help="The zone of local times, such as Asia/Karachi or +05:00.")
]
DecimalComma = Annotated[
    bool | None, typer.Option("--decimal-comma/--decimal-point", help="How to read a number such as 12.500.")
]
_SHOWN_CONTRIBUTIONS = 10


def simulate(
    out: OutTable,
    kind: Annotated[
        Literal["mobile-money", "bank"],
        typer.Option(help="Mobile money in PaySim's columns, or a bank with its customer and event tables."),
    ] = "mobile-money",
    rows: Annotated[int, typer.Option(min=1, help="How many rows.")] = 100_000,
    seed: Seed = 0,
) -> None:
    """Write labelled, simulated transactions."""
    from trustguard.data.simulation import mobile_money
    from trustguard.data.simulation.bank.export import simulate_bank
    from trustguard.data.writing import check_writable, write_table

    check_writable(out)
    paths = {"transactions": out}
    if kind == "bank":
        paths |= {table: _side_table_path(out, table) for table in ("customers", "events")}
    with progress_bars() as progress:
        progress("Simulating")
        if kind == "bank":
            bank = simulate_bank(rows, seed=seed)
            frames = [bank.transactions, bank.customers, bank.events]
        else:
            frames = [mobile_money.simulate(rows, seed=seed)]
        progress("Writing")
        for frame, path in zip(frames, paths.values(), strict=True):
            write_table(frame, path)
    for frame, (table, path) in zip(frames, paths.items(), strict=True):
        print(f"Wrote {frame.height:,} simulated {table} to {path}.", file=sys.stderr)


def _side_table_path(out: Path, table: str) -> Path:
    """bank-events.csv for bank.csv. The user did not name it, so it is replaced only along with `out`."""
    ending = "".join(out.suffixes[-2:]) if out.suffix.lower() in (".gz", ".zip") else out.suffix
    path = out.with_name(f"{out.name.removesuffix(ending)}-{table}{ending}")
    if path.expanduser().exists() and not out.expanduser().exists():
        raise InputError(f"The simulated {table} would overwrite '{path}'. Give the output another name.")
    return path


def train(
    file: LargeTable,
    out: Annotated[Path, typer.Option(metavar="BUNDLE", help="Where to write the model, such as model.tgm.")],
    join: JoinFiles = None,
    label: Label = None,
    fraud_value: FraudValue = None,
    legit_value: LegitValue = None,
    role: Annotated[
        list[str] | None,
        typer.Option(metavar="COL=ROLE", help="Overrule a column's role, as in CIF=account."),
    ] = None,
    day_first: DayFirst = None,
    time_zone: TimeZone = None,
    decimal_comma: DecimalComma = None,
    currency: Annotated[str | None, typer.Option(metavar="CODE", help="The amounts' currency.")] = None,
    meaning: Annotated[
        list[str] | None,
        typer.Option(metavar="V=MEANING", help="What a value means: in, out, settled, declined or reversed."),
    ] = None,
    negative: Annotated[
        str | None, typer.Option(metavar="in|out", help="Whether a negative amount is money in or out.")
    ] = None,
    time_unit: Annotated[
        str | None, typer.Option(metavar="UNIT", help="What a time that only counts is in: day, 15 minutes.")
    ] = None,
    frauds: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Confirmed frauds, by id or by account and time.")
    ] = None,
    model: Annotated[
        str | None,
        typer.Option(help="xgboost, random-forest, logistic, ann, blend, or anomaly, which needs no labels."),
    ] = None,
    alerts_a_day: Annotated[
        float | None, typer.Option(metavar="N", help="Set an anomaly model's threshold for this many.")
    ] = None,
    balance: Annotated[
        str | None, typer.Option(help="auto, none, weights, undersample, smote, drain, drain-smote or gan.")
    ] = None,
    smote_ratio: Annotated[
        float | None, typer.Option(help="Frauds for each legitimate row after SMOTE.")
    ] = None,
    recipe: Annotated[str, typer.Option(help="default, trustguard-ai or sparkov-ann.")] = "default",
    split: Annotated[str | None, typer.Option(help="time or random.")] = None,
    test: Annotated[Path | None, typer.Option(help="Test on this file instead of the last fifth.")] = None,
    test_weight: Annotated[
        float | None, typer.Option(min=1, help="The test file's own sampling weight.")
    ] = None,
    no_history: Annotated[bool, typer.Option("--no-history", help="Leave account history out.")] = False,
    no_entities: Annotated[
        bool, typer.Option("--no-entities", help="Keep history for the account and the counterparty only.")
    ] = False,
    no_refit: Annotated[
        bool, typer.Option("--no-refit", help="Save the held-out fit, and do not learn from all the rows.")
    ] = False,
    feature: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=FORMULA", help="Add a feature, as in 'Night=hour < 6'. Repeat for several."
        ),
    ] = None,
    legit_weight: Annotated[
        float, typer.Option(min=1, help="How many legitimate rows each one in a sampled extract stands for.")
    ] = 1.0,
    complete: Annotated[
        bool, typer.Option("--complete", help="The file is whole traffic, even if it looks like a sample.")
    ] = False,
    moment: Annotated[str | None, typer.Option(help="Score before or after a payment settles.")] = None,
    include: Annotated[
        list[str] | None, typer.Option(metavar="COL", help="Use a column that is left out.")
    ] = None,
    exclude: Annotated[list[str] | None, typer.Option(metavar="COL", help="Leave a column out.")] = None,
    label_delay_days: Annotated[float | None, typer.Option(help="When an undated label is known.")] = None,
    trust_label_dates: Annotated[
        bool, typer.Option("--trust-label-dates", help="Believe label dates that follow payments closely.")
    ] = False,
    folds: Annotated[int | None, typer.Option(help="Cross-validation folds; 0 for none.")] = None,
    search_seconds: Annotated[float | None, typer.Option(help="Time for a hyperparameter search.")] = None,
    seed: Seed = 0,
    spark: Spark = None,
    as_json: Json = False,
) -> None:
    """Train a model, test it, save it as a bundle and print its card."""
    from trustguard.data.writing import protect_inputs
    from trustguard.models.card_text import card_fields, card_text
    from trustguard.scale.training import train_file

    chosen: dict[str, Any] = {
        "roles": _pairs(role, "--role takes a column and its role, as in CIF=account"),
        "meanings": _pairs(meaning, "--meaning takes a value and its meaning, as in R5=declined"),
        "negative": negative,
        "currency": currency,
        "time_zone": time_zone,
        "decimal_comma": decimal_comma,
        "fraud_value": fraud_value,
        "legit_value": legit_value,
        "day_first": day_first,
        "time_unit": time_unit,
        "complete": complete or None,
        "trust_label_dates": trust_label_dates or None,
        "frauds": frauds,
        "model": model,
        "alerts_a_day": alerts_a_day,
        "balance": balance,
        "smote_ratio": smote_ratio,
        "split": split,
        "history": False if no_history else None,
        "entities": () if no_entities else None,
        "refit": False if no_refit else None,
        "formulas": _formulas(feature),
        "moment": moment,
        "include": include,
        "exclude": exclude,
        "label_delay_days": label_delay_days,
        "folds": folds,
        "search_seconds": search_seconds,
        "seed": seed,
        "test": test,
        "test_weight": test_weight,
    }
    protect_inputs(out, frauds, file, test, *(join or ()))
    out.parent.mkdir(parents=True, exist_ok=True)
    with progress_bars() as progress:
        bundle = train_file(
            file,
            join=join,
            spark=spark,
            scratch=out.parent,
            label=label,
            legit_weight=legit_weight,
            recipe=recipe,
            progress=progress,
            **{name: value for name, value in chosen.items() if value is not None},
        )
    bundle.save(out)
    if as_json:
        print_json(card_fields(bundle))
    else:
        print(card_text(bundle))


def score(
    file: LargeTable,
    model: Model,
    out: OutTable,
    history: History = None,
    join: JoinFiles = None,
    day_first: DayFirst = None,
    time_zone: TimeZone = None,
    decimal_comma: DecimalComma = None,
    spark: Spark = None,
) -> None:
    """Write every row with its fraud probability or anomaly score, risk tier and, for alerts, the reasons."""
    from trustguard.data.writing import protect_inputs
    from trustguard.models.bundle import load_bundle
    from trustguard.models.evaluation.alert_rate import excess_alerts
    from trustguard.scale.scoring import score_file

    protect_inputs(out, model)
    bundle = load_bundle(model).reading(day_first=day_first, time_zone=time_zone, decimal_comma=decimal_comma)
    with progress_bars() as progress:
        tally = score_file(bundle, file, out, history=history, join=join, spark=spark, progress=progress)
    summary = f"Scored {tally.scored:,} of {tally.rows:,} rows into {out}. Alerts: {tally.alerts:,}."
    if tally.problems:
        summary += f" Rows with a problem: {tally.problems:,}. {tally.first_problem}."
    print(summary, file=sys.stderr)
    if warning := excess_alerts(bundle, tally.alerts, tally.scored):
        print(warning, file=sys.stderr)
    if bundle.card.simulated:
        print("This model was trained on simulated data.", file=sys.stderr)


def explain(
    file: Table,
    model: Model,
    row: Annotated[int, typer.Option(help="Which row, counted from 1.")] = 1,
    history: History = None,
    join: JoinFiles = None,
    day_first: DayFirst = None,
    time_zone: TimeZone = None,
    decimal_comma: DecimalComma = None,
    as_json: Json = False,
) -> None:
    """Show why one row scored as it did."""
    from trustguard.models.bundle import load_bundle
    from trustguard.scoring import explanations

    with progress_bars() as progress:
        progress("Explaining")
        bundle = load_bundle(model).reading(
            day_first=day_first, time_zone=time_zone, decimal_comma=decimal_comma
        )
        result = explanations.explain(bundle, file, row=row, history=history, join=join)
    if as_json:
        shown = {name: value for name, value in vars(result).items() if name not in ("schema", "transaction")}
        print_json(result.score_kind.named({**shown, "simulated": result.schema.simulated}))
        return
    verdict = "alert" if result.alert else "no alert"
    kind = result.score_kind
    print(
        f"Row {row:,}: {result.tier} risk, {verdict}. {kind.noun.capitalize()}: {kind.shown(result.score)}."
    )
    for title, facts in (
        ("Raises it", result.reasons),
        ("Lowers it", result.reassurances),
        ("Check", result.problems),
    ):
        if facts:
            print(f"{title}: {'; '.join(facts)}.")
    if result.history_rows == 0:
        print("The account has no earlier transactions here.")
    if result.schema.simulated:
        print("This model was trained on simulated data.")
    print(f"\nSHAP values, in {result.scale}, from {result.base:.3f} to {result.output:.3f}")
    for part in result.contributions[:_SHOWN_CONTRIBUTIONS]:
        print(f"{part.shap:>+9.3f}  {part.label}: {part.shown}")


def _pairs(options: list[str] | None, usage: str) -> dict[str, str] | None:
    for option in options or ():
        if "=" not in option:
            raise InputError(f"{usage}, not '{option}'.")
    return {left: right for left, _, right in (option.rpartition("=") for option in options or ())} or None


def _formulas(options: list[str] | None) -> dict[str, str] | None:
    formulas: dict[str, str] = {}
    for option in options or ():
        named = re.fullmatch(r"([^=<>!]+)=(?!=)(.*)", option, re.DOTALL)
        if not named:
            raise InputError(f"--feature takes a name and a formula, as in 'Night=hour < 6', not '{option}'.")
        if named[1].strip() in formulas:
            raise InputError(f"Two formulas are called '{named[1].strip()}'. Give one another name.")
        formulas[named[1].strip()] = named[2].strip()
    return formulas or None
