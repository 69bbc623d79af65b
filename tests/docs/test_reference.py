"""The manual's links lead somewhere, and it names every command, option, function and setting."""

import re

import pytest
from typer.main import get_command

import trustguard
from tests.docs.manual import PAGES, text_of
from trustguard.cli import commands
from trustguard.workspace.settings import Settings

SETTINGS = {f"TRUSTGUARD_{name.upper()}" for name in Settings.model_fields}
SETTINGS_OF_THE_TESTS = {"TRUSTGUARD_SHARED", "TRUSTGUARD_TEST_POSTGRESQL"}


def anchors(page):
    headings = re.findall(r"^#+ (.+)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def commands_of(group):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from ((f"{name} {inner}", leaf) for inner, leaf in commands_of(command))
        else:
            yield name, command


COMMANDS = dict(commands_of(get_command(commands)))


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text_of(page)):
        target = PAGES[page].parent / path if path else PAGES[page]
        assert target.exists()
        assert not anchor or anchor in anchors(target)


def test_the_readme_leads_to_every_page():
    assert set(re.findall(r"\(docs/([\w-]+\.md)\)", text_of("README.md"))) == PAGES.keys() - {"README.md"}


def options_tabled_under(heading):
    section = text_of("cli.md").partition(f"\n### {heading}\n")[2].partition("\n#")[0]
    return " ".join(re.findall(r"^\| ([^|]+)", section, re.MULTILINE)).replace("`", "")


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_is_listed_with_exactly_its_options(name):
    page = text_of("cli.md").replace("[READING]", options_tabled_under("Reading options"))
    synopses = re.findall(rf"(?:^\| |`, )`({name}\b[^`]*)`", page.partition("\n## Python")[0], re.MULTILINE)
    assert synopses
    listed = set(re.findall(r"--[\w-]+", " ".join([*synopses, options_tabled_under(name)])))
    spellings = [{*each.opts, *each.secondary_opts} for each in COMMANDS[name].params]
    options = [each for each in spellings if min(each).startswith("--")]
    assert [option for option in options if not option & listed] == []
    assert listed <= set().union(*options)


def test_every_name_that_the_package_offers_is_listed():
    assert set(trustguard.__all__) <= set(re.findall(r"`(?:trustguard\.)?(\w+)[(`]", text_of("cli.md")))


def test_every_setting_is_listed_and_no_page_names_another():
    named = {page: set(re.findall(r"TRUSTGUARD_\w+", text_of(page))) for page in PAGES}
    assert named["deployment.md"] >= SETTINGS
    assert named["installing.md"] >= SETTINGS_OF_THE_TESTS
    assert set().union(*named.values()) == SETTINGS | SETTINGS_OF_THE_TESTS
