from tests.browser.uploads import Uploader
from trustguard import shipped

FORWARDED = {"X-Forwarded-For": "192.0.2.7"}


def test_every_page_begins_with_the_access_check():
    scripts = list((shipped.ROOT / "pages").glob("*.py"))
    assert scripts
    assert [script.name for script in scripts if "\ncontext = visit()\n" not in script.read_text()] == []


def test_a_first_visit_straight_to_a_page_is_checked_and_gets_the_whole_app(home, serve, visitor):
    with serve(home, by_streamlit=True) as server:
        stranger = visitor(server, extra_http_headers=FORWARDED)
        uploads = Uploader(stranger)
        assert "forwarded by a proxy" in stranger.open("score").errors()[0]
        assert uploads.send() == 403
        assert "forwarded by a proxy" in stranger.page.request.get(f"{server.url}/media/any.csv").text()
        assert not home.exists()

        owner = visitor(server).open("score").sees("chance of fraud")
        assert "My data" in owner.page.get_by_test_id("stSidebar").inner_text()
        assert "forwarded by a proxy" in stranger.open().errors()[0]


def test_the_choice_of_workspace_survives_a_reload(app):
    app.open().use_own_workspace().open()
    assert app.main.get_by_role("heading", level=1).inner_text() == "Your workspace"
