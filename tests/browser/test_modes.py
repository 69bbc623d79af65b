import subprocess
import sys
from urllib.parse import urlsplit

import pytest
from oidc_provider_mock import User, run_server_in_thread
from playwright.sync_api import expect

from tests.browser.uploads import Uploader
from tests.servers import free_port

pytestmark = pytest.mark.slow

FIRST, COLLEAGUE = "first@bank.example", "colleague@bank.example"
FORWARDED = {"X-Forwarded-For": "192.0.2.7"}
THIS_MACHINE = ("127.0.0.1", "localhost")
TEAM = f"""
TRUSTGUARD_ADMIN = "{FIRST}"
[auth]
redirect_uri = "http://127.0.0.1:{{{{port}}}}/oauth2callback"
cookie_secret = "only for this test, and long enough to sign with"
client_id = "trustguard"
client_secret = "test"
server_metadata_url = "http://127.0.0.1:{{provider}}/.well-known/openid-configuration"
"""


def write_secrets(home, text):
    (home.parent / ".streamlit").mkdir(exist_ok=True)
    (home.parent / ".streamlit" / "secrets.toml").write_text(text)
    return home.parent / ".streamlit" / "secrets.toml"


@pytest.fixture
def team(home, monkeypatch):
    monkeypatch.setenv("AUTHLIB_INSECURE_TRANSPORT", "1")
    people = [
        User(sub=email, claims={"email": email, "email_verified": True}) for email in (FIRST, COLLEAGUE)
    ]
    with run_server_in_thread(user_claims=people) as provider:
        yield write_secrets(home, TEAM.format(provider=provider.server_port))


@pytest.fixture
def demo(home, monkeypatch):
    monkeypatch.setenv("TRUSTGUARD_SANDBOXES", str(home.with_name("sandboxes")))
    write_secrets(home, "TRUSTGUARD_DEMO = true")


def sign_in(app, email):
    # The provider's page links a style sheet on the internet.
    app.page.route(lambda url: urlsplit(url).hostname not in THIS_MACHINE, lambda route: route.abort())
    if not app.page.url.startswith(app.server.url):
        app.open()
    app.page.get_by_role("button", name="Sign in").click()
    app.page.get_by_role("button", name=email).first.click()
    app.page.wait_for_url(lambda url: url.startswith(app.server.url))
    return app.settle()


def sign_out(app):
    app.page.get_by_role("button", name="Sign out").click()
    app.page.get_by_role("button", name="End session").click()
    return app.sees("Sign in to TrustGuard")


def labelled(path, amount):
    path.parent.mkdir(exist_ok=True)
    path.write_text("amount,fraud\n" + "".join(f"{amount + n},{int(n % 9 == 0)}\n" for n in range(amount)))
    return path


def test_a_team_signs_in_and_gets_what_its_roles_allow(team, home, serve, visitor):
    with serve(home, by_streamlit=True) as server:
        colleague = visitor(server, extra_http_headers=FORWARDED).open("score").sees("Sign in to TrustGuard")
        sign_in(colleague, COLLEAGUE).sees("has no role here")
        admin = sign_in(visitor(server), FIRST).go("Admin")
        admin.fill("E-mail address", COLLEAGUE).sees("granted by first")
        expect(admin.go("Audit").main).to_contain_text("Role granted")

        colleague.open("score").sees("chance of fraud")
        menus = [
            each.page.get_by_test_id("stSidebarNavLink").all_inner_texts() for each in (admin, colleague)
        ]
        hidden = {title.split()[-1] for title in set(menus[0]) - set(menus[1])}
        assert hidden == {"STRs", "Audit", "Admin", "Train", "GAN"}
        assert "needs the admin role" in colleague.open("admin").errors()[0]
        assert "needs the scientist role" in colleague.open("gan").errors()[0]
        expect(colleague.go("Data").main.locator("input[type=file]").first).to_be_disabled()
        assert colleague.page.get_by_placeholder("or a path on this machine").count() == 0

        downloads = []
        colleague.go("Report").sees("Duties that apply").page.on("download", downloads.append)
        admin.go("Admin").click("Remove").click("Remove them")
        colleague.click("PDF").sees("has no role here")
        assert downloads == []
        sign_out(admin)


@pytest.mark.parametrize("page", ["", "admin"])
def test_a_first_visit_after_a_restart_must_sign_in(team, home, serve, visitor, page):
    with serve(home, by_streamlit=True) as server:
        app = visitor(server).open(page).sees("Sign in to TrustGuard")
        assert app.main.get_by_role("heading").count() == 1
        assert not home.exists()


def test_the_demo_and_sign_in_together_let_nobody_in(team, home, serve, visitor):
    with serve(home, TRUSTGUARD_DEMO="1") as server:
        assert "exclude one another" in visitor(server).open("score").errors()[0]


def test_secrets_that_cannot_be_opened_stop_the_start_with_one_message(home):
    (home.parent / ".streamlit" / "secrets.toml").mkdir(parents=True)
    command = [sys.executable, "-m", "trustguard", "app", "--no-browser", f"--port={free_port()}"]
    ended = subprocess.run(command, cwd=home.parent, capture_output=True, text=True, timeout=60)
    assert ended.returncode == 2
    assert ended.stderr.startswith("Error: secrets.toml cannot be read")


def test_visitors_to_the_demo_share_nothing_and_keep_their_own(demo, home, serve, visitor):
    files = [labelled(home.parent / "first" / "same.csv", 123), labelled(home.with_name("same.csv"), 456)]
    with serve(home, by_streamlit=True) as server:
        first, second = (visitor(server, extra_http_headers=FORWARDED) for _ in files)
        uploads = Uploader(first)
        first.open("score").sees("chance of fraud").sees("Public demo").go("Queue").sees("Take next")
        for app, file in zip((first, second), files, strict=True):
            app.open("data").sees("Simulated").upload(file)
        first.open("data").sees("123")
        second.open("data").sees("456")
        assert "123" not in second.go("Home").sees("456 rows").main.inner_text()

        assert uploads.send(megabytes=11) == 413
        assert [uploads.send(megabytes=9.5) for _ in range(11)] == [204] * 10 + [403]
        second.click("Start again").click("Delete it and start again").sees("Demo workspace")
        first.go("Home").sees("123 rows")
        [imported] = home.parent.glob("sandboxes/visitor-*/datasets")
        for bundle in imported.parent.glob("demo/models/*.tgm"):
            bundle.unlink()
        first.click("Demo").page.wait_for_selector("[data-testid=stAlertContentError]")
        assert str(home.parent) not in first.main.inner_text()
    assert not home.exists()
