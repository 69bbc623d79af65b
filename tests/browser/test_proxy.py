"""Team mode as it is deployed: behind the manual's nginx, on a PostgreSQL with a password and SSL."""

import traceback
from dataclasses import replace

import pytest
from playwright.sync_api import expect

from tests.browser.conftest import Dashboard
from tests.browser.test_modes import COLLEAGUE, FIRST, labelled, sign_in, sign_out, team  # noqa: F401
from tests.browser.uploads import Uploader
from tests.docs.manual import BLOCKS
from tests.servers import PASSWORD, free_port, make_certificate, nginx, secure_postgresql
from trustguard.errors import InputError
from trustguard.workspace import roles
from trustguard.workspace.database import now
from trustguard.workspace.folder import close_workspaces, own_workspace

pytestmark = pytest.mark.slow

NGINX_BLOCK = ("deployment.md", "Behind nginx", "nginx")
LINK = "/case?case=12&workspace=own&note=a%20b%26c%2F%C3%A9&note=%2F%2Felsewhere"


@pytest.fixture(scope="module")
def postgresql():
    with secure_postgresql() as server:
        yield server


@pytest.fixture
def site(team, tmp_path):  # noqa: F811
    """The address of the manual's nginx, and the port to which it leads."""
    outer, inner = free_port(), free_port()
    [block] = [block.text for block in BLOCKS if block.place == NGINX_BLOCK]
    ours = {
        "listen 443": f"listen 127.0.0.1:{outer}",
        "trustguard.bank.example": "localhost",
        "/etc/ssl/trustguard": str(tmp_path),
        ":8501": f":{inner}",
    }
    for theirs, mine in ours.items():
        assert theirs in block
        block = block.replace(theirs, mine)
    make_certificate(tmp_path, "site")
    url = f"https://localhost:{outer}"
    team.write_text(team.read_text().replace("http://127.0.0.1:{port}", url))
    with nginx(tmp_path, block, outer):
        yield url, inner


def another_tab(app):
    return Dashboard(app.page.context.new_page(), app.server)


def test_a_team_behind_nginx(team, site, postgresql, home, serve, visitor, monkeypatch):  # noqa: F811
    url, port = site
    monkeypatch.setenv("TRUSTGUARD_DATABASE_URL", postgresql.address())

    def window(server):
        return visitor(replace(server, url=url), ignore_https_errors=True)

    with serve(home, port=port) as server:
        # Two links are opened while signed out. Each leads to its own address, after one sign-in.
        admin = window(server)
        uploads, waiting = Uploader(admin), another_tab(admin).open("audit").sees("Sign in to TrustGuard")
        with admin.page.expect_request(lambda request: request.url == url + LINK and request.redirected_from):
            admin.open(LINK[1:])
            assert uploads.send() == 403
            sign_in(admin, FIRST)
        expect(admin.page.get_by_test_id("stSidebar")).to_contain_text("admin")
        waiting.page.get_by_role("button", name="Sign in").click()
        waiting.sees("Export")
        cookies = admin.page.context.cookies(url)
        assert {cookie["secure"] for cookie in cookies if cookie["name"].startswith("_streamlit")} == {True}
        assert uploads.send(megabytes=2) == 204  # By default nginx takes 1 MB.

        colleague = window(server)
        theirs = Uploader(colleague)
        sign_in(colleague.open(), COLLEAGUE).sees("has no role here")
        with own_workspace().writing() as connection:
            assert connection.dialect.name == "postgresql"
            roles.put(connection, roles.Grant(COLLEAGUE, "analyst", FIRST, now()))
        assert theirs.send() == 403
        colleague.open().sees("Your workspace")
        assert theirs.send() == 204

        with waiting.page.expect_download() as download:
            waiting.page.get_by_role("button", name="Export").first.click()
        file = download.value.url
        assert b"actor" in download.value.path().read_bytes()
        allowed = colleague.page.request.get(file)  # Streamlit may have dropped the file by now.
        assert allowed.status in (200, 404) and allowed.headers["cache-control"] == "no-store"
        assert window(server).page.request.get(file).status == 403
        with own_workspace().writing() as connection:
            roles.remove(connection, COLLEAGUE)
        assert (colleague.page.request.get(file).status, theirs.send()) == (403, 403)

        sign_out(waiting)
        admin.page.context.add_cookies(cookies)
        assert (admin.page.request.get(file).status, uploads.send()) == (403, 403)
        admin.go("Admin").sees("Sign in to TrustGuard")
        waiting.page.close()

    with serve(home, port=port, by_streamlit=True):
        admin.open("data").sees("Sign in to TrustGuard")
        sign_in(admin, FIRST).upload(labelled(home.with_name("file.csv"), 123)).sees("123")

    team.unlink()
    with serve(
        home, port=port, TRUSTGUARD_DATABASE_URL="", TRUSTGUARD_HOME=str(home.with_name("new"))
    ) as server:
        # A direct connection is what a proxy that adds no header looks like.
        assert "has served a team" in visitor(server).open().errors()[0]
    close_workspaces(home)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"password": "Zq7 wrong"}, "password authentication failed"),
        ({"password": ""}, "no password supplied"),
        ({"sslrootcert": "another.crt"}, "certificate verify failed"),
        ({"host": "127.0.0.1"}, "does not match host name"),
        ({"sslmode": "disable"}, "no encryption"),
    ],
)
def test_a_refused_connection_names_its_cause_and_no_password(
    postgresql, tmp_path, monkeypatch, change, cause
):
    monkeypatch.chdir(tmp_path)
    make_certificate(tmp_path, "another")
    monkeypatch.setenv("TRUSTGUARD_DATABASE_URL", postgresql.address(**change))
    with pytest.raises(InputError, match=cause) as refusal:
        own_workspace()
    assert "TRUSTGUARD_DATABASE_URL" in str(refusal.value)
    assert PASSWORD.split()[0] not in "".join(traceback.format_exception(refusal.value))
