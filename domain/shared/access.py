"""Who may do what."""

from typing import Literal, NamedTuple

from missionlog.domain.shared.errors import Forbidden, Invalid, NotFound

Role = Literal["admin", "operator", "worker", "evaluator", "auditor"]
Power = Literal["read", "operate", "administer", "plan", "task", "evaluation"]

HOST_WORKSPACE = "default"
ANONYMOUS = "anonymous"
PLATFORM = "platform"
MAX_NAME_CHARS = 200

POWERS: dict[Role, frozenset[Power]] = {
    "admin": frozenset({"read", "operate", "administer", "plan", "task", "evaluation"}),
    "operator": frozenset({"read", "operate"}),
    "worker": frozenset({"plan", "task"}),
    "evaluator": frozenset({"evaluation"}),
    "auditor": frozenset({"read"}),
}


def is_person(name: str) -> bool:
    return 0 < len(name) <= MAX_NAME_CHARS and name.isprintable() and name != PLATFORM


class Actor(NamedTuple):
    """The token's workspace and role, and the person that it acts for."""

    name: str
    workspace: str
    role: Role
    token_id: str = ""
    token_name: str = ""  # `name` too, unless the token acts on somebody's behalf
    is_signed_in: bool = False  # an identity provider has vouched for `name`
    may_run: bool = False  # its workspace has `allow_run`

    @property
    def is_host_admin(self) -> bool:
        return self.role == "admin" and self.workspace == HOST_WORKSPACE

    def on_behalf_of(self, name: str) -> "Actor":
        if self.is_signed_in and name != self.name:
            raise Forbidden("On-Behalf-Of: a JWT names its own person, and cannot act for another")
        if not is_person(name):
            raise Invalid(f"On-Behalf-Of: give a person's name of up to {MAX_NAME_CHARS} characters, or `anonymous`")
        return self._replace(name=name)

    def must(self, power: Power) -> None:
        if power not in POWERS[self.role]:
            allowed = " or ".join(role for role, powers in POWERS.items() if power in powers)
            raise Forbidden(f"a token of role {self.role} cannot do this; it needs role {allowed}")

    def must_be_host_admin(self, action: str) -> None:
        if not self.is_host_admin:
            raise Forbidden(f"only the host admin may {action}")

    def must_own(self, owner: str, action: str) -> None:
        if self.role != "admin" and self.name != owner:
            raise Forbidden(f"only the mission's owner ({owner}) or an admin may {action}")

    def workspace_for(self, named: str | None, action: str) -> str:
        """The workspace that a request is about: the token's own, unless the host admin names another."""
        if named not in (None, self.workspace):
            self.must_be_host_admin(action)
        return named or self.workspace

    def workspace_to_administer(self, named: str | None, action: str) -> str:
        self.must("administer")
        return self.workspace_for(named, action)

    def must_see(self, workspace: str) -> None:
        """For a workspace that a path names. To a tenant, the others look absent."""
        if workspace != self.workspace and not self.is_host_admin:
            raise NotFound(f"no workspace {workspace!r}")

    def must_be_named(self) -> None:
        if self.name.lower() == ANONYMOUS:
            raise Forbidden("an anonymous visitor cannot start a mission; sign in first")
