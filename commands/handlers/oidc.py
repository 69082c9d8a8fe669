"""Accepting the JWTs of one OpenID Connect issuer. PyJWT checks them, and this maps their claims to an actor."""

import asyncio
import logging
import math
import time
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from missionlog.domain.shared.access import HOST_WORKSPACE, Actor, Role, is_person
from missionlog.domain.shared.errors import Unauthenticated
from missionlog.domain.shared.fields import is_name
from missionlog.store.errors import HostFault

if TYPE_CHECKING:
    from jwt import PyJWK

# Only those with a public key: with any other, whoever can check a token could also make one.
ALGORITHMS = ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA"]
ROLES: tuple[Role, ...] = ("admin", "operator", "auditor", "worker", "evaluator")  # of several, the first counts
KEYS_KEPT_S = 300
FETCH_PAUSE_S = 5  # so that tokens with made-up key ids cannot have this host flood the issuer
FETCH_TIMEOUT_S = 5
CLOCK_SKEW_S = 30  # for `nbf` and `iat`. The caller holds a token to its `exp` exactly

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class OidcConfig:
    issuer: str
    audience: str
    workspace_claim: str
    role_claim: str
    person_claim: str
    allows_host_workspace: bool


class SignedIn(NamedTuple):
    actor: Actor
    expires_at: float


class Issuer:
    def __init__(self, config: OidcConfig) -> None:
        self._config = config
        self._keys: dict[str | None, PyJWK] = {}
        self._fetched_at = self._tried_at = -math.inf
        self._fetching = asyncio.Lock()

    async def verify(self, token: str) -> SignedIn:
        import jwt

        config = self._config
        try:
            claims = jwt.decode(
                token,
                await self._key(jwt.get_unverified_header(token).get("kid")),
                ALGORITHMS,
                {"require": ["exp", "sub"]},
                audience=config.audience,
                issuer=[config.issuer],
                leeway=CLOCK_SKEW_S,
            )
        except (jwt.PyJWTError, UnicodeError, RecursionError) as error:
            raise Unauthenticated(f"the JWT is not accepted: {str(error)[:200]}") from None
        return SignedIn(self._actor(claims), float(claims["exp"]))

    def _actor(self, claims: dict[str, Any]) -> Actor:
        config = self._config
        workspace, person = _claim(claims, config.workspace_claim), _claim(claims, config.person_claim)
        roles = _claim(claims, config.role_claim)
        role = next((role for role in ROLES if role in (roles if isinstance(roles, list) else [roles])), None)
        if not (isinstance(workspace, str) and is_name(workspace)):
            raise Unauthenticated(f"the JWT's claim `{config.workspace_claim}` must be the name of a workspace")
        if role is None:
            raise Unauthenticated(f"the JWT's claim `{config.role_claim}` must have one of: {', '.join(ROLES)}")
        if not (isinstance(person, str) and is_person(person)):
            raise Unauthenticated(f"the JWT's claim `{config.person_claim}` must name a person")
        if workspace == HOST_WORKSPACE and not config.allows_host_workspace:
            remedy = "the host admin can set MISSIONLOG_OIDC_ALLOW_DEFAULT_WORKSPACE"
            raise Unauthenticated(f"the JWT names the host's own workspace, `{HOST_WORKSPACE}`; {remedy}")
        return Actor(person, workspace, role, token_id=f"oidc:{claims['sub']}", token_name=person, is_signed_in=True)

    async def _key(self, key_id: str | None) -> "PyJWK":
        """An unknown id may be that of a key which the issuer has just begun to use."""
        is_old = time.monotonic() > self._fetched_at + KEYS_KEPT_S
        if key_id not in self._keys or (is_old and not self._fetching.locked()):
            async with self._fetching:
                if time.monotonic() > self._tried_at + FETCH_PAUSE_S:
                    await self._refresh()
        if not self._keys:
            raise HostFault("the keys of the OpenID Connect issuer cannot be fetched")
        if key_id not in self._keys:
            raise Unauthenticated("the JWT is not accepted: the issuer has no such key")
        return self._keys[key_id]

    async def _refresh(self) -> None:
        """While the issuer is down, the keys that are known stay in use."""
        import httpx2
        import jwt

        try:
            async with asyncio.timeout(FETCH_TIMEOUT_S), httpx2.AsyncClient() as http:
                discovery = f"{self._config.issuer.rstrip('/')}/.well-known/openid-configuration"
                described = (await http.get(discovery)).raise_for_status().json()
                if described["issuer"] != self._config.issuer:
                    raise ValueError(f"it calls itself {described['issuer']!r}; correct MISSIONLOG_OIDC_ISSUER")
                published = jwt.PyJWKSet.from_dict((await http.get(described["jwks_uri"])).raise_for_status().json())
        except (httpx2.HTTPError, TimeoutError, jwt.PyJWTError, ValueError, LookupError, TypeError) as error:
            log.warning("the keys of %s cannot be fetched: %r", self._config.issuer, error)
        else:
            keys = [key for key in published.keys if key.public_key_use in ("sig", None)]
            self._keys = {key.key_id: key for key in keys}
            if len(keys) == 1:  # then a token need not name it
                self._keys[None] = keys[0]
            self._fetched_at = time.monotonic()
        self._tried_at = time.monotonic()


def _claim(claims: dict[str, Any], name: str) -> Any:
    """A name with dots is a claim of its own, as a URL is, or else a path into nested ones."""
    if name in claims:
        return claims[name]
    outer, _, inner = name.partition(".")
    return _claim(claims[outer], inner) if isinstance(claims.get(outer), dict) else None
