"""Tokens that expire, and the JWTs of an issuer on loopback."""

import json
import threading
import time
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec
from pydantic import ValidationError

from missionlog.app.settings import Settings
from missionlog.commands.handlers import oidc
from tests.support.servers import EXTERNAL, refusal


class Issuer(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.keys, self.fetches = f"http://127.0.0.1:{self.server_port}", {}, 0

    def add_key(self, name):
        self.keys[name] = ec.generate_private_key(ec.SECP256R1())

    def token(self, kid="first", key=None, algorithm="ES256", **changes):
        claims = {"iss": self.url, "aud": "missionlog", "sub": "42", "exp": time.time() + 600}
        claims |= {"email": "ada@acme.test", "workspace": "acme", "realm": {"roles": ["other", "operator"]}, **changes}
        given = {name: value for name, value in claims.items() if value is not None}
        return jwt.encode(given, None if algorithm == "none" else key or self.keys[kid], algorithm, {"kid": kid})


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        issuer, as_jwk = self.server, jwt.algorithms.ECAlgorithm.to_jwk
        issuer.fetches += self.path == "/keys"
        keys = [as_jwk(key.public_key(), as_dict=True) | {"kid": name} for name, key in issuer.keys.items()]
        answer = {"keys": keys} if self.path == "/keys" else {"issuer": issuer.url, "jwks_uri": f"{issuer.url}/keys"}
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def issuer():
    with Issuer() as issuer:
        issuer.add_key("first")
        threading.Thread(target=issuer.serve_forever, args=(0.02,), daemon=True).start()
        yield issuer
        issuer.shutdown()


def test_jwts_and_tokens_are_good_for_what_they_say_and_until_they_expire(start_server, issuer, clock, monkeypatch):
    monkeypatch.setattr(oidc, "FETCH_PAUSE_S", 1000)
    claims = {"oidc_role_claim": "realm.roles", "oidc_person_claim": "email"}
    server = start_server(roles={"api"}, oidc_issuer=issuer.url, oidc_audience="missionlog", **claims)

    def ask(token, **headers):
        return server.client.http.get("/me", headers={"Authorization": f"Bearer {token}", **headers})

    good = issuer.token()
    assert ask(good).json() == {"name": "ada@acme.test", "workspace": "acme", "role": "operator", "host_admin": False}
    assert server.connect(good).start({"goal": "Work", "tasks": [{"key": "a"}], **EXTERNAL}).owner == "ada@acme.test"
    assert ask(good, **{"On-Behalf-Of": "eve"}).status_code == 403
    faults = [
        *({name: None} for name in ("exp", "aud", "iss", "sub", "email", "workspace", "realm")),
        *({"aud": "another"}, {"iss": issuer.url[:-1]}, {"exp": time.time() - 1}, {"nbf": time.time() + 600}),
        *({"workspace": "default"}, {"workspace": "a/b"}, {"email": "platform"}, {"realm": {"roles": "owner"}}),
        *({"key": ec.generate_private_key(ec.SECP256R1())}, {"kid": "unknown", "key": issuer.keys["first"]}),
        *({"algorithm": "none"}, {"algorithm": "HS256", "key": "k" * 32}),
    ]
    assert [fault for fault in faults if ask(issuer.token(**fault)).status_code != 401] == []
    assert ask("not.a.jwt").status_code == 401 and issuer.fetches == 1
    monkeypatch.setattr(oidc, "FETCH_PAUSE_S", 0)
    issuer.add_key("second")
    assert ask(issuer.token("second")).is_success

    assert ask(leaver := issuer.token(workspace="leaver")).is_success
    server.client.delete_workspace("leaver")
    assert ask(leaver).status_code == 401

    assert refusal(server.client.make_token, "auditor", expires_at=clock()).status == 422
    made = server.client.make_token("auditor", expires_at=(expiry := clock() + timedelta(minutes=10)))
    assert ask(made.token).is_success and next(server.client.tokens()).expires_at == expiry
    clock.skip(601)
    assert all("expired" in ask(token).json()["detail"] for token in (made.token, good))


@pytest.mark.parametrize(
    "given",
    [
        {"oidc_issuer": "https://login.test"},
        {"oidc_issuer": "http://login.test", "oidc_audience": "missionlog"},
        {"secret_keys": "short"},
    ],
)
def test_settings_that_would_be_unsafe_are_refused(given):
    with pytest.raises(ValidationError):
        Settings(**given)
