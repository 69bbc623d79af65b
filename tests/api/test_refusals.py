import re

import pytest
import schemathesis
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from schemathesis.checks import not_a_server_error

from trustguard.api import guard
from trustguard.api.guard import MAX_BYTES
from trustguard.errors import InputError
from trustguard.services.admin.tokens import create_token, list_tokens, revoke_token
from trustguard.workspace import audit

ABSENT = object()
JSON = {"Content-Type": "application/json"}
CELLS = (
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text()
)


def test_a_bad_field_is_named_and_nothing_of_its_call_is_kept(api):
    good, other = api.bodies()[:2]
    for name, cell in [
        ("amount", ABSENT),
        ("amount", "lots"),
        ("amount", True),
        ("amount", [1]),
        ("amount", 1e300),
        ("amount", 10**400),
        ("step", "yesterday"),
        ("step", "9999-01-01T00:00:00"),
        ("nameOrig", "C\0"),
        ("nameOrig", "C" * 2_000),
        ("isFraud", "perhaps"),
    ]:
        fields = {
            key: value for key, value in (good["transaction"] | {name: cell}).items() if value is not ABSENT
        }
        bad = good | {"transaction": fields}
        one = api.client.post("/v1/score", json=bad)
        many = api.client.post("/v1/score/batch", json={"transactions": [other, bad]})
        assert (one.status_code, one.json().get("field")) == (422, f"transaction.{name}"), cell
        assert (many.status_code, many.json()["field"]) == (422, f"transactions.1.transaction.{name}")
    assert api.added() == 0


def test_a_malformed_body_is_named(api):
    for body, field in [
        (b"{", "body"),
        (b"[]", "body"),
        (b"\xff\xfe\xfd", "body"),
        (b"[" * 100_000, "body"),
        (b'{"transaction": {}}', "id"),
        (b'{"id": "\\ud800", "transaction": {}}', "id"),
        (b'{"id": "1", "transaction": {"amount": NaN}}', "transaction.amount"),
        (b'{"id": "1", "transaction": {}, "amount": 1}', "amount"),
    ]:
        response = api.client.post("/v1/score", content=body, headers=JSON)
        assert response.is_client_error and response.json()["field"] == field, body[:60]


def test_fields_are_read_as_in_a_file(api):
    plain = api.bodies()[0]["transaction"] | {"amount": 125_000, "type": "CASH_OUT"}
    written = {name.upper(): cell for name, cell in plain.items()} | {
        "AMOUNT": "Rs. 1,25,000",
        "TYPE": "cash out",
    }
    blank = plain | {"amount": None}
    answers = api.score_many(
        [{"id": str(n), "transaction": t} for n, t in enumerate([plain, written, blank])]
    )
    assert answers[0]["fraud_probability"] == answers[1]["fraud_probability"]
    assert [answer["problem"] for answer in answers] == [
        None,
        None,
        "'amount' is blank, so it was scored as unknown",
    ]


def test_an_oversized_body_is_refused_by_its_stated_or_its_counted_length(api):
    stated = api.client.post(
        "/v1/score", content=b"{}", headers=JSON | {"Content-Length": str(MAX_BYTES + 1)}
    )
    counted = api.client.post("/v1/score", content=iter([b" " * MAX_BYTES, b"{}"]), headers=JSON)
    assert [(r.status_code, r.json()["field"]) for r in (stated, counted)] == [(413, "body")] * 2
    crowd = api.client.post("/v1/score/batch", json={"transactions": api.bodies()[:1] * 1_001})
    assert (crowd.status_code, crowd.json()["field"]) == (422, "transactions")


def test_everything_but_health_and_the_docs_needs_a_token_in_use(api, home):
    secret, paths = create_token(api.context, "retired"), api.client.get("/openapi.json").json()["paths"]
    assert api.client.get("/v1/model", headers={"Authorization": f"Bearer {secret}"}).status_code == 200
    revoke_token(api.context, "retired")
    for header in ("", "Bearer", "Bearer tg_wrong", f"Bearer {secret}"):
        api.client.headers["Authorization"] = header
        statuses = {path: api.client.request(*methods, path).status_code for path, methods in paths.items()}
        assert statuses == dict.fromkeys(paths, 401) | {"/health": 200}
    files = re.findall(r'(?:src|href)="([^"]+)"', api.client.get("/docs").text)
    assert len(files) == 3 and all(name.startswith("/") and api.client.get(name).is_success for name in files)

    assert not any(secret.encode() in path.read_bytes() for path in home.glob("trustguard.db*"))
    assert [(t.name, bool(t.revoked_at)) for t in list_tokens(api.context)] == [
        ("retired", True),
        ("switch", False),
    ]
    assert [entry.action for entry in audit.latest(api.context.workspace, 2)] == [
        "token revoked",
        "token made",
    ]
    for name in ("retired", " ", "<b>"):
        with pytest.raises(InputError, match="name"):
            create_token(api.context, name)


@pytest.mark.parametrize("path", guard.SCORING_PATHS)
def test_a_revocation_holds_from_the_next_call_even_for_a_token_just_seen(api, path):
    first, second = api.bodies()[:2]
    api.score(first)
    revoke_token(api.context, "switch")
    for body in (second, first):
        refused = api.client.post(path, json={"transactions": [body]} if "batch" in path else body)
        assert (refused.status_code, refused.headers["WWW-Authenticate"]) == (401, "Bearer")
    assert api.added() == 1


def test_metrics_count_requests_transactions_and_retries(api):
    body = api.bodies()[0]
    action = [api.score(body), api.score(body)][0]["action"]
    api.client.get("/no/such/path")
    assert {
        'trustguard_requests_total{route="/v1/score",status="200"} 2.0',
        'trustguard_requests_total{route="other",status="404"} 1.0',
        f'trustguard_transactions_total{{action="{action}"}} 1.0',
        "trustguard_retries_total 1.0",
    } <= set(api.client.get("/metrics").text.splitlines())


def test_no_value_in_any_field_causes_a_server_error_or_spoils_history(api, database):
    good, names = api.bodies()[0], iter(range(10**6))

    @settings(max_examples=80)
    @given(
        st.dictionaries(
            st.sampled_from([*good["transaction"], "isFraud", "time"]), CELLS, min_size=1, max_size=2
        )
    )
    def send(changes):
        body = {"id": f"odd {next(names)}", "transaction": good["transaction"] | changes}
        assert api.client.post("/v1/score", json=body).status_code in (200, 422)

    send()
    assert api.added() > 0 and 0 < api.score(good)["fraud_probability"] < 1


def test_schemathesis_finds_no_server_error(api):
    schema = schemathesis.openapi.from_dict(api.client.get("/openapi.json").json())
    operations, statuses = [result.ok() for result in schema.get_all_operations()], set()
    cases = [
        operation.as_strategy(mode)
        for operation in operations
        for mode in schemathesis.GenerationMode
        if operation.body
    ]

    @settings(max_examples=60, suppress_health_check=list(HealthCheck))
    @given(st.one_of(cases))
    def send(case):
        request = case.as_transport_kwargs(base_url=str(api.client.base_url))
        response = api.client.request(request["method"], request["url"], json=request.get("json"))
        case.validate_response(response, checks=[not_a_server_error])
        statuses.add(response.status_code)

    send()
    assert {404, 422} <= statuses
