"""The errors that end a command with a message. Any other is a fault, and shows its traceback."""

from importlib.metadata import PackageNotFoundError

from pydantic import ValidationError

from missionlog.agents.files.git import GitError
from missionlog.client import ApiError, Unreachable
from missionlog.domain.shared.errors import Refusal
from missionlog.domain.shared.explaining import explain
from missionlog.store.errors import Unavailable, Undecodable

EXPECTED = (
    Refusal,
    ApiError,
    Unreachable,
    Unavailable,
    Undecodable,
    ValidationError,
    GitError,
    OSError,
    PackageNotFoundError,
)


def describe(error: Exception) -> str:
    match error:
        case ValidationError(title="Settings"):
            return explain(
                {**each, "loc": [f"MISSIONLOG_{each['loc'][0]}".upper()]} if each["loc"] else each
                for each in error.errors()
            )
        case ValidationError():
            return explain(error.errors())
        case ApiError(status=401):
            return f"{error}; set MISSIONLOG_TOKEN to a token of that server"
        case Unreachable():
            return f"{error}; start it with `missionlog serve`, or correct MISSIONLOG_URL"
        case OSError(filename=str(name), strerror=str(cause)):
            return f"{name}: {cause}"
    return str(error)
