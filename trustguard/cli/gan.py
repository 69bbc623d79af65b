"""`trustguard gan`: made-up frauds from a file, and whether they help."""

import sys
from typing import Annotated

import typer

from trustguard.cli.console import print_json, progress_bars
from trustguard.cli.modelling import (
    DayFirst,
    DecimalComma,
    FraudValue,
    Json,
    Label,
    LegitValue,
    OutTable,
    Seed,
    Table,
    TimeZone,
)


def gan(
    file: Table,
    out: OutTable,
    rows: Annotated[int, typer.Option(min=1, help="How many frauds to generate.")] = 1000,
    recipe: Annotated[str, typer.Option(help="default or ffd.")] = "default",
    epochs: Annotated[int | None, typer.Option(help="By default, as many as suit the data.")] = None,
    label: Label = None,
    fraud_value: FraudValue = None,
    legit_value: LegitValue = None,
    day_first: DayFirst = None,
    time_zone: TimeZone = None,
    decimal_comma: DecimalComma = None,
    verdict: Annotated[
        bool, typer.Option("--verdict", help="Also test whether a GAN helps a model.")
    ] = False,
    legit_weight: Annotated[
        float, typer.Option(min=1, help="For the verdict: how many legitimate rows each one stands for.")
    ] = 1.0,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Learn from every fraud in a file, and write made-up frauds in its columns."""
    from trustguard.balancing.gan.synthesis import synthesise
    from trustguard.data.corrections import corrected
    from trustguard.data.reading import read_table
    from trustguard.data.roles import infer_schema
    from trustguard.data.writing import check_writable, protect_inputs, write_table

    protect_inputs(out, file)
    check_writable(out)
    with progress_bars() as progress:
        progress("Reading")
        frame = read_table(file)
        schema = infer_schema(frame, label=label, legit_weight=legit_weight)
        schema = corrected(
            schema,
            frame,
            fraud_value=fraud_value,
            legit_value=legit_value,
            day_first=day_first,
            time_zone=time_zone,
            decimal_comma=decimal_comma,
        )
        made = synthesise(
            frame, rows, schema=schema, recipe=recipe, epochs=epochs, seed=seed, progress=progress
        )
        write_table(made.rows, out)
        judged = None
        if verdict:
            from trustguard.models.evaluation.gan_verdict import gan_verdict

            judged = gan_verdict(frame, schema, gan_recipe=recipe, seed=seed, progress=progress)
    best, fidelity = made.checkpoint, made.checkpoint.fidelity
    learnt = best.generator.encoder.frauds.height
    print(f"Wrote {rows:,} generated frauds to {out}, learnt from {learnt:,} real ones.", file=sys.stderr)
    if as_json:
        measures = {**vars(fidelity), "mean_ks": fidelity.mean_ks, "faults": fidelity.faults}
        answer = judged and {"headline": judged.headline, **vars(judged)}
        print_json(
            {"rows": rows, "learnt": learnt, "epoch": best.epoch, "fidelity": measures, "verdict": answer}
        )
        return
    print(
        f"Kept epoch {best.epoch:,}. Against the frauds it learnt from: "
        f"detection AUC {fidelity.detection:.2f} (0.5 is ideal), mean KS {fidelity.mean_ks:.2f}, "
        f"correlation error {fidelity.correlation_error:.2f}, "
        f"distance {fidelity.distance:.2f} (well below 1 is copying)."
    )
    for line in (*fidelity.faults, *([judged.headline, *judged.reasons] if judged else [])):
        print(line)
