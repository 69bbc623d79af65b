from trustguard.workspace import tokens
from trustguard.workspace.folder import open_workspace


def test_an_admin_sees_a_token_once_and_revokes_it(app):
    app.open("admin").fill("Who will use it", "Payment switch").sees("Copy the token now")
    secret, workspace = (
        app.main.get_by_test_id("stCode").inner_text().strip(),
        open_workspace(app.server.home),
    )
    assert tokens.name_of(workspace, secret) == "Payment switch"
    app.click("Revoke").click("Revoke it").sees("revoked")
    assert tokens.name_of(workspace, secret) is None and secret not in app.main.inner_text()
