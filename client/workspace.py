"""The workspace: tokens, agents, credits, and the operator's overview."""

from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import Any

from missionlog.client.transport import Transport, path
from missionlog.contracts import models as m
from missionlog.domain.mission.spec import Profile
from missionlog.domain.shared.access import Role


class WorkspaceCalls(Transport):
    def whoami(self) -> m.Identity:
        return self.get(m.Identity, "/me")

    def make_token(self, role: Role, name: str | None = None, workspace: str | None = None) -> m.TokenMade:
        return self.post(m.TokenMade, "/tokens", {"role": role, "name": name, "workspace": workspace})

    def tokens(self, workspace: str | None = None) -> Iterator[m.TokenView]:
        return self.each(m.TokenView, "/tokens", workspace=workspace)

    def revoke_token(self, token_id: str) -> None:
        self.send("DELETE", path("tokens", token_id))

    def agents(self, workspace: str | None = None) -> Iterator[Profile]:
        return self.each(Profile, "/agents", workspace=workspace)

    def agent(self, name: str, workspace: str | None = None) -> Profile:
        return self.get(Profile, path("agents", name), workspace=workspace)

    def save_agent(self, profile: Profile | Mapping[str, Any], workspace: str | None = None) -> Profile:
        return self.post(Profile, "/agents", profile, workspace=workspace)

    def remove_agent(self, name: str, workspace: str | None = None) -> None:
        self.send("DELETE", path("agents", name), query={"workspace": workspace})

    def credits(self, workspace: str | None = None) -> m.Balance:
        return self.get(m.Balance, "/credits", workspace=workspace)

    def grant_credits(self, amount: Decimal | int | str, workspace: str | None = None) -> m.Balance:
        return self.post(m.Balance, "/credits", {"amount": str(amount), "workspace": workspace})

    def notifications(self) -> Iterator[m.Notification]:
        return self.each(m.Notification, "/notifications")

    def stats(self, days: int = 30) -> m.Stats:
        return self.get(m.Stats, "/stats", days=days)

    def parked(self) -> Iterator[m.Parked]:
        return self.each(m.Parked, "/parked")

    def retry_parked(self, parked_id: str) -> None:
        self.send("POST", path("parked", parked_id, "retry"))
