"""`trustguard notifications`, and the reporting that every unattended command shares."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Annotated

import typer

from trustguard.cli.audit import reader_context
from trustguard.cli.console import print_json
from trustguard.cli.modelling import Json
from trustguard.errors import InputError

notifications = typer.Typer(no_args_is_help=True, help="Tell a webhook, e-mail or chat what happens.")
Name = Annotated[str, typer.Argument(help="The channel's name, such as 'fraud desk'.")]
UNDELIVERED = 3
SECONDS_AFTER_A_COMMAND, SECONDS_TO_SEND = 15, 50


@notifications.command()
def add(
    name: Name,
    address: Annotated[
        str, typer.Argument(help="A webhook's or an Apprise address. With -, it is read from standard input.")
    ],
    on: Annotated[
        list[str] | None,
        typer.Option(metavar="TOPIC", help="alerts, decisions, deadlines or failures. By default, all."),
    ] = None,
) -> None:
    """Switch a channel on. For a webhook, print the signing secret, which is not shown again."""
    from trustguard.services.admin.notifications import add_channel
    from trustguard.services.context import owner_context
    from trustguard.workspace.outbox import Topic

    secret = add_channel(
        owner_context(), name, sys.stdin.readline() if address == "-" else address, on or list(Topic)
    )
    print("The channel is on. Try it with `trustguard notifications test NAME`.", file=sys.stderr)
    if secret:
        print(secret)


@notifications.command(name="list")
def list_channels(as_json: Json = False) -> None:
    """Each channel, with what it has not delivered."""
    from trustguard.services.admin import notifications as service

    found = [
        {"name": each.channel.name, "service": each.channel.service, "topics": each.channel.topics}
        | {"waiting": each.waiting, "failed": each.failed, "problem": each.problem}
        for each in service.list_channels(reader_context())
    ]
    if as_json:
        print_json(found)
        return
    for each in found:
        print(
            "{name}\t{service}\t{waiting:,} waiting\t{failed:,} given up".format(**each),
            each["problem"] or "",
            sep="\t",
        )


@notifications.command()
def remove(name: Name) -> None:
    """Switch a channel off, and forget its address."""
    from trustguard.services.admin.notifications import remove_channel

    remove_channel(reader_context(), name)
    print(f"Removed '{name}'.")


@notifications.command(name="test")
def try_channel(name: Name) -> None:
    """Send a test now. Exits with 3 if it does not arrive."""
    from trustguard.services.admin.notifications import send_test

    if problem := send_test(reader_context(), name, wait=True):
        print(f"The test was not delivered. {problem}", file=sys.stderr)
        raise typer.Exit(UNDELIVERED)
    print("The test was delivered.")


@notifications.command()
def send(
    again: Annotated[
        bool, typer.Option("--again", help="Retry everything now, even what was given up.")
    ] = False,
) -> None:
    """Look for deadlines and killed runs, and send what is due. Exits with 3 while a channel is failing."""
    from trustguard.services.admin import notifications as service
    from trustguard.services.unattended.delivery import deliver

    context = reader_context()
    for each in service.list_channels(context) if again else ():
        service.send_again(context, each.channel.name)
    deliver(context.workspace, SECONDS_TO_SEND)
    failing = [each for each in service.list_channels(context) if each.problem and each.waiting]
    for each in failing:
        print(f"'{each.channel.name}' has {each.waiting:,} waiting. {each.problem}", file=sys.stderr)
    if failing:
        raise typer.Exit(UNDELIVERED)


@contextmanager
def unattended(command: str) -> Iterator[None]:
    """The channels hear if this command fails or is killed, and it sends what is due as it ends."""
    from trustguard.workspace import outbox

    workspace = None
    with suppress(InputError, OSError):  # The command itself says what is wrong with the workspace.
        found = reader_context().workspace
        with found.reading() as connection:
            workspace = found if outbox.listening(connection) else None
    if workspace is None:
        yield
        return
    from trustguard.services.unattended import delivery, watchdog

    try:
        with watchdog.marked_as_running(workspace, command):
            yield
    except Exception as error:
        if isinstance(error, typer.Exit):
            cause = f"It exited with {error.exit_code}."
        else:
            known = isinstance(error, InputError | OSError)
            cause = (
                str(error)
                if known
                else f"It met a fault ({type(error).__name__}). Its output has the details."
            )
        watchdog.report_failure(workspace, command, cause)
        raise
    finally:
        if not isinstance(sys.exception(), KeyboardInterrupt):
            sys.stdout.flush()
            with suppress(InputError):
                delivery.deliver(workspace, SECONDS_AFTER_A_COMMAND)
