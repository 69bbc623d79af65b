"""The commands that keep the block, watch and allow lists."""

import sys
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from trustguard.cli.audit import reader_context
from trustguard.cli.console import print_json
from trustguard.cli.modelling import DayFirst, Json

if TYPE_CHECKING:
    from trustguard.services.desk.lists import Added

lists = typer.Typer(no_args_is_help=True, help="Block, watch or allow accounts, devices and other entities.")

Name = Annotated[
    Literal["block", "watch", "allow"], typer.Argument(metavar="LIST", help="block, watch or allow.")
]
Values = Annotated[list[str], typer.Argument(metavar="VALUE...")]
Kind = Annotated[
    str, typer.Option("--kind", metavar="KIND", help="Such as account, card, device, ip or phone.")
]
Reason = Annotated[str, typer.Option(metavar="TEXT", help="Kept with the entry, and in the audit log.")]
Until = Annotated[datetime | None, typer.Option(formats=["%Y-%m-%d"], metavar="DAY", help="The last day.")]


@lists.command()
def add(
    name: Name,
    values: Values,
    reason: Reason,
    kind: Kind = "account",
    until: Until = None,
    as_json: Json = False,
) -> None:
    """Put entities on a list. It holds from the next transaction, also in a running server."""
    from trustguard.desk.lists import ListName
    from trustguard.services.context import owner_context
    from trustguard.services.desk.lists import add_typed

    added = add_typed(owner_context(), ListName(name), kind, values, reason, until=until and until.date())
    _tell(name, added, as_json)


@lists.command(name="import")
def import_file(
    name: Name,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A column of values, or a table.")],
    kind: Kind = "",
    reason: Reason = "",
    until: Until = None,
    day_first: DayFirst = None,
    as_json: Json = False,
) -> None:
    """Add a file's entries to a list. A second run adds nothing."""
    from trustguard.desk.lists import ListName
    from trustguard.services.context import owner_context
    from trustguard.services.desk.lists import import_entries

    content, last = file.read_bytes(), until and until.date()
    added = import_entries(
        owner_context(),
        ListName(name),
        file.name,
        content,
        kind=kind,
        reason=reason,
        until=last,
        day_first=day_first,
    )
    _tell(name, added, as_json)


@lists.command()
def remove(name: Name, values: Values, reason: Reason, kind: Kind = "account", as_json: Json = False) -> None:
    """Take entities off a list."""
    from trustguard.services.desk.lists import entries_of, named, remove_entries

    context = reader_context()
    found = [entry for entry in entries_of(context, named(context, kind, values)) if entry.list_name == name]
    removed = remove_entries(context, found, reason)
    if as_json:
        print_json({"list": name, "removed": removed})
    else:
        print(f"Removed from the {name} list: {removed:,} of {len(values):,}.")


@lists.command()
def show(
    name: Name,
    search: Annotated[str, typer.Option(metavar="TEXT", help="Any part of a value or a reason.")] = "",
    as_json: Json = False,
) -> None:
    """A list's entries, the latest first. Card numbers and CNICs are masked."""
    from trustguard.desk.lists import ListName, ListSearch
    from trustguard.services.desk.lists import find_entries

    entries, _ = find_entries(reader_context(), ListSearch(list_name=ListName(name), text=search), size=None)
    rows = [entry.as_row() for entry in entries]
    if as_json:
        print_json(rows)
        return
    for row in rows:
        print(*(row[column] or "" for column in ("kind", "value", "until", "added_by", "reason")), sep="\t")


def _tell(name: str, added: "Added", as_json: bool) -> None:
    if as_json:
        print_json(
            {"list": name, "added": added.changed, "repeated": added.repeated, "expired": added.expired}
        )
    else:
        print(f"The {name} list: {added.words}")
    if added.warning:
        print(f"Warning: {added.warning}", file=sys.stderr)
