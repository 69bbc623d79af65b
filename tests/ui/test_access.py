import sys
from urllib.parse import quote

import pytest
from streamlit.testing.v1 import AppTest

from trustguard import shipped
from trustguard.ui.auth.gate import return_address
from trustguard.ui.auth.local import refusal
from trustguard.ui.auth.secrets_file import PROVIDER_KEYS, SITE_KEYS
from trustguard.workspace import roles
from trustguard.workspace.database import now
from trustguard.workspace.folder import own_workspace


def sent(host, origin=None, **others):
    extra = {name.replace("_", "-"): value for name, value in others.items()}
    return {"Host": host, "Origin": f"http://{host}" if origin is None else origin} | extra


@pytest.mark.parametrize(
    ("peer", "host"),
    [("127.0.0.1", "localhost:8501"), ("::1", "[::1]:8501"), ("::ffff:127.0.0.1", "127.0.0.1")],
)
def test_a_browser_on_this_machine_is_let_in(peer, host):
    assert refusal(peer, sent(host)) is None


@pytest.mark.parametrize(
    ("peer", "headers", "reason"),
    [
        ("192.0.2.7", sent("localhost:8501"), "another machine"),
        ("127.0.0.1", sent("bank.example"), "not localhost"),
        ("127.0.0.1", sent("localhost.example:8501"), "not localhost"),
        ("127.0.0.1", sent("127.0.0.1.example"), "not localhost"),
        ("127.0.0.1", sent("[::1"), "not localhost"),
        ("127.0.0.1", {}, "not localhost"),
        ("127.0.0.1", sent("localhost:8501", "http://bank.example"), "own page"),
        ("127.0.0.1", sent("localhost:8501", "http://localhost:3000"), "own page"),
        ("127.0.0.1", sent("localhost:8501", ""), "own page"),
        ("127.0.0.1", sent("localhost", X_Forwarded_For="127.0.0.1"), "proxy"),
        ("127.0.0.1", sent("localhost", Forwarded="for=192.0.2.7"), "proxy"),
        ("127.0.0.1", sent("localhost", X_Real_IP="192.0.2.7"), "proxy"),
        ("127.0.0.1", sent("localhost", Via="1.1 gateway"), "proxy"),
    ],
)
def test_anyone_else_is_told_why_not(peer, headers, reason):
    assert reason in refusal(peer, headers)


@pytest.mark.parametrize("script", sorted((shipped.ROOT / "pages").glob("*.py")), ids=lambda path: path.stem)
def test_a_page_run_without_the_app_asks_a_team_to_sign_in(script, home, monkeypatch):
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])  # Streamlit puts the page there.
    monkeypatch.setenv("TRUSTGUARD_ADMIN", "first@bank.example")
    page = AppTest.from_file(script, default_timeout=60)
    page.secrets["auth"] = dict.fromkeys([*SITE_KEYS, *PROVIDER_KEYS], "text")
    page.run()
    assert [element.type for element in page.main.children.values()] == ["title", "markdown", "button"]
    assert page.title[0].value == "Sign in to TrustGuard"
    assert not home.exists()


@pytest.mark.parametrize("address", ["/", "/case?case=12&workspace=own", "/a?b=%2F%2Fc&b=https://d#e"])
def test_sign_in_leads_back_to_an_address_on_this_site(address):
    assert return_address(quote(address, safe="")) == address


@pytest.mark.parametrize(
    "address",
    ["", "case", "https://a.example", "//a.example", "/\\a.example", "/\t/a.example", "/a\r\nb: c", "/é"],
)
def test_any_other_address_leads_home(address):
    assert return_address(quote(address, safe="")) == "/"


def test_a_teams_workspace_opens_without_sign_in_only_when_its_host_says_so(monkeypatch):
    def page():
        import streamlit as st

        from trustguard.ui.auth.modes import current_actor
        from trustguard.ui.components.widgets import input_errors

        with input_errors():
            st.text(current_actor().name)

    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])
    monkeypatch.setattr("trustguard.ui.auth.local.refusal", lambda *_: None)  # AppTest has no connection.
    with own_workspace().writing() as connection:
        roles.put(connection, roles.Grant("colleague@bank.example", "analyst", "first@bank.example", now()))
    assert "This workspace is a team" in AppTest.from_function(page).run(timeout=60).error[0].value
    monkeypatch.setenv("TRUSTGUARD_LOCAL", "true")
    assert AppTest.from_function(page).run(timeout=60).text[0].value == "owner"
