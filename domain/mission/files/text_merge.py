"""A three-way merge of lines."""

from missionlog.domain.mission.files.lines import matching_lines

# Each names missionlog, which tells it from the markers that a project's own files may hold.
MARKERS = (
    b"<<<<<<< in the directory now (missionlog conflict)",
    b"======= (missionlog conflict)",
    b">>>>>>> in this task (missionlog conflict)",
)


def merge_lines(base: list[bytes], current: list[bytes], changed: list[bytes]) -> tuple[bytes, bool]:
    """The text with both sides' edits, and whether it is free of conflicts. Edits that touch each other conflict."""
    in_current, in_changed = matching_lines(base, current), matching_lines(base, changed)
    kept = [(index, place, in_changed[index]) for index, place in in_current.items() if index in in_changed]
    merged: list[bytes] = []
    clean, starts = True, [0, 0, 0]
    for ends in [*kept, (len(base), len(current), len(changed))]:
        was, ours, theirs = base[starts[0] : ends[0]], current[starts[1] : ends[1]], changed[starts[2] : ends[2]]
        if ours == was:
            merged += theirs
        elif theirs in (was, ours):
            merged += ours
        else:
            merged += _marked(ours, theirs)
            clean = False
        merged += base[ends[0] : ends[0] + 1]
        starts = [end + 1 for end in ends]
    return b"".join(merged), clean


def _marked(ours: list[bytes], theirs: list[bytes]) -> list[bytes]:
    ending = b"\r\n" if (ours + theirs)[0].endswith(b"\r\n") else b"\n"
    lines = [MARKERS[0], *ours, MARKERS[1], *theirs, MARKERS[2]]
    return [line if line.endswith(b"\n") else line + ending for line in lines]


def count_markers(content: bytes) -> int:
    return sum(content.count(marker) for marker in MARKERS)
