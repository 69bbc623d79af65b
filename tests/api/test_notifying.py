from tests.unattended.receivers import eventually, receiving
from trustguard.desk.rules import Condition, Effect, Rule
from trustguard.services.admin.notifications import add_channel, list_deliveries
from trustguard.services.desk.rules import save_rule
from trustguard.services.scoring.scorers import serving_scorers
from trustguard.services.unattended import senders


def test_the_api_delivers_in_the_background_and_answers_while_the_webhook_hangs(api, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(senders, "TIMEOUT_SECONDS", 120)
    declining = Rule("All", (Condition("amount", ">", 0.0),), Effect.DECLINE, on=True)
    save_rule(api.context, serving_scorers(api.context)[0], declining)
    first, *others = api.bodies()[:4]
    with receiving() as switch:
        switch.answer = "hang"
        add_channel(api.context, "switch", switch.url)
        api.score(first)
        eventually(lambda: switch.calls)
        assert [api.score(body)["action"] for body in (first, *others)] == ["decline"] * 4
        assert [each.state for each in list_deliveries(api.context)] == ["waiting"] * 4
    (alert,) = switch.events()[0]["data"]["alerts"]
    assert (alert["transaction_id"], alert["action"]) == (first["id"], "decline")
