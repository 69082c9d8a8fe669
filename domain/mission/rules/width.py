"""How many tasks of a plan can run at once. Layers understate it, as a task waits only for its own dependencies."""

from collections import Counter

from missionlog.domain.mission.state.graph import Graph

EXACT_UP_TO = 200


def most_at_once(graph: Graph, limit: int) -> int:
    """By Dilworth's theorem: the number of tasks, less a largest matching of tasks to their ancestors."""
    widest_layer = max(Counter(task.layer for task in graph).values(), default=0)
    if widest_layer >= limit:
        return limit
    if len(graph.tasks) > EXACT_UP_TO:  # an upper bound: the number of chains that a greedy pass makes
        followed: set[int] = set()
        for task in graph:
            followed.update([need for need in task.needs if need not in followed][:1])
        return min(limit, len(graph.tasks) - len(followed))
    ancestors: dict[int, set[int]] = {}
    for task in sorted(graph, key=lambda task: task.layer):
        ancestors[task.number] = set(task.needs).union(*(ancestors[need] for need in task.needs))
    partner: dict[int, int] = {}

    def match(number: int, tried: set[int]) -> bool:
        for ancestor in ancestors[number]:
            if ancestor not in tried:
                tried.add(ancestor)
                if ancestor not in partner or match(partner[ancestor], tried):
                    partner[ancestor] = number
                    return True
        return False

    return min(limit, len(ancestors) - sum(match(number, set()) for number in ancestors))
