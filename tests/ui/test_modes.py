"""No slip in the secrets turns a team's server or a public demo into one with no sign-in."""

import os
import shutil
from unittest.mock import patch

import pytest
import streamlit as st
from streamlit.runtime.secrets import Secrets
from streamlit.testing.v1.util import patch_config_options

from trustguard.errors import InputError
from trustguard.ui.auth.local import TEAM_SECRETS
from trustguard.ui.auth.modes import Mode, server_mode

SECRET = "zq7Hidden"
TEAM = f"""\
TRUSTGUARD_ADMIN = "first@bank.example"
[auth]
redirect_uri = "https://bank.example/oauth2callback"
cookie_secret = "{SECRET}-cookie"
client_id = "trustguard"
client_secret = "{SECRET}-client"
server_metadata_url = "https://login.bank.example/"
"""
SIGN_IN = TEAM.partition("\n")[2]
DEMO = "TRUSTGUARD_DEMO = true\n"


@pytest.fixture
def start(tmp_path, monkeypatch):
    """The mode of a server that starts with these secrets, or its refusal. None stands for no file."""
    file = tmp_path / "secrets.toml"

    def started(secrets, *, port=8501, **environment):
        file.unlink(missing_ok=True)
        if secrets is not None:
            file.write_bytes(secrets.encode() if isinstance(secrets, str) else secrets)
        monkeypatch.setattr(st, "secrets", Secrets())
        options = {"secrets.files": [str(file)], "server.port": port}
        with patch.dict(os.environ, environment), patch_config_options(options):
            try:
                return server_mode()
            except InputError as error:
                assert SECRET not in str(error)
                return str(error)

    monkeypatch.setattr("streamlit.watcher.path_watcher.watch_file", lambda *_, **__: None)
    return started


def slips(text):
    for at in range(len(text) - 1):
        yield text[:at] + text[at + 1 :]
        yield text[:at] + text[at + 1] + text[at] + text[at + 2 :]
        yield text[:at] + "x" + text[at:]


@pytest.mark.parametrize(("secrets", "mode"), [(TEAM, Mode.TEAM), (DEMO, Mode.DEMO)], ids=["team", "demo"])
def test_no_slip_of_one_key_changes_the_mode_even_at_a_first_start(start, tmp_path, secrets, mode):
    assert start(secrets) is mode
    for mistyped in slips(secrets):
        shutil.rmtree(tmp_path / "state", ignore_errors=True)
        outcome = start(mistyped)
        assert outcome is mode or not isinstance(outcome, Mode), mistyped


@pytest.mark.parametrize(
    ("secrets", "told"),
    [
        (TEAM.replace('-cookie"', "-cookie"), "not valid TOML (at line 4)"),
        (TEAM.encode("utf-16"), "Save it as UTF-8"),
        (TEAM.encode("utf-8-sig"), "byte order mark"),
        (SIGN_IN.replace("[auth]", "[Auth]"), "redirect_uri is under [Auth]"),
        (SIGN_IN.replace("[auth]\n", ""), "needs it under [auth]"),
        (SIGN_IN.replace("[auth]", "[[auth]]"), "must be a section"),
        (SIGN_IN, "Set TRUSTGUARD_ADMIN"),
        (SIGN_IN + 'TRUSTGUARD_ADMIN = "first@bank.example"', "Move it above the first section"),
        (TEAM.replace("cookie_secret", "cookie_secert"), "[auth] in secrets.toml needs cookie_secret"),
        (
            TEAM.replace("client_id", "[auth.google]\nclient-id"),
            "[auth.google] in secrets.toml needs client_id",
        ),
        (TEAM.partition("\n")[0], "TRUSTGUARD_ADMIN is set, but there is no sign-in"),
        (TEAM_SECRETS, "the manual's example"),
        (DEMO + TEAM, "exclude one another"),
        ("TRUSTGUARD_LOCAL = true\n" + TEAM, "exclude one another"),
        (
            f'TRUSTGUARD_DATABSE_URL = "postgresql://u:{SECRET}@db/x"\n' + TEAM,
            "Write TRUSTGUARD_DATABASE_URL",
        ),
        ("TRUSTGAURD_DEMO = true", "Write TRUSTGUARD_DEMO"),
        ("TRUSTGUARD_OPEN_TO_EVERYONE = true", "is no setting"),
        ('TRUSTGUARD_DEMO = "ture"', "TRUSTGUARD_DEMO cannot be used"),
        ("[TRUSTGUARD_DEMO]", "takes one value"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) and "\n" not in value else "",
)
def test_the_host_is_told_what_to_correct(start, secrets, told):
    assert told in start(secrets)


def test_a_misspelt_variable_is_refused_too(start):
    assert "Write TRUSTGUARD_DEMO" in start(None, TRUSTGUARD_DEOM="1")


def test_what_other_programs_keep_there_is_left_alone(start):
    theirs = 'OPENAI_API_KEY = "key"\n[gcp_service_account]\nclient_id = "1"\nclient_secret = "2"'
    assert (
        start(theirs, TRUSTGUARD_PORT="tcp://10.0.0.1:80", TRUSTGUARD_SERVICE_HOST="10.0.0.1") is Mode.LOCAL
    )


@pytest.mark.parametrize(
    ("secrets", "missing"), [(TEAM, "[auth]"), (DEMO, "TRUSTGUARD_DEMO")], ids=["team", "demo"]
)
def test_secrets_that_vanish_close_the_port_until_its_host_says_local(start, tmp_path, secrets, missing):
    start(f'TRUSTGUARD_HOME = "{tmp_path / "elsewhere"}"\n{secrets}')
    for gone in (None, ""):
        assert f"{missing} is now missing" in start(gone)
    assert start(None, port=8600) is Mode.LOCAL
    assert start(None, TRUSTGUARD_LOCAL="true") is Mode.LOCAL
    assert start(None) is Mode.LOCAL


def test_a_server_that_cannot_remember_its_mode_lets_nobody_in(start, tmp_path):
    (tmp_path / "state").write_text("a file, where a folder is needed")
    assert "Set XDG_STATE_HOME" in start(TEAM)
