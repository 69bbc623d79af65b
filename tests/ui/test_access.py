import pytest

from trustguard.ui.local import refusal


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
