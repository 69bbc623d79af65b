"""The regulations library: what is in it, and adding, fetching and removing documents.

Regulations are real whatever the data, so the demo shares the library of the user's own workspace.
"""

import hashlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import count
from pathlib import Path, PureWindowsPath

from trustguard.errors import InputError, Unavailable
from trustguard.files import replacing
from trustguard.progress import Progress, silent
from trustguard.retrieval.catalogue import Edition, load_catalogue
from trustguard.retrieval.documents import SUFFIXES, is_new_version, read_document, read_file
from trustguard.retrieval.library import Library
from trustguard.retrieval.parsing import ocr
from trustguard.retrieval.provisions import Document, Provision
from trustguard.services.context import Clearance, Context
from trustguard.services.demo.quotas import admitted, check_text, with_deadline
from trustguard.workspace import documents
from trustguard.workspace.documents import STORED_DOCUMENT, StoredDocument
from trustguard.workspace.folder import Workspace, open_workspace
from trustguard.workspace.settings import load_settings


@dataclass(frozen=True)
class StoredLibrary:
    """A workspace's library, with the files that its documents come from."""

    library: Library
    added: tuple[StoredDocument, ...]
    dropped: tuple[StoredDocument, ...]  # those in the deployment's regulations folder
    problems: tuple[str, ...]  # why other files there could not be read

    def named(self, name: str) -> Document | None:
        return next(
            (each.document for each in (*self.added, *self.dropped) if each.document.name == name), None
        )

    def file_of(self, provision: Provision) -> Path | None:
        held = (
            stored for stored in (*self.added, *self.dropped) if stored.document.name == provision.document
        )
        return next((stored.path for stored in held), None) if provision.official else None

    def origin(self, document: Document) -> str:
        if not document.official:
            return "digest"
        return "added" if any(stored.document is document for stored in self.added) else "regulations folder"

    @property
    def missing(self) -> list[Edition]:
        """The catalogued editions of which there is only the digest."""
        summarised = {document.key for document in self.library.documents if not document.official}
        return [edition for edition in self.library.catalogue if edition.key in summarised]


@dataclass(frozen=True)
class NameClash:
    """A file that has been read but not stored, because a different document has its name."""

    document: Document
    content: bytes = field(repr=False)
    held: Document


@dataclass(frozen=True)
class DocumentResult:
    """What happened to one file, as a message for the user."""

    name: str
    message: str
    failed: bool = False
    clash: NameClash | None = None  # for `settle_clash`, once the user has chosen


def library(context: Context) -> Library:
    return stored_library(context).library


def stored_library(context: Context) -> StoredLibrary:
    """The workspace's library. It is cached until any process changes a document."""
    context.require(Clearance.ANALYST)
    workspace, folder = _library_context(context).workspace, load_settings().regulations
    files = [path for path in sorted(folder.glob("*")) if path.suffix.lower() in SUFFIXES and path.is_file()]
    files = [path for path in files if not path.name.upper().startswith(("README", "."))]
    versions = tuple((path, path.stat().st_mtime_ns, path.stat().st_size) for path in files)
    added = tuple(stored.path for stored in documents.listed(workspace))
    if context.actor.sandbox and not added:
        # Visitors who have added nothing share one index, in a workspace that no one can add to.
        workspace = open_workspace(context.actor.sandbox.with_name("library"), demo=False)
    return _load_library(workspace, added, folder, versions)


def add_document(
    context: Context, name: str, content: bytes, *, replaces: str = "", progress: Progress = silent
) -> DocumentResult:
    """Store a document in place of the one called `replaces`, and of an earlier version with its name.

    If a different document has its name, nothing changes and the result holds the `clash`.
    """
    context.require(Clearance.SCIENTIST)
    before, name = stored_library(context), PureWindowsPath(name).name
    with admitted(context.actor, len(content)):
        reading = with_deadline(context.actor, progress)
        document = read_document(content, name, catalogue=before.library.catalogue, progress=reading)
    if twin := next((held for held in before.library.documents if _is_same_text(held, document)), None):
        reads_more = len(document.ocr_pages) > len(twin.ocr_pages) and twin.sha256 == document.sha256
        if not reads_more:
            also = f", as {twin.name}" if twin.name != name else ""
            return DocumentResult(name, f"{name} is already in the library{also}.")
        replaces = replaces or twin.name
    held = before.named(name)
    if held and name != replaces and not is_new_version(held, document):
        message = f"{name} was not added: a different document has that name ({_described(held)})."
        return DocumentResult(name, message, failed=True, clash=NameClash(document, content, held))
    return _store(context, before, document, content, replaces)


def settle_clash(context: Context, clash: NameClash, *, keep_both: bool) -> DocumentResult:
    """Store the file in place of the other document, or beside it as "name (2).pdf"."""
    context.require(Clearance.SCIENTIST)
    current, document = stored_library(context), clash.document
    if any(_is_same_text(held, document) for held in current.library.documents):
        return DocumentResult(document.name, f"{document.name} is already in the library.")
    if keep_both:
        path = PureWindowsPath(document.name)
        names = (f"{path.stem} ({number}){path.suffix}" for number in count(2))
        document = replace(document, name=next(name for name in names if not current.named(name)))
    elif current.named(document.name) not in (None, clash.held):
        raise InputError(f"{document.name} was changed meanwhile. Look at the list, and add the file again.")
    return _store(context, current, document, clash.content, "")


def _store(
    context: Context, before: StoredLibrary, document: Document, content: bytes, replaces: str
) -> DocumentResult:
    owner, name = _library_context(context), document.name
    if replaces:
        _added_document(before, replaces)
    replaced = [stored for stored in before.added if stored.document.name in (name, replaces)]
    check_text(context.actor, [document, *(old.document for old in before.added if old not in replaced)])
    stored = documents.write(owner.workspace, document, content)
    action = "document replaced" if replaced else "document added"
    with owner.changing(Clearance.SCIENTIST, action, name, sha256=document.sha256) as connection:
        for old in replaced:
            documents.remove(connection, old)
        documents.add(connection, stored)
    for old in replaced:
        old.path.unlink(missing_ok=True)
    return DocumentResult(name, _added_message(document, [old.document for old in replaced]))


def add_documents(
    context: Context,
    files: Sequence[tuple[str, Callable[[], bytes]]],
    *,
    replaces: str = "",
    progress: Progress = silent,
) -> list[DocumentResult]:
    """Add files, each given as its name and a way to read it. One failure does not stop the rest."""
    context.require(Clearance.SCIENTIST)
    outcomes: list[DocumentResult] = []
    for name, read in files:
        try:
            if any(earlier.name == name and (earlier.clash or not earlier.failed) for earlier in outcomes):
                raise InputError(f"Two of the files are called {name}. Rename the second and add it again.")
            outcomes.append(add_document(context, name, read(), replaces=replaces, progress=progress))
        except Unavailable:
            raise
        except (InputError, OSError) as error:
            outcomes.append(DocumentResult(name, str(error), failed=True))
    return outcomes


def remove_document(context: Context, name: str) -> DocumentResult:
    context.require(Clearance.SCIENTIST)
    stored = _added_document(stored_library(context), name)
    with _library_context(context).changing(Clearance.SCIENTIST, "document removed", name) as connection:
        documents.remove(connection, stored)
    stored.path.unlink(missing_ok=True)
    return DocumentResult(
        name, f"Removed {name}." + (" The digest stands in for it." if stored.document.key else "")
    )


def fetch_official(context: Context, *, progress: Progress = silent) -> list[DocumentResult]:
    """Download each missing edition that has an address. One failure does not stop the rest."""
    from trustguard.retrieval.documents import download

    context.require(Clearance.SCIENTIST)
    outcomes = []
    for edition in (edition for edition in stored_library(context).missing if edition.address):
        progress(f"Fetching {edition.short_title}")
        try:
            content = download(edition)
            outcomes.append(
                add_document(context, _free_name(context, edition, content), content, progress=progress)
            )
        except Unavailable:
            raise
        except InputError as error:
            outcomes.append(DocumentResult(edition.file, str(error), failed=True))
    return outcomes


def _free_name(context: Context, edition: Edition, content: bytes) -> str:
    """A download never replaces a file of the user's, and another text does not take the edition's name."""
    sha256 = hashlib.sha256(content).hexdigest()
    taken = any(held.official and held.name == edition.file for held in library(context).documents)
    own_name = f"{Path(edition.address).stem}_{sha256[:8]}.pdf"
    return edition.file if sha256 == edition.sha256 and not taken else own_name


def _library_context(context: Context) -> Context:
    return replace(context, workspace=context.actor.own_workspace()) if context.workspace.demo else context


def _added_document(current: StoredLibrary, name: str) -> StoredDocument:
    for stored in current.added:
        if stored.document.name == name:
            return stored
    if any(stored.document.name == name for stored in current.dropped):
        raise InputError(f"{name} comes from the regulations folder. Delete or replace the file there.")
    raise InputError(
        f"No document called {name} has been added. The list of documents gives their file names."
    )


def _is_same_text(held: Document, new: Document) -> bool:
    return held.official and (held.sha256 == new.sha256 or (bool(new.key) and held.key == new.key))


def _described(document: Document) -> str:
    return f"{document.short_title}, edition {document.edition}" if document.edition else document.short_title


def _added_message(document: Document, replaced: list[Document]) -> str:
    done = (
        f"Replaced {' and '.join(old.name for old in replaced)} with"
        if replaced
        else f"Added {document.name}:"
    )
    numbered = len({number for clause in document.clauses for number in clause.trail})
    if numbered:
        parts = f"{numbered:,} numbered {'provision' if numbered == 1 else 'provisions'}"
    else:
        parts = f"cited by {'page' if document.pages else 'heading'}"
    recognised = "Citations now quote its official text." if document.key else ""
    return " ".join(filter(None, (f"{done} {_described(document)}, {parts}.", recognised, document.notice)))


@lru_cache(maxsize=6)
def _load_library(
    workspace: Workspace, stored: tuple[Path, ...], folder: Path, files: tuple[tuple[Path, int, int], ...]
) -> StoredLibrary:
    catalogue, added = load_catalogue(folder), documents.listed(workspace)
    held, problems = list(added), []
    for path, _, _ in files:
        try:
            document = _cached_document(workspace, path, catalogue)
        except (InputError, OSError) as error:
            problems.append(str(error))
            continue
        if not any(
            other.document.name == path.name or _is_same_text(other.document, document) for other in held
        ):
            held.append(StoredDocument(document, path))
    index = workspace.folder / "regulations" / "index"
    found = Library([each.document for each in held], catalogue=catalogue, index=index)
    return StoredLibrary(found, added, tuple(held[len(added) :]), tuple(problems))


def _cached_document(workspace: Workspace, path: Path, catalogue: tuple[Edition, ...]) -> Document:
    """Parse a file of the regulations folder, or read the cached result."""
    content = read_file(path)
    read_with = (path.name, [edition.identity for edition in catalogue], ocr.is_installed())
    mark = hashlib.sha256(content + repr(read_with).encode())
    cached = workspace.folder / "regulations" / "parsed" / f"{mark.hexdigest()}.json"
    with suppress(OSError, ValueError):
        return STORED_DOCUMENT.validate_json(cached.read_bytes())
    document = read_document(content, path.name, catalogue=catalogue)
    with replacing(cached) as scratch:
        scratch.write_bytes(STORED_DOCUMENT.dump_json(document))
    return document
