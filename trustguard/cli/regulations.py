"""`trustguard regulations`: ask and search the library, and add, fetch and remove its documents."""

import sys
import textwrap
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from trustguard.cli.console import print_json, progress_bars
from trustguard.errors import InputError

if TYPE_CHECKING:
    from trustguard.reports.answers.results import Answer
    from trustguard.retrieval.provisions import Provision
    from trustguard.services.regulations.library import DocumentResult, StoredLibrary

regulations = typer.Typer(
    no_args_is_help=True, help="Ask and search regulations and policies, and manage them."
)
AsJson = Annotated[bool, typer.Option("--json", help="Print only JSON.")]


@regulations.command()
def ask(
    question: Annotated[
        str | None, typer.Argument(help="Without one, each line of standard input is a question.")
    ] = None,
    after: Annotated[
        list[str] | None, typer.Option(help="An earlier question that it may follow up. Repeat it for more.")
    ] = None,
    chat: Annotated[
        bool, typer.Option("--chat", help="Let each line of standard input follow up the lines before it.")
    ] = False,
    case: Annotated[int | None, typer.Option(min=1, max=10**9, help="The case that it is about.")] = None,
    llm: Annotated[
        bool | None,
        typer.Option("--llm/--no-llm", help="Send the question and its provisions to the LLM writer."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Give a short answer, then the provisions that it comes from."""
    from trustguard.services.context import OWNER, Context
    from trustguard.services.desk.questions import ask_about_case
    from trustguard.services.regulations.answers import ask_library
    from trustguard.workspace.folder import own_or_blank_workspace

    context, earlier = Context(OWNER, own_or_blank_workspace()), list(after or ())
    answer_to = partial(ask_about_case, context, case) if case else partial(ask_library, context)
    _indexed_library()
    for asked in [question] if question is not None else filter(None, map(str.strip, sys.stdin)):
        answer = answer_to(asked, earlier, llm=llm)
        if as_json:
            print_json(answer.as_json())
        else:
            heading = f"> {asked}\n\n" if question is None else ""
            print(heading + _answer_text(answer), end="\n\n" if heading else "\n", flush=True)
        if chat:
            earlier.append(asked)


@regulations.command()
def search(
    query: Annotated[
        str | None, typer.Argument(help="Without one, each line of standard input is a query.")
    ] = None,
    limit: Annotated[int, typer.Option(min=1, max=20, help="The most hits for a query.")] = 5,
    as_json: AsJson = False,
) -> None:
    """Find the provisions that answer a question."""
    library = _indexed_library().library
    for asked in [query] if query is not None else filter(None, map(str.strip, sys.stdin)):
        hits, lacking = library.search(asked, limit), library.lacking(asked)
        if as_json:
            missing = [
                {"title": each.title, "source": each.source, "notice": each.notice} for each in lacking
            ]
            print_json({"query": asked, "hits": hits} | ({"missing": missing} if missing else {}))
            continue
        notices = [textwrap.fill(each.notice, 100, break_on_hyphens=False) for each in lacking]
        heading = [f"> {asked}"] if hits and not query else []
        answers = [*map(_hit_text, hits)] or [f"Nothing in the library answers: {asked}"]
        print("\n\n".join([*heading, *notices, *answers]))


@regulations.command()
def add(
    files: Annotated[list[Path], typer.Argument(help="PDF, Markdown or text files.")],
    replace: Annotated[
        bool, typer.Option("--replace", help="Replace a different document of the same name without asking.")
    ] = False,
) -> None:
    """Index documents in the workspace. A new version of an earlier one with its name replaces it."""
    from trustguard.retrieval.documents import read_file
    from trustguard.services.context import owner_context
    from trustguard.services.regulations.library import DocumentResult, add_documents, settle_clash

    def settled(outcome: DocumentResult) -> DocumentResult:
        if not outcome.clash:
            return outcome
        if replace or (sys.stdin.isatty() and typer.confirm(f"{outcome.message} Replace it?", err=True)):
            return settle_clash(owner_context(), outcome.clash, keep_both=False)
        return DocumentResult(
            outcome.name, f"{outcome.message} Rename the file, or give --replace.", failed=True
        )

    given = [(path.name, partial(read_file, path)) for path in dict.fromkeys(files)]
    with progress_bars() as progress:
        outcomes = add_documents(owner_context(), given, progress=progress)
    _finish([settled(outcome) for outcome in outcomes])


@regulations.command()
def fetch() -> None:
    """Download the catalogued PDFs that are missing from their issuers' sites, and index them."""
    from trustguard.services.context import owner_context
    from trustguard.services.regulations.library import fetch_official, stored_library

    with progress_bars() as progress:
        outcomes = fetch_official(owner_context(), progress=progress)
    if not outcomes:
        print("There is nothing to fetch.")
    for edition in stored_library(owner_context()).missing:
        if not edition.address:
            print(f"No address is known for {edition.short_title}. Get it from the issuer and add the file.")
    _finish(outcomes)


@regulations.command()
def remove(name: Annotated[str, typer.Argument(help="The file's name, as `list` gives it.")]) -> None:
    """Take an added document out of the library."""
    from trustguard.services.context import owner_context
    from trustguard.services.regulations.library import remove_document

    print(remove_document(owner_context(), name).message)


@regulations.command("list")
def list_documents(as_json: AsJson = False) -> None:
    """The documents in the library, with their editions."""
    stored = _open_library()
    listed = [
        {"document": document.name, "origin": stored.origin(document)}
        | {
            name: getattr(document, name)
            for name in ("title", "issuer", "edition", "pages", "official", "notice")
        }
        for document in stored.library.documents
    ]
    if as_json:
        print_json(listed)
        return
    for row in listed:
        text = f"full text, {row['origin']}" if row["official"] else "model-written digest only"
        state = f"{row['edition'] or 'undated'}; {text}. {row['notice']}".rstrip()
        print(row["document"], row["title"], state, sep="\n  ")
    if stored.library.missing:
        missing = (f"{document.title}: get it from {document.source}" for document in stored.library.missing)
        print("\nNot in the library", *missing, sep="\n  ")


def _open_library() -> "StoredLibrary":
    from trustguard.services.context import OWNER, Context
    from trustguard.services.regulations.library import stored_library
    from trustguard.workspace.folder import own_or_blank_workspace

    current = stored_library(Context(OWNER, own_or_blank_workspace()))
    for problem in current.problems:
        print(f"Left out of the regulations folder: {problem}", file=sys.stderr)
    return current


def _indexed_library() -> "StoredLibrary":
    from trustguard.retrieval.search.encoders import KEYWORDS_ONLY

    current = _open_library()
    with progress_bars() as progress:
        has_models = current.library.prepare(progress)
    if not has_models:
        print(KEYWORDS_ONLY, file=sys.stderr)
    return current


def _finish(outcomes: list["DocumentResult"]) -> None:
    """Index what was stored, whatever happened to the other files."""
    stored = [outcome.message for outcome in outcomes if not outcome.failed]
    if stored:
        print("\n".join(stored), flush=True)
        _indexed_library()
    if failures := [outcome.message for outcome in outcomes if outcome.failed]:
        raise InputError("\n".join(failures))


def _answer_text(answer: "Answer") -> str:
    """A quotation is the answer, so it is printed once, under its source."""
    worded = " ".join(f"{claim.text} [{claim.citation}]" for claim in answer.wording)
    opening = [
        f"Read as: {answer.read_as}" if answer.follows else "",
        *answer.facts,
        worded and f"{worded} (Worded by {answer.writer}.)",
    ]
    sources = [
        (f"[{number}] " if worded else "") + _hit_text(excerpt.whole)
        for number, excerpt in enumerate(answer.excerpts, 1)
    ]
    closing = [
        answer.superseded,
        *(document.notice for document in answer.missing),
        *answer.notices,
        "" if answer.text else f"Nothing in the library answers: {answer.question}",
    ]
    wrap = partial(textwrap.fill, width=100, break_on_hyphens=False)
    return "\n\n".join(filter(None, (*map(wrap, opening), *sources, *map(wrap, closing))))


def _hit_text(hit: "Provision") -> str:
    edition = f" ({hit.edition})" if hit.edition else ""
    summary = "" if hit.official else " [model-written summary, not the official text]"
    paragraphs = (
        textwrap.fill(text, 100, initial_indent="  ", subsequent_indent="  ")
        for text in hit.text.splitlines()
    )
    return "\n".join([f"{hit.short_title}{edition}, {hit.place}{summary}", *paragraphs])
