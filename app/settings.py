"""Every setting, read from `MISSIONLOG_*` variables."""

import os
import re
from pathlib import Path
from typing import Annotated, Literal, Self, get_args

from pydantic import ByteSize, Field, FilePath, SecretStr, field_validator, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from missionlog.app.location import PREFIX, Location, data_directory, fault_of_token
from missionlog.domain.workspace.settings import DailyCredits, WorkspaceLimits

Role = Literal["api", "relay", "projections", "planner", "worker", "evaluator", "notifier"]
ROLES: frozenset[Role] = frozenset(get_args(Role))
CLOUD_KEYS = {
    "bedrock": "AWS_BEARER_TOKEN_BEDROCK",
    "bedrock-mantle": "AWS_BEARER_TOKEN_BEDROCK",
    "foundry": "ANTHROPIC_FOUNDRY_API_KEY",
}
Slots = Annotated[int, Field(ge=1)]
Limit = Annotated[int, Field(ge=1, lt=2**53)]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix=PREFIX, env_ignore_empty=True, frozen=True, populate_by_name=True, hide_input_in_errors=True
    )

    home: Path = Field(default_factory=lambda: data_directory(None))
    database_url: SecretStr | None = None
    kafka: str | None = None
    url: str | None = None
    token: SecretStr | None = None
    cors_origins: str = ""

    provider: Literal["anthropic", "bedrock", "bedrock-mantle", "vertex", "foundry"] = "anthropic"
    model: str = "claude-opus-5-5"
    small_model: str = "claude-haiku-4-5"
    prices: Path | None = None
    max_tokens: Slots | None = None
    context_tokens: Slots | None = None
    api_key: SecretStr | None = Field(None, validation_alias="ANTHROPIC_API_KEY")
    auth_token: SecretStr | None = Field(None, validation_alias="ANTHROPIC_AUTH_TOKEN")
    base_url: str | None = Field(None, validation_alias="ANTHROPIC_BASE_URL")

    volume: str | None = None
    planner_slots: Slots = 16
    worker_slots: Slots = 32
    evaluator_slots: Slots = 16
    lease_s: Annotated[float, Field(gt=0)] = 30
    drain_s: Annotated[float, Field(ge=0)] = 25  # how long running calls and commands may go on after SIGTERM
    receipt_days: Annotated[float, Field(ge=1, le=36_500)] = 7  # how long an Idempotency-Key is remembered
    yield_s: Annotated[float, Field(ge=0)] = 3  # how long a workspace with no slot waits before a job is stopped for it
    sweep_s: Annotated[float, Field(ge=0)] = 5  # 0 turns the sweep off

    secret_keys: SecretStr | None = None  # with commas between; the first encrypts

    oidc_issuer: str | None = None
    oidc_audience: str | None = None
    oidc_workspace_claim: str = "workspace"
    oidc_role_claim: str = "role"
    oidc_person_claim: str = "sub"
    oidc_allow_default_workspace: bool = False

    tenant_path: str | None = None  # the PATH of tenants' commands; by default, the system's own folders
    tenant_memory: ByteSize = ByteSize(4 * 10**9)  # these three are for each of their sandboxes
    tenant_processes: Annotated[int, Field(ge=8, le=10**6)] = 1024
    tenant_disk: ByteSize = ByteSize(4 * 10**9)

    workspace_slots: Limit | None = None
    workspace_active_missions: Limit | None = None
    workspace_requests_per_second: Limit | None = None
    workspace_stored_bytes: Limit | None = None
    workspace_credits_per_day: DailyCredits | None = None

    kafka_prefix: Annotated[str, Field(pattern=r"^[A-Za-z0-9._-]{1,100}$")] = "missionlog"  # of topics and groups
    kafka_partitions: Slots = 12
    kafka_replicas: Slots | None = None
    kafka_session_s: Annotated[float, Field(ge=1, le=1800)] = 10
    kafka_security_protocol: Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] = "PLAINTEXT"
    kafka_ssl_cafile: FilePath | None = None
    kafka_ssl_certfile: FilePath | None = None
    kafka_ssl_keyfile: FilePath | None = None
    kafka_ssl_password: SecretStr | None = None
    kafka_sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = "PLAIN"
    kafka_sasl_username: str | None = None
    kafka_sasl_password: SecretStr | None = None

    log_level: Literal["debug", "info", "warning", "error"] = "info"
    log_format: Literal["json", "text"] | None = None  # by default, text on a terminal

    @field_validator("home")
    @classmethod
    def _absolute(cls, home: Path) -> Path:
        return data_directory(home)

    @field_validator("token")
    @classmethod
    def _fits_a_header(cls, token: SecretStr | None) -> SecretStr | None:
        if token and (fault := fault_of_token(token.get_secret_value())):
            raise ValueError(fault)
        return token

    @field_validator("secret_keys")
    @classmethod
    def _are_long_keys(cls, keys: SecretStr | None) -> SecretStr | None:
        if keys and any(len(key.strip()) < 32 for key in keys.get_secret_value().split(",")):
            raise ValueError("each key needs 32 random characters or more, as from `openssl rand -hex 32`")
        return keys

    @field_validator("oidc_issuer")
    @classmethod
    def _is_safe_to_fetch(cls, issuer: str | None) -> str | None:
        if issuer and not re.fullmatch(
            r"(https://[^/\s]+|http://(127\.0\.0\.1|localhost|\[::1\])(:\d+)?)(/\S*)?", issuer
        ):
            raise ValueError("write the issuer as its tokens do, with https:// unless it is on loopback")
        return issuer

    @model_validator(mode="after")
    def _oidc_has_an_audience(self) -> Self:
        """Without one, a token that the issuer made for any other service would be accepted."""
        if bool(self.oidc_issuer) != bool(self.oidc_audience):
            raise ValueError("MISSIONLOG_OIDC_ISSUER and MISSIONLOG_OIDC_AUDIENCE go together")
        return self

    @field_validator("database_url")
    @classmethod
    def _is_postgres(cls, url: SecretStr | None) -> SecretStr | None:
        if url and not url.get_secret_value().startswith(("postgresql://", "postgres://")):
            raise ValueError("write postgresql://…, or unset it for SQLite in the data directory")
        return url

    @field_validator("cors_origins")
    @classmethod
    def _are_origins(cls, origins: str) -> str:
        """Anything else would never match what a browser sends."""
        for origin in origins.replace(",", " ").split():
            if not re.fullmatch(r"\*|[a-z][a-z0-9+.-]*://([a-z0-9._-]+|\[[0-9a-f:]+\])(:[0-9]{1,5})?", origin):
                raise ValueError("write origins such as https://app.example.com, in lower case and with no path, or *")
        return origins

    @field_validator("kafka")
    @classmethod
    def _are_servers(cls, servers: str | None) -> str | None:
        for server in servers.split(",") if servers else ():
            named = re.fullmatch(r"(?:[\w.-]+|\[[0-9A-Fa-f:.]+\])(?::([0-9]{1,5}))?", server.strip())
            if not named or int(named[1] or 0) > 65535:
                raise ValueError("write HOST:PORT, or several with commas between")
        return servers

    @model_validator(mode="after")
    def _kafka_security_fits(self) -> Self:
        """A certificate or password that the protocol ignored would leave the connection open without a word."""
        protocol = self.kafka_security_protocol
        credentials = (self.kafka_sasl_username, self.kafka_sasl_password)
        if "SASL" in protocol and not all(credentials):
            raise ValueError(f"{protocol} needs MISSIONLOG_KAFKA_SASL_USERNAME and MISSIONLOG_KAFKA_SASL_PASSWORD")
        if "SASL" not in protocol and any(credentials):
            raise ValueError("MISSIONLOG_KAFKA_SASL_* need MISSIONLOG_KAFKA_SECURITY_PROTOCOL=SASL_SSL")
        if "SSL" not in protocol and (self.kafka_ssl_cafile or self.kafka_ssl_certfile or self.kafka_ssl_keyfile):
            raise ValueError("MISSIONLOG_KAFKA_SSL_* need MISSIONLOG_KAFKA_SECURITY_PROTOCOL=SSL or SASL_SSL")
        return self

    @property
    def default_limits(self) -> WorkspaceLimits:
        return WorkspaceLimits(**{name: getattr(self, f"workspace_{name}") for name in WorkspaceLimits.model_fields})

    @property
    def allowed_origins(self) -> list[str]:
        return self.cors_origins.replace(",", " ").split()

    @property
    def has_model(self) -> bool:
        return bool(self.provider != "anthropic" or self.provider_key or self.base_url or self.signs_in)

    @property
    def provider_key(self) -> SecretStr | None:
        """The SDK reads a cloud's key itself. It is read here so that it can be kept out of the log."""
        if self.provider == "anthropic":
            return self.api_key or self.auth_token
        return SecretStr(os.environ.get(CLOUD_KEYS.get(self.provider, ""), "")) or None

    @property
    def signs_in(self) -> bool:
        """Whether the SDK has a profile or a federated identity. One that is only saved goes to no other server."""
        if os.environ.get("ANTHROPIC_PROFILE") or os.environ.get("ANTHROPIC_FEDERATION_RULE_ID"):
            return True
        saved = os.path.expanduser(os.environ.get("ANTHROPIC_CONFIG_DIR") or "~/.config/anthropic")
        return not self.base_url and any(Path(saved).glob("configs/*.json"))

    @property
    def location(self) -> Location:
        database_url, token = (each.get_secret_value() if each else None for each in (self.database_url, self.token))
        return Location(self.home, database_url, self.url, token)

    @property
    def database(self) -> str | Path:
        return self.location.database

    def host_token(self) -> str:
        return self.location.host_token()

    def kept_secret(self, name: str) -> str:
        return self.location.kept_secret(name)

    def make_home(self) -> None:
        self.location.make_home()
