"""A change as a patch in git's format."""

import zlib
from collections.abc import Iterator
from string import ascii_lowercase, ascii_uppercase

from missionlog.domain.mission.files import base85
from missionlog.domain.mission.files.changes import FileChange, FileVersion, is_directory
from missionlog.domain.mission.files.lines import matching_lines, text_lines
from missionlog.domain.mission.files.paths import to_bytes

CONTEXT_LINES = 3
_BINARY_LINE_BYTES, _BINARY_LINE_CHARS = 52, 65
_BINARY_LINE_LENGTHS = (" " + ascii_uppercase + ascii_lowercase).encode()  # a line starts with its length as a letter
_ZLIB_HEADER = b"\x78\x01"
_SAMPLE_BYTES = 4096


def as_git_sees(change: FileChange) -> list[FileChange]:
    """Git has no directories, and a file that becomes a link is to it one that goes and another that comes."""
    old = None if is_directory(change.before) else change.before
    new = None if is_directory(change.after) else change.after
    if old and new and old.kind != new.kind:
        return [FileChange(path=change.path, before=old), FileChange(path=change.path, after=new)]
    return [change.model_copy(update={"before": old, "after": new})] if old or new else []


def git_mode(version: FileVersion) -> int:
    if version.kind == "link":
        return 0o120000
    return 0o100755 if version.mode & 0o100 else 0o100644


def text_patch(change: FileChange, before: bytes | None, after: bytes | None) -> bytes | None:
    """A patch for `git apply`, in bytes because a file need not be UTF-8. Patches can be joined end to end.

    The change is one from `as_git_sees`. Give None for a side that is absent or over `MAX_COMPARED_BYTES`. The answer
    is None for a large or binary file. The format has no permission but the owner's `x`, so it may be empty.
    """
    old, new = change.before, change.after
    if old and new and old.sha256 == new.sha256:
        return heading(change) if git_mode(old) != git_mode(new) else b""
    old_lines, new_lines = text_lines(before if old else b""), text_lines(after if new else b"")
    if old_lines is None or new_lines is None:
        return None
    if not old_lines and not new_lines:
        return heading(change)
    ended = tuple(name + b"\t" if b" " in name else name for name in _names(change))  # as `patch` needs
    return heading(change) + b"--- %s\n+++ %s\n" % ended + b"".join(_hunks(old_lines, new_lines))


def named_only(change: FileChange) -> bytes:
    """What stands for a large or binary file's patch where a person reads."""
    return heading(change) + b"Binary files %s and %s differ\n" % _names(change)


def heading(change: FileChange) -> bytes:
    old, new = change.before, change.after
    modes = b""
    if old and not new:
        modes = b"deleted file mode %o\n" % git_mode(old)
    elif new and not old:
        modes = b"new file mode %o\n" % git_mode(new)
    elif old and new and git_mode(old) != git_mode(new):
        modes = b"old mode %o\nnew mode %o\n" % (git_mode(old), git_mode(new))
    return b"diff --git %s %s\n%s" % (_quoted("a/" + change.path), _quoted("b/" + change.path), modes)


class BinaryHunk:
    """A whole content in git's binary patch format, a piece at a time: deflated, and then in lines of base 85.

    Each piece is deflated by itself, so that one which would not shrink, as in an archive or a video, is only copied.
    """

    def __init__(self) -> None:
        self._left, self._checksum = _ZLIB_HEADER, zlib.adler32(b"")

    def add(self, piece: bytes) -> bytes:
        sample = piece[:: max(1, len(piece) // _SAMPLE_BYTES) | 1] + piece[:_SAMPLE_BYTES]
        deflater = zlib.compressobj(1 if len(zlib.compress(sample, 1)) < len(sample) else 0, wbits=-zlib.MAX_WBITS)
        deflated = self._left + deflater.compress(piece) + deflater.flush(zlib.Z_SYNC_FLUSH)
        whole = len(deflated) - len(deflated) % _BINARY_LINE_BYTES
        self._left, self._checksum = deflated[whole:], zlib.adler32(piece, self._checksum)
        return _binary_lines(deflated[:whole])

    def end(self) -> bytes:
        last_block = zlib.compress(b"", wbits=-zlib.MAX_WBITS)
        return _binary_lines(self._left + last_block + self._checksum.to_bytes(4)) + b"\n"


def _binary_lines(deflated: bytes) -> bytes:
    encoded, (count, rest) = base85.encode(deflated), divmod(len(deflated), _BINARY_LINE_BYTES)
    end = count * _BINARY_LINE_CHARS
    lines = [encoded[start : start + _BINARY_LINE_CHARS] for start in range(0, end, _BINARY_LINE_CHARS)]
    whole = b"z%s\n" % b"\nz".join(lines) if lines else b""
    return whole + b"%c%s\n" % (_BINARY_LINE_LENGTHS[rest], encoded[end:]) if rest else whole


def _names(change: FileChange) -> tuple[bytes, bytes]:
    return (
        _quoted("a/" + change.path) if change.before else b"/dev/null",
        _quoted("b/" + change.path) if change.after else b"/dev/null",
    )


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
