"""The `trustguard` command. Commands import what they need when they run, so that each starts quickly."""

import os
import sys

import typer

from trustguard.cli import ingestion, modelling, monitoring
from trustguard.cli.api import serve, tokens
from trustguard.cli.app import app
from trustguard.cli.audit import audit
from trustguard.cli.backup import backup, restore
from trustguard.cli.cases import cases
from trustguard.cli.gan import gan
from trustguard.cli.lists import lists
from trustguard.cli.models import models, products
from trustguard.cli.notifications import notifications, unattended
from trustguard.cli.regulations import regulations
from trustguard.cli.report import report
from trustguard.cli.retraining import retrain
from trustguard.cli.rings import rings
from trustguard.cli.shadow import shadow
from trustguard.cli.side_tables import tables
from trustguard.data.masking import mask_standard_streams
from trustguard.errors import InputError
from trustguard.libraries import preload_xgboost

commands = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
commands.command()(app)
commands.command()(serve)
commands.command()(modelling.simulate)
commands.command()(modelling.train)
commands.command()(modelling.score)
commands.command()(modelling.explain)
commands.command()(report)
commands.command()(gan)
commands.command()(rings)
commands.command()(monitoring.monitor)
commands.command()(monitoring.management_report)
models.command()(shadow)
commands.command()(unattended("ingest")(ingestion.ingest))
commands.command()(unattended("labels")(ingestion.labels))
commands.command()(unattended("retrain")(retrain))
models.command()(monitoring.validation)
commands.add_typer(models, name="models")
commands.add_typer(ingestion.history, name="history")
commands.add_typer(ingestion.uploads, name="uploads")
commands.add_typer(lists, name="lists")
commands.add_typer(tables, name="tables")
commands.add_typer(products, name="products")
commands.add_typer(regulations, name="regulations")
commands.add_typer(cases, name="cases")
commands.add_typer(audit, name="audit")
commands.add_typer(tokens, name="tokens")
commands.add_typer(notifications, name="notifications")
commands.command()(unattended("backup")(backup))
commands.command()(restore)


@commands.callback()
def trustguard(context: typer.Context) -> None:
    """Score transactions for fraud, see why, and get a report that cites regulation."""
    if context.invoked_subcommand in ("train", "score", "explain", "ingest"):
        preload_xgboost()


def main() -> None:
    mask_standard_streams()
    # TensorFlow would otherwise fill standard error with notices as it loads.
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
    try:
        commands()
    except (InputError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
