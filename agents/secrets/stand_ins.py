"""Makes a stand-in for a file: the same text with its secret values replaced. It reads nothing itself."""

import re
from collections.abc import Container
from typing import NamedTuple

from missionlog.agents.secrets.names import Kind

MOST_VALUES = 500  # that are remembered of one file, to be masked. All are replaced
HIDDEN = "hidden-by-missionlog"
NOTE = f"# {HIDDEN}: this is a read-only stand-in, without the secrets. A person can open the file with sandbox.read\n"

_KEY_STARTS_WITHIN = 2**14  # bytes, which leaves room for a chain of certificates
_KEY_START = r"-----BEGIN [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----|PuTTY-User-Key-File-\d|AGE-SECRET-KEY-1"
_KEY = re.compile(rf"(?:{_KEY_START})(?=.{{0,200}}?[A-Za-z0-9+/]{{40}}).*?(?:-----END [A-Z0-9 ]+-----|\Z)", re.S)
# Only certificates and comments come before the key, or it is a cloud account's JSON.
_KEY_FILE = re.compile(rf'\A[^"\'`]*?^(?:{_KEY_START})|\A\s*\{{[^{{]*?"private_?key": *"-----BEGIN', re.M | re.I)
_QUOTED = r'""".*?"""|"(?:\\.|[^"\\])*+"|\'[^\']*+\'|`[^`]*+`'
_ASSIGNMENT = re.compile(
    r"(?P<head>^[\ufeff \t#;]*+(?:(?i:export|set) +)?"
    r"(?P<name>[\w.-]++|//[^\s=]++|\"[\w.-]++\")[ \t]*+(?:=|:(?!//))[ \t]*+)"
    rf"(?P<value>(?P<quoted>{_QUOTED})?(?:\\\n|[^\n])*+)",
    re.M | re.S,
)
# In a URL's query, a connection string, a command or a comment.
_INLINE = re.compile(r"(?<![\w.-])(?P<name>[\w.-]++)\"?(?: ?= ?+|: ?+(?!//))[\"']?")
_INLINE_VALUE = re.compile(r"[^\s&;,\"']*")
_PASSWORD = re.compile(r"\bpassword\s+(\S+)|^(?:[^:\s]+:){4}(\S+)$|\A\s*(\S+)\s*\Z", re.M)  # .netrc, .pgpass, alone
_URL_USER = re.compile(r"(?<=://)(?:(?P<user>[^\s:/@]*+):(?P<password>[^\s\"']{1,500})|(?P<token>[^\s:/@]++))@")
_TOKEN = re.compile(r"(?P<name>^[ \t#]*(?:export )?[A-Z0-9_]+(?= *=))|[\w+/~-]+", re.M)

_SECRET_NAME = re.compile(
    r"key|secret|token|pass|pwd|auth(?!or\b)|cred|private|salt|dsn|cookie|webhook|extraheader|(\b|_)(pw|pin|sk|pat)(\b|_)"
)
_ENDS_AS_SECRET = re.compile(r"(key|secret|token|pass|password|passwd|pwd|pw|pin|salt|webhook_url)\W*\d*$")
_HARMLESS_NAME = re.compile(
    r"(host|port|env|level|name|user|region|mode|dir|path|file|url|uri|db|database|module|driver|provider|backend"
    r"|locale|tz|zone|model|bucket|version|domain|origin|algorithm|type|ttl|timeout|expires_in|alias)s?\W*$"
)
_STRONG_NAME = re.compile("passw|secret|token|api_?key")
_ABOUT_A_SECRET = re.compile(r"(dir|path|file|url|uri|algorithm|type|ttl|timeout|expires_in)\W*$")
_NO_VALUE = re.compile(r"|true|false|yes|no|on|off|null|none|[01]|\$\{\w+\}|\$(?-i:[A-Z_]+)", re.I)
_HARMLESS_VALUE = re.compile(
    r"[A-Za-z]{1,12}|[\d.]{1,7}[a-z]{0,2}|(\w+://|\.{0,2}/)\S*|[a-z.-]+@[a-z.-]+\.[a-z]+|[a-z]{2}[_-][A-Z]{2}\S*"
)
_WORD = re.compile(r".{1,7}|(?=.{1,24}$)(([A-Z]?[a-z]{2,}+)+\d?|[A-Z]+)|\d{1,15}")


class SecretValue(NamedTuple):
    name: str
    value: str
    is_certain: bool  # or it was replaced only because nothing shows it to be harmless
    line: str = ""  # of the file, by which a value can be masked that is too common to be masked alone


class StandIn(NamedTuple):
    content: bytes
    values: list[SecretValue]


def looks_random(text: str) -> bool:
    return any(not _WORD.fullmatch(run) for run in re.findall("[A-Za-z0-9]+", text))


def is_key_file(content: bytes) -> bool:
    """Whatever its name. Source code that quotes a key is not one."""
    start = content[:_KEY_STARTS_WITHIN]
    if not any(mark in start for mark in (b"PRIVATE KEY", b"PuTTY-User", b"AGE-SECRET", b"K\0E\0Y")):
        return False
    text = _text(content)
    return bool(_KEY_FILE.search(text) and _KEY.search(text))


def stand_in_for(content: bytes, kind: Kind, public: Container[str] = ()) -> StandIn | None:
    """None if it holds no secret. The values in `public` are none."""
    hider, original = _Hider(public, kind), _text(content)
    text = _KEY.sub(hider.key, original)
    if kind != "key":
        text = hider.inline(_ASSIGNMENT.sub(hider.assignment, text))
        text = _URL_USER.sub(hider.url_user, text)
    if kind not in ("key", "settings"):
        text = _TOKEN.sub(hider.token, text)
    is_all_secret = kind in ("credentials", "suspect") and bool(original.strip())
    if is_all_secret:
        for password in _PASSWORD.findall(original):
            hider.hide("password", "".join(password))
    if not (hider.values or is_all_secret):
        return None
    shown = "" if is_all_secret or kind == "key" else text.removesuffix("\n") + "\n"
    kept, noted = set(shown.split("\n")), hider.values[:MOST_VALUES]
    gone = [line.strip() for line in original.split("\n") if line not in kept and len(line) < 500]
    values = [
        each._replace(line=each.line or next((line for line in gone if each.value in line), "")) for each in noted
    ]
    return StandIn((shown + NOTE).encode(), values)


def _text(content: bytes) -> str:
    """Without its NULs, UTF-16 as Windows writes it reads as the ASCII that it holds."""
    return re.sub(r"\r\n?", "\n", content.decode("utf-8-sig", "ignore").replace("\0", ""))


class _Hider:
    """Each method gives the replacement for one match, and notes the values that it has taken out."""

    def __init__(self, public: Container[str], kind: Kind) -> None:
        self._public, self._kind = public, kind
        self.values: list[SecretValue] = []

    def hide(self, name: str, value: str, *, is_certain: bool = True) -> str:
        if value == HIDDEN or value in self._public or _NO_VALUE.fullmatch(value):
            return value
        name = name.strip('"').rpartition(":")[2]
        lines = [line for line in value.split("\n") if HIDDEN not in line]  # apart, as line ends differ
        self.values += [SecretValue(name, line, is_certain) for line in lines]
        return HIDDEN

    def key(self, found: re.Match[str]) -> str:
        for line in re.findall("[A-Za-z0-9+/]{16,}", found[0].replace("\\n", "\n")):
            self.hide("PRIVATE_KEY", line)
        return HIDDEN

    def assignment(self, found: re.Match[str]) -> str:
        name, written = found["name"], found["value"]
        value = (found["quoted"] or re.split(r"\s#", written)[0]).strip().strip("\"'`")
        is_secret = _is_secret(name, value)
        is_harmless = _HARMLESS_NAME.search(name.lower()) or _HARMLESS_VALUE.fullmatch(value)
        is_prose = "#" in found["head"] and "=" not in found["head"]
        if not is_secret and (is_harmless or is_prose or self._kind == "settings"):
            return found[0]
        if self.hide(name, value, is_certain=is_secret) != HIDDEN:
            return found[0]
        # A part may be printed alone, such as the password in a URL.
        _TOKEN.sub(lambda part: self.token(part, name), _URL_USER.sub(self.url_user, self.inline(value)))
        return found["head"] + HIDDEN

    def inline(self, text: str) -> str:
        pieces, done = [], 0
        for found in _INLINE.finditer(text):
            if found.start() >= done and _SECRET_NAME.search(found["name"].lower()):
                value = _INLINE_VALUE.match(text, found.end())
                if value and _is_secret(found["name"], value[0]):
                    pieces += [text[done : found.end()], self.hide(found["name"], value[0])]
                    done = value.end()
        return "".join(pieces) + text[done:]

    def url_user(self, found: re.Match[str]) -> str:
        user = found["token"] or found["user"]
        if len(user) >= 16 or looks_random(user):
            user = self.hide("TOKEN", user)
        password = found["password"] and self.hide("PASSWORD", found["password"])
        if password == HIDDEN and HIDDEN not in found["password"] and self._kind != "variables":
            self.values[-1] = self.values[-1]._replace(line=found[0])  # git and pip print the address alone
        return f"{user}:{password}@" if password else f"{user}@"

    def token(self, found: re.Match[str], name: str = "SECRET") -> str:
        if found["name"] or not looks_random(found[0]):
            return found[0]
        return self.hide(name, found[0], is_certain=self._kind == "variables" and len(found[0]) >= 20)


def _is_secret(name: str, value: str) -> bool:
    name = name.lower()
    if _ENDS_AS_SECRET.search(name) and _SECRET_NAME.search(name):
        return True
    harmless = _ABOUT_A_SECRET if _STRONG_NAME.search(name) else _HARMLESS_NAME
    is_amount = value.isdecimal() and len(value) <= 7
    return bool(_SECRET_NAME.search(name)) and not harmless.search(name) and not is_amount
