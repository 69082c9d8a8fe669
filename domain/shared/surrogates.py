"""Half of an emoji, as JavaScript's `slice` leaves one. JSON can carry it, and UTF-8 cannot."""

import re

_HIGH, _LOW = rb"\\u[dD][89abAB][0-9a-fA-F]{2}", rb"\\u[dD][c-fC-F][0-9a-fA-F]{2}"
_ANY = re.compile(rb"\\u[dD][89a-fA-F]")
_LONE = re.compile(rb"%b(?!%b)|%b(?<!%b%b)" % (_HIGH, _LOW, _LOW, _HIGH, _LOW))


def without_lone_surrogates(json: bytes) -> bytes:
    """The same JSON, with U+FFFD for each half of a surrogate pair that lacks the other half."""
    if not _ANY.search(json):
        return json
    # With escaped backslashes spelt another way, each backslash that is left begins an escape.
    mended, count = _LONE.subn(rb"\\ufffd", json.replace(rb"\\", rb"\u005c"))
    return mended if count else json
