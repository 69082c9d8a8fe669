"""A change as a patch in git's format."""

from collections.abc import Iterator

from missionlog.domain.mission.files.changes import FileChange, FileVersion, is_directory
from missionlog.domain.mission.files.lines import matching_lines, text_lines
from missionlog.domain.mission.files.paths import to_bytes

CONTEXT_LINES = 3


def unified_diff(change: FileChange, before: bytes | None, after: bytes | None) -> bytes:
    """A patch for `git apply`, in bytes because a file need not be UTF-8. Patches can be joined end to end.

    Give None for a side that is absent or over `MAX_COMPARED_BYTES`. A large or binary file is only named. The format
    has no directories, and no permission but the owner's `x`, so a change of only those gives an empty patch.
    """
    old = None if is_directory(change.before) else change.before
    new = None if is_directory(change.after) else change.after
    if old and new and old.kind != new.kind:
        return _patch(change.path, old, None, before, None) + _patch(change.path, None, new, None, after)
    return _patch(change.path, old, new, before, after)


def git_mode(version: FileVersion) -> int:
    if version.kind == "link":
        return 0o120000
    return 0o100755 if version.mode & 0o100 else 0o100644


def _patch(
    path: str, old: FileVersion | None, new: FileVersion | None, before: bytes | None, after: bytes | None
) -> bytes:
    old_name, new_name = _quoted("a/" + path), _quoted("b/" + path)
    body = b""
    if old and not new:
        body = b"deleted file mode %o\n" % git_mode(old)
    elif new and not old:
        body = b"new file mode %o\n" % git_mode(new)
    elif old and new and git_mode(old) != git_mode(new):
        body = b"old mode %o\nnew mode %o\n" % (git_mode(old), git_mode(new))
    if (old and old.sha256) != (new and new.sha256):
        names = (old_name if old else b"/dev/null", new_name if new else b"/dev/null")
        old_lines, new_lines = text_lines(before if old else b""), text_lines(after if new else b"")
        if old_lines is None or new_lines is None:
            body += b"Binary files %s and %s differ\n" % names
        elif old_lines or new_lines:
            ended = tuple(name + b"\t" if b" " in name else name for name in names)  # as `patch` needs
            body += b"--- %s\n+++ %s\n" % ended + b"".join(_hunks(old_lines, new_lines))
    return b"diff --git %s %s\n%s" % (old_name, new_name, body) if body else b""


def _quoted(path: str) -> bytes:
    raw = to_bytes(path)
    if path.isprintable() and '"' not in path and "\\" not in path:
        return raw
    return b'"%s"' % b"".join(
        b"%c" % byte if 32 <= byte < 127 and byte not in b'"\\' else b"\\%03o" % byte for byte in raw
    )


def _hunks(old: list[bytes], new: list[bytes]) -> Iterator[bytes]:
    for edits in _nearby_edits(old, new):
        lead = min(CONTEXT_LINES, edits[0][0].start)
        trail = min(CONTEXT_LINES, len(old) - edits[-1][0].stop)
        in_old, in_new = (range(edits[0][side].start - lead, edits[-1][side].stop + trail) for side in (0, 1))
        yield b"@@ -%s +%s @@\n" % (_span(in_old), _span(in_new))
        position = in_old.start
        for removed, added in edits:
            yield from _signed(b" ", old[position : removed.start])
            yield from _signed(b"-", old[removed])
            yield from _signed(b"+", new[added])
            position = removed.stop
        yield from _signed(b" ", old[position : in_old.stop])


def _nearby_edits(old: list[bytes], new: list[bytes]) -> list[list[tuple[slice, slice]]]:
    """The lines removed and added by each edit, in groups whose context would overlap."""
    groups: list[list[tuple[slice, slice]]] = []
    old_start = new_start = 0
    for old_end, new_end in [*matching_lines(old, new).items(), (len(old), len(new))]:
        if old_start < old_end or new_start < new_end:
            if not groups or old_start - groups[-1][-1][0].stop > 2 * CONTEXT_LINES:
                groups.append([])
            groups[-1].append((slice(old_start, old_end), slice(new_start, new_end)))
        old_start, new_start = old_end + 1, new_end + 1
    return groups


def _span(lines: range) -> bytes:
    return b"%d,%d" % (lines.start + 1 if lines else lines.start, len(lines))


def _signed(sign: bytes, lines: list[bytes]) -> Iterator[bytes]:
    for line in lines:
        yield sign + line if line.endswith(b"\n") else sign + line + b"\n\\ No newline at end of file\n"
