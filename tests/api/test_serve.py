import http.client
import json
import subprocess
import sys

from benchmarks.api import serving
from trustguard.api.guard import MAX_BYTES
from trustguard.api.messages import EXAMPLE


def tokens(*arguments):
    command = [sys.executable, "-m", "trustguard", "tokens", *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()


def test_a_new_installation_serves_the_holder_of_a_token_until_it_is_revoked():
    headers = {"Authorization": f"Bearer {tokens('create', 'switch')}", "Content-Type": "application/json"}
    with serving() as (server, address):
        (listener,) = [socket.laddr for socket in server.net_connections() if socket.status == "LISTEN"]
        assert address.startswith(f"http://{listener.ip}:{listener.port}/") and listener.ip == "127.0.0.1"

        def post(body, **more):
            connection = http.client.HTTPConnection(*listener, timeout=30)
            connection.request("POST", "/v1/score", body, headers | more)
            response = connection.getresponse()
            return response.status, json.load(response)

        payment = json.dumps({"id": "T-1001", "transaction": EXAMPLE})
        status, answer = post(payment)
        assert (status, answer["simulated"], answer["action"] != "allow") == (200, True, True)
        # None of the promised body is ever sent.
        assert post(None, **{"Content-Length": str(MAX_BYTES + 1)})[0] == 413
        tokens("revoke", "switch")
        assert post(payment)[0] == 401
    assert "revoked" in tokens("list")
