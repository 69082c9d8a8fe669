"""The parts that serve many customers, as the settings describe them."""

from missionlog.app.settings import Settings
from missionlog.commands.handlers.oidc import Issuer, OidcConfig
from missionlog.store.keyring import Keyring


def keyring_of(settings: Settings) -> Keyring:
    given = settings.secret_keys.get_secret_value().split(",") if settings.secret_keys else []
    return Keyring(settings.home / "secret-keys", [key.strip() for key in given])


def issuer_of(settings: Settings) -> Issuer | None:
    if not (settings.oidc_issuer and settings.oidc_audience):
        return None
    config = OidcConfig(
        issuer=settings.oidc_issuer,
        audience=settings.oidc_audience,
        workspace_claim=settings.oidc_workspace_claim,
        role_claim=settings.oidc_role_claim,
        person_claim=settings.oidc_person_claim,
        allows_host_workspace=settings.oidc_allow_default_workspace,
    )
    return Issuer(config)
