"""How a glob is read, in a tool's call and in a check."""

from collections.abc import Callable

from wcmatch import glob as globs

GLOB_FLAGS = globs.GLOBSTAR | globs.DOTGLOB | globs.BRACE


def at_any_depth(glob: str) -> Callable[[str], bool]:
    """Tells whether a path matches. A glob with no slash is held against the file's name alone."""
    return globs.compile(glob.removeprefix("./"), flags=GLOB_FLAGS | globs.MATCHBASE).match
