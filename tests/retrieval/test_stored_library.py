"""The library in a workspace: its services, its index and its commands."""

import json
import os
import shutil
import subprocess
import sys
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from unittest.mock import Mock

import pytest
from typer.testing import CliRunner

from trustguard.cli import commands
from trustguard.errors import InputError
from trustguard.retrieval.library import Library
from trustguard.retrieval.search.encoders import KEYWORDS_ONLY, Encoders
from trustguard.services.context import OWNER, Actor, Clearance, Context, NotAllowed, owner_context
from trustguard.services.regulations.library import (
    add_document,
    fetch_official,
    library,
    remove_document,
    settle_clash,
    stored_library,
)
from trustguard.workspace import audit, documents
from trustguard.workspace.folder import demo_workspace

CALL_BACK = "When does the fraud desk telephone the customer?"


@pytest.fixture
def context(folder):
    return owner_context()


@pytest.fixture
def embedded(monkeypatch):
    """The texts that the real model is given."""
    texts, embed = [], Encoders.embed
    monkeypatch.setattr(Encoders, "embed", lambda self, batch: texts.extend(batch) or embed(self, batch))
    return texts


def held(context):
    return [document.name for document in library(context).documents if document.official]


def test_changes_embed_only_what_is_new(context, rules, policy, embedded):
    add_document(context, "rules.pdf", rules)
    add_document(context, "policy.md", policy)
    assert "20 minutes" in library(context).search(CALL_BACK)[0].text

    embedded.clear()
    outcome = add_document(context, "policy.md", policy.replace(b"20 minutes", b"45 minutes"))
    texts = [hit.text for hit in library(context).search(CALL_BACK)]
    assert outcome.message.startswith("Replaced policy.md")
    assert "45 minutes" in texts[0]
    assert "20 minutes" not in " ".join(texts)
    assert [text for text in embedded if "courier" in text or "twelve" in text] == []

    remove_document(context, "policy.md")
    assert "policy.md" not in [hit.document for hit in library(context).search(CALL_BACK)]
    actions = [row["action"] for row in context.workspace.rows(audit.table.select())]
    assert actions == ["document added", "document added", "document replaced", "document removed"]


OTHER_POLICY = b"# Quayside Bank Leave Policy\n\n1. Tellers get twenty days of leave a year."


def titles(context):
    return {each.name: each.title.split()[-2] for each in library(context).documents if each.official}


@pytest.mark.parametrize(
    ("keep_both", "expected"),
    [(True, {"policy.md": "Fraud", "policy (2).md": "Leave"}), (False, {"policy.md": "Leave"})],
)
def test_a_different_document_of_the_same_name_waits_for_a_choice(context, policy, keep_both, expected):
    add_document(context, "policy.md", policy)
    outcome = add_document(context, "policy.md", OTHER_POLICY)
    assert outcome.failed
    assert titles(context) == {"policy.md": "Fraud"}
    for _ in range(2):
        settle_clash(context, outcome.clash, keep_both=keep_both)
        assert titles(context) == expected


def test_the_same_title_over_other_words_is_a_different_document(context, folder, policy):
    (folder / "policy.md").write_bytes(policy)
    assert add_document(context, "policy.md", OTHER_POLICY.replace(b"Leave", b"Fraud")).clash


def test_a_choice_replaces_only_the_document_that_it_was_about(context, policy):
    add_document(context, "policy.md", policy)
    clash = add_document(context, "policy.md", OTHER_POLICY).clash
    add_document(context, "policy.md", policy.replace(b"20 minutes", b"45 minutes"))
    with pytest.raises(InputError, match="changed meanwhile"):
        settle_clash(context, clash, keep_both=False)
    assert titles(context) == {"policy.md": "Fraud"}


def test_the_command_replaces_a_different_document_only_when_told_to(context, policy, tmp_path):
    add_document(context, "policy.md", policy)
    (tmp_path / "policy.md").write_bytes(OTHER_POLICY)
    assert "give --replace" in str(invoke("add", tmp_path / "policy.md").exception)
    assert titles(context) == {"policy.md": "Fraud"}
    assert "Replaced policy.md" in invoke("add", tmp_path / "policy.md", "--replace").stdout
    assert titles(context) == {"policy.md": "Leave"}


def test_the_same_text_is_held_once(context, rules, rules_source, typeset):
    add_document(context, "one.pdf", rules)
    for copy in (rules, typeset(rules_source, header="Intranet copy")):
        assert (
            add_document(context, "two.pdf", copy).message == "two.pdf is already in the library, as one.pdf."
        )
    assert held(context) == ["one.pdf"]


def test_a_failed_replacement_keeps_the_old_document(context, rules, policy, monkeypatch):
    add_document(context, "rules.pdf", rules)
    with pytest.raises(InputError, match="damaged"):
        add_document(context, "rules.pdf", rules[:500])
    monkeypatch.setattr(documents, "add", Mock(side_effect=KeyboardInterrupt))
    with pytest.raises(KeyboardInterrupt):
        add_document(context, "policy.md", policy, replaces="rules.pdf")
    assert held(context) == ["rules.pdf"]
    assert stored_library(context).added[0].path.read_bytes() == rules


def test_interrupted_indexing_goes_on_where_it_stopped(context, embedded, monkeypatch):
    monkeypatch.setattr("trustguard.retrieval.search.vectors._BATCH_SIZE", 2)
    duties = [
        f"{n}. Tellers count the {fruit} daily." for n, fruit in enumerate(["figs", "plums", "pears"], 1)
    ]
    add_document(context, "duties.txt", "\n".join(duties).encode())

    def interrupt(stage, fraction=None):
        if fraction:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        library(context).prepare(interrupt)
    assert len(embedded) == 2
    assert library(context).search("Who counts the plums?")[0].provision == "para 2"
    assert len(embedded) == len(set(embedded))


@pytest.mark.parametrize("pattern", ["*/chroma.sqlite3", "**/*.bin", "**/*"])
def test_a_damaged_index_is_built_again(context, policy, tmp_path, pattern):
    add_document(context, "policy.md", policy)
    library(context).prepare()
    copy = shutil.copytree(context.workspace.folder / "regulations" / "index", tmp_path / "index")
    files = [path for path in (copy / "chroma").glob(pattern) if path.is_file()]
    assert files
    for path in files:
        path.write_bytes(b"damaged" * 100)
    again = Library([library(context).document("policy.md")], catalogue=(), index=copy)
    assert "20 minutes" in again.search(CALL_BACK)[0].text


def test_an_index_of_another_model_is_built_again(context, policy, tmp_path, embedded, monkeypatch):
    add_document(context, "policy.md", policy)
    counts = []
    for model in ("old", "old", "new"):
        monkeypatch.setattr("trustguard.retrieval.search.vectors.EMBEDDING", model)
        Library([library(context).document("policy.md")], catalogue=(), index=tmp_path / "index").prepare()
        counts.append(sum("courier" in text for text in embedded))
    assert counts == [1, 1, 2]


def test_a_running_process_sees_what_a_command_adds(context, policy, tmp_path):
    assert "policy.md" not in [hit.document for hit in library(context).search(CALL_BACK)]
    (tmp_path / "policy.md").write_bytes(policy)
    # Once the models are cached the hub is not needed, so an address that leads nowhere changes nothing.
    done = trustguard("add", tmp_path / "policy.md", HF_ENDPOINT="nowhere://")
    assert (done.returncode, done.stderr) == (0, "")
    assert "20 minutes" in library(context).search(CALL_BACK)[0].text


def test_the_demo_shares_the_users_library(context, policy):
    add_document(Context(OWNER, demo_workspace()), "policy.md", policy)
    assert held(context) == held(Context(OWNER, demo_workspace())) == ["policy.md"]


def test_an_analyst_may_read_but_not_change(context, policy):
    add_document(context, "policy.md", policy)
    analyst = Context(Actor("analyst", Clearance.ANALYST), context.workspace)
    for change in (
        partial(add_document, analyst, "other.md", b"1. Pay."),
        partial(remove_document, analyst, "policy.md"),
        partial(fetch_official, analyst),
        partial(
            settle_clash, analyst, add_document(context, "policy.md", OTHER_POLICY).clash, keep_both=True
        ),
    ):
        with pytest.raises(NotAllowed):
            change()
    assert held(analyst) == ["policy.md"]


def test_files_dropped_in_the_folder_come_and_go(context, folder, rules):
    (folder / "Download (1).PDF").write_bytes(rules)
    (folder / "broken.pdf").write_bytes(rules[:500])
    (folder / "README.md").write_text("About this folder.")
    assert held(context) == ["Download (1).PDF"]
    assert library(context).provision("harbour", "Regulation 1, para 2").official
    assert [problem.split()[0] for problem in stored_library(context).problems] == ["broken.pdf"]
    with pytest.raises(InputError, match="regulations folder"):
        remove_document(context, "Download (1).PDF")
    (folder / "Download (1).PDF").unlink()
    assert not library(context).provision("harbour", "Regulation 1, para 2").official


@pytest.fixture
def issuer(folder, tmp_path):
    """The file that a local server gives at the catalogue's address."""
    (site := tmp_path / "site").mkdir()
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=site)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        catalogue, address = folder / "catalogue.toml", f"http://127.0.0.1:{server.server_port}/C1.pdf"
        catalogue.write_text(catalogue.read_text().replace('address = ""', f'address = "{address}"'))
        yield site / "C1.pdf"
        server.shutdown()


def test_fetching_brings_the_official_text_once(issuer, context, rules):
    issuer.write_bytes(rules)
    assert held(context) == []
    assert [outcome.failed for outcome in fetch_official(context)] == [False]
    assert library(context).provision("harbour", "Regulation 1, para 2").official
    assert (held(context), fetch_official(context)) == (["harbour.pdf"], [])


def test_a_fetched_later_edition_is_not_taken_for_the_catalogued_one(issuer, context, typeset, rules_source):
    issuer.write_bytes(typeset(rules_source.replace("2021", "2024")))
    assert "not the text of the 2021-03-03 edition" in fetch_official(context)[0].message
    assert [edition.key for edition in stored_library(context).missing] == ["harbour"]


@pytest.mark.parametrize(
    ("served", "message"),
    [(None, "404"), (b"<html>Sign in</html>", "other than a PDF"), (b"%PDF-1.4 cut", "damaged")],
)
def test_a_failed_fetch_says_why_and_stores_nothing(issuer, context, served, message):
    if served:
        issuer.write_bytes(served)
    (outcome,) = fetch_official(context)
    assert outcome.failed
    assert message in outcome.message
    assert held(context) == []


def trustguard(*arguments, **environment):
    command = [sys.executable, "-m", "trustguard", "regulations", *arguments]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, check=False)


def invoke(*arguments, **options):
    return CliRunner().invoke(commands, ["regulations", *map(str, arguments)], **options)


def test_the_commands(context, rules, tmp_path):
    (tmp_path / "rules.pdf").write_bytes(rules)
    added = invoke("add", tmp_path / "missing.pdf", tmp_path / "rules.pdf")
    assert "Added rules.pdf" in added.stdout
    assert "There is no file" in str(added.exception)

    lines = invoke(
        "search", "--json", input="How long are records kept?\n\nmango pickle\n"
    ).stdout.splitlines()
    first, second = map(json.loads, lines)
    hit = first["hits"][0]
    assert (hit["document"], hit["provision"], hit["page"], hit["official"]) == (
        "rules.pdf",
        "Regulation 2",
        3,
        True,
    )
    assert second == {"query": "mango pickle", "hits": []}
    assert json.loads(invoke("list", "--json").stdout)[0]["origin"] == "added"

    assert "Removed rules.pdf" in invoke("remove", "rules.pdf").stdout
    assert "model-written summary" in invoke("search", "How long are records kept?").stdout
    assert "digest only" in invoke("list").stdout


def test_without_the_models_the_command_says_so(folder, tmp_path):
    done = trustguard(
        "search", "tipping off", "--json", HF_HUB_CACHE=str(tmp_path / "empty"), HF_HUB_OFFLINE="1"
    )
    assert done.stderr.strip() == KEYWORDS_ONLY
    assert json.loads(done.stdout)["hits"][0]["provision"] == "Regulation 1, para 2"


def test_a_lookup_loads_no_model(folder):
    script = """
import sys
from trustguard.services.regulations.library import library
from trustguard.services.context import owner_context
assert library(owner_context()).provision("harbour", "Regulation 1, para 2")
print([name for name in ("tokenizers", "chromadb", "pypdfium2") if name in sys.modules])"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"
