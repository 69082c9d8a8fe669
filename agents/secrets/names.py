"""What the name of a file says about the secrets that it may hold."""

import re
from typing import Literal

# variables: a `.env` file.  settings: a tool's, with perhaps a token.  credentials: nothing but a secret.
# suspect: credentials, unless git tracks it.  key: it depends on whether a private key is in it.
Kind = Literal["variables", "settings", "credentials", "suspect", "key"]

_BACKUP = r"([ ._-](bak|old|orig|backup|copy|save|txt|\(?\d+\)?))*~?"
_NAMES: dict[Kind, str] = {
    "variables": r"\.(env|envrc|flaskenv|dev\.vars)([^a-z0-9/][^/]*)?|[^/]+\.env(\.(local|dev\w*|prod\w*|stag\w*))?",
    "settings": r"\.npmrc|\.yarnrc(\.yml)?|\.pypirc|pip\.(conf|ini)|\.gitconfig|gradle\.properties|[^/]+\.tfvars"
    r"|\.bundle/config|[^/]*\.git/(.+/)?config(\.worktree)?",
    "credentials": r"[._]netrc|\.git-credentials|\.pgpass|\.my\.cnf|\.s3cfg|\.vault-token|\.dockercfg|kubeconfig"
    r"|\.kube/config|\.docker/config\.json|\.(aws|gem|cargo|git)/credentials(\.toml)?|\.m2/settings\.xml"
    r"|client_secret[^/]*\.json|[^/]+\.tfstate",
    "suspect": r"\.?(credentials|secrets?)(\.(json|ya?ml|toml|ini|csv))?|\.htpasswd|[^/]+\.(key|p12|pfx|jks|keystore)",
    "key": r"id_(rsa|dsa|ecdsa|ed25519)[^/.]*|[^/]+\.(pem|p8|ppk|ovpn|asc)|[^/]*service[_-]?account[^/]*\.json",
}
_NAME = re.compile(f"(?:^|/)(?:{'|'.join(f'(?P<{kind}>{names})' for kind, names in _NAMES.items())}){_BACKUP}$")
EXAMPLES = ("example", "sample", "template", "dist")
_FIXTURES = {"test", "tests", "testing", "testdata", "fixture", "fixtures", "spec", "examples", "samples", "mocks"}


def kind_of(path: str) -> Kind | None:
    found = _NAME.search(path.lower())
    if not found or not _words(found[0]).isdisjoint(EXAMPLES):
        return None
    return next(kind for kind in _NAMES if found[kind])


def is_for_tests(path: str) -> bool:
    return not _words(path).isdisjoint({*_FIXTURES, *EXAMPLES})


def _words(path: str) -> set[str]:
    return set(re.findall("[a-z]+", path.lower()))
