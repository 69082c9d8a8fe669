"""Which lines two texts share, in bounded time. Diffs, merges and blame all rest on this."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from difflib import SequenceMatcher
from io import BytesIO

MAX_COMPARED_BYTES = 8 * 2**20
MAX_COMPARED_LINES = 200_000
_EFFORT = 3_000_000  # roughly, comparisons of lines; once it is spent, what is left counts as rewritten


def text_lines(content: bytes | None) -> list[bytes] | None:
    """The lines with their endings. None if the content is binary, too large to compare, or None itself."""
    if content is None or len(content) > MAX_COMPARED_BYTES or b"\0" in content:
        return None
    return BytesIO(content).readlines() if content.count(b"\n") <= MAX_COMPARED_LINES else None


def matching_lines(old: Sequence[bytes], new: Sequence[bytes]) -> dict[int, int]:
    """For each line of `old` that is kept, its index in `new`. Both rise.

    difflib alone can take cubic time, so the texts are first cut at lines that occur once in each.
    """
    pairs: list[tuple[int, int]] = []
    gaps, effort = [(0, len(old), 0, len(new))], _EFFORT
    while gaps:
        old_start, old_end, new_start, new_end = gaps.pop()
        while old_start < old_end and new_start < new_end and old[old_start] == new[new_start]:
            pairs.append((old_start, new_start))
            old_start, new_start = old_start + 1, new_start + 1
        while old_start < old_end and new_start < new_end and old[old_end - 1] == new[new_end - 1]:
            old_end, new_end = old_end - 1, new_end - 1
            pairs.append((old_end, new_end))
        if old_start == old_end or new_start == new_end or effort <= 0:
            continue
        left, right = old[old_start:old_end], new[new_start:new_end]
        effort -= len(left) + len(right)
        found = _anchors(left, right)
        if not found and (cost := _cost_of_difflib(left, right)) <= effort:
            effort -= cost
            run = SequenceMatcher(None, left, right, autojunk=False).find_longest_match()
            found = [(run.a + step, run.b + step) for step in range(run.size)]
        found = [(old_start + in_left, new_start + in_right) for in_left, in_right in found]
        for in_old, in_new in [*found, (old_end, new_end)] if found else []:
            if old_start < in_old and new_start < in_new:
                gaps.append((old_start, in_old, new_start, in_new))
            old_start, new_start = in_old + 1, in_new + 1
        pairs += found
    return dict(sorted(pairs))


def _cost_of_difflib(old: Sequence[bytes], new: Sequence[bytes]) -> int:
    in_new = Counter(new)
    return sum(in_new[line] for line in old)


def _anchors(old: Sequence[bytes], new: Sequence[bytes]) -> list[tuple[int, int]]:
    """The most lines that occur once in each text and are in the same order in both."""
    in_old, in_new = Counter(old), Counter(new)
    places = {line: index for index, line in enumerate(new) if in_new[line] == in_old[line] == 1}
    ends: list[int] = []  # for each length, the lowest index in `new` at which a rising run of that length ends
    ranked = []
    for index, line in enumerate(old):
        if line in places:
            rank = bisect_left(ends, places[line])
            ends[rank : rank + 1] = [places[line]]
            ranked.append((rank, index, places[line]))
    run: list[tuple[int, int]] = []
    for rank, index, place in reversed(ranked):
        if rank == len(ends) - len(run) - 1:
            run.append((index, place))
    return run[::-1]
