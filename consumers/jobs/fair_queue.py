"""The order in which missions get free slots: by workspace, and within one, by priority."""

from collections import OrderedDict
from collections.abc import Container, Mapping
from itertools import compress

from missionlog.domain.mission.spec import Priority

_RANKS: dict[Priority, int] = {"critical": 0, "high": 1, "standard": 2, "low": 3}
PASSED_OVER_AT_MOST = 8  # turns in a row, so that nobody starves


class _Tenant:
    __slots__ = ("levels", "passed_over", "size")

    def __init__(self) -> None:
        self.levels: list[OrderedDict[str, None]] = [OrderedDict() for _ in _RANKS]
        self.passed_over = [0] * len(_RANKS)
        self.size = 0

    def pop(self) -> str:
        waiting = list(compress(_RANKS.values(), self.levels))
        chosen = waiting[0]
        for rank in waiting[1:]:
            if self.passed_over[rank] >= PASSED_OVER_AT_MOST and chosen == waiting[0]:
                chosen = rank
            self.passed_over[rank] += 1
        self.passed_over[chosen] = 0
        self.size -= 1
        return self.levels[chosen].popitem(last=False)[0]


class FairQueue:
    """A set of stream ids. An entry is only a hint that a job may be due."""

    def __init__(self) -> None:
        self._tenants: OrderedDict[str, _Tenant] = OrderedDict()
        self._places: dict[str, tuple[str, int]] = {}
        self._places_kept: set[str] = set()

    def __len__(self) -> int:
        return len(self._places)

    def __contains__(self, stream: str) -> bool:
        return stream in self._places

    def add(self, stream: str, workspace: str, priority: Priority) -> None:
        if stream in self._places:
            return
        tenant = self._tenants.get(workspace) or self._tenants.setdefault(workspace, _Tenant())
        self._places[stream] = (workspace, _RANKS[priority])
        tenant.levels[_RANKS[priority]][stream] = None
        tenant.size += 1
        if stream in self._places_kept:
            self._places_kept.remove(stream)
            tenant.levels[_RANKS[priority]].move_to_end(stream, last=False)

    def keep_place(self, stream: str) -> None:
        """For one that was popped but has to be loaded first. At the back, it might be evicted again by its turn."""
        self._places_kept.add(stream)

    def discard(self, stream: str) -> None:
        if place := self._places.pop(stream, None):
            tenant = self._tenants[place[0]]
            del tenant.levels[place[1]][stream]
            tenant.size -= 1

    def put_back(self, stream: str, workspace: str, priority: Priority) -> None:
        self.keep_place(stream)
        self.add(stream, workspace, priority)

    def waiting(self) -> dict[str, int]:
        return {workspace: tenant.size for workspace, tenant in self._tenants.items() if tenant.size}

    def first_of(self, workspace: str) -> str:
        return next(iter(next(level for level in self._tenants[workspace].levels if level)))

    def next_workspace(self, held: Mapping[str, int] = {}, left_out: Container[str] = ()) -> str | None:
        """Of those that wait, the one that holds the fewest slots. Equals take turns."""
        chosen, emptied = None, []
        for workspace, tenant in self._tenants.items():
            if not tenant.size:
                emptied.append(workspace)
            elif workspace not in left_out and (chosen is None or held.get(workspace, 0) < held.get(chosen, 0)):
                chosen = workspace
                if not held.get(workspace):
                    break
        for workspace in emptied:  # only now, as most are refilled before their next turn
            del self._tenants[workspace]
        return chosen

    def pop(self, workspace: str | None = None) -> str:
        workspace = workspace or self.next_workspace()
        assert workspace, "nothing waits"
        self._tenants.move_to_end(workspace)
        stream = self._tenants[workspace].pop()
        del self._places[stream]
        return stream
