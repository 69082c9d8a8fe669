"""What a failed model call means for its job."""

import math
from datetime import datetime, timedelta

import anthropic

from missionlog.domain.mission.outcomes import Outcome, ProviderRefused, Wait
from missionlog.domain.shared.wording import brief

DEFAULT_WAIT_S = 30
LONGEST_WAIT_S = 24 * 3600
_REMEDIES = {
    401: "the provider does not accept the key; check ANTHROPIC_API_KEY",
    402: "the provider reports a billing problem",
    403: "the key has no permission for this",
    404: "the provider does not know model {model}; check the model's name and ANTHROPIC_BASE_URL",
}


class Stop(Exception):
    """The job can go no further for now, and this is its outcome."""

    def __init__(self, outcome: Outcome) -> None:
        self.outcome = outcome


class Overflow(Exception):
    """The prompt does not fit in the model's context."""


class Rejected(Stop):
    """The API objects to a message. If the conversation has replies, only a new one can go on."""


class PassingFault(Exception):
    """The same call may well work if it is made again."""


def meaning_of(error: anthropic.APIError, said: str, model: str, now: datetime) -> Exception:
    """`said` is the error's message, made fit for the log."""
    said = brief(said, 500)
    if not isinstance(error, anthropic.APIStatusError):
        return PassingFault(f"no answer from {error.request.url.host}: {said}")
    status = error.status_code
    # Status 200 is an error inside a stream. It has cost tokens, so it is not waited out without end.
    if status in (200, 408, 409, 499) or (status >= 500 and status != 529):
        return PassingFault(said if status == 200 else f"{status}: {said}")
    # The API gives no code for a prompt that is too long. The last type is llama.cpp's.
    if status == 413 or said.startswith("prompt is too long") or str(error.type) == "exceed_context_size_error":
        return Overflow(said)
    if (error.error_code or "").endswith("spend_limit_reached"):
        cause = "the provider's spend limit is reached"
    elif status in (429, 529):
        reason = "the provider's rate limit" if status == 429 else "the provider, which is overloaded"
        return Stop(Wait(reason=reason, until=now + timedelta(0, _retry_after(error))))
    else:
        cause = _REMEDIES.get(status, "the provider refuses the request").format(model=model)
    stop = Rejected if status == 400 and said.startswith("messages.") else Stop  # it begins with the field's path
    return stop(ProviderRefused(error=f"{cause} ({status}: {said})"))


def _retry_after(error: anthropic.APIStatusError) -> float:
    try:
        seconds = float(error.response.headers["retry-after"])
    except (KeyError, ValueError):
        return DEFAULT_WAIT_S
    return min(max(seconds, 1), LONGEST_WAIT_S) if math.isfinite(seconds) else DEFAULT_WAIT_S
