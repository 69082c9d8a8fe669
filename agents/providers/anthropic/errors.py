"""What each of the SDK's errors means."""

import ssl
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

import anthropic

from missionlog.agents.providers.errors import BadRequest, Overflow, PassingFault, RateLimited, Rejected, Stop
from missionlog.domain.mission.outcomes import ProviderRefused
from missionlog.domain.shared.wording import brief

LONGEST_RETRY_AFTER_S = 24 * 3600
NOT_THE_API = "what answers does not speak the Messages API; check ANTHROPIC_BASE_URL"
_REMEDIES = {
    401: "the provider does not accept the key; check {credentials}",
    402: "the provider reports a billing problem",
    403: "the key has no permission for this",
    404: "the provider does not know model {model}; check the model's name and ANTHROPIC_BASE_URL",
    405: NOT_THE_API,
    501: NOT_THE_API,
}
# An error inside a stream comes with status 200, so its type has to say whether it will pass.
_LASTING_TYPES = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
}


def meaning_of(error: anthropic.APIError, said: str, model: str, credentials: str) -> Exception:
    """`said` is the error's message, made fit for the log."""
    said = brief(said, 500)
    if not isinstance(error, anthropic.APIStatusError):
        host = error.request.url.host
        if untrusted := _certificate_error(error):
            remedy = "check ANTHROPIC_BASE_URL, or name its authority in SSL_CERT_FILE"
            return Stop(ProviderRefused(error=f"the certificate of {host} is not trusted; {remedy} ({untrusted})"))
        return PassingFault(f"no answer from {host}: {said}")
    status = error.status_code
    if status == 200:
        if str(error.type) not in _LASTING_TYPES:
            return PassingFault(said)
        status = _LASTING_TYPES[str(error.type)]
    # The API gives no code for a prompt that is too long. The last type is llama.cpp's.
    if status == 413 or said.startswith("prompt is too long") or str(error.type) == "exceed_context_size_error":
        return Overflow(said)
    if (error.error_code or "").endswith("spend_limit_reached"):
        cause = "the provider's spend limit is reached"
    elif status == 429:
        return RateLimited(f"{status}: {said}", _retry_after_s(error))
    elif status in (408, 409, 499) or (status >= 500 and status not in _REMEDIES):
        return PassingFault(f"{status}: {said}", _retry_after_s(error))
    else:
        cause = _REMEDIES.get(status, "the provider refuses the request").format(model=model, credentials=credentials)
    refused = ProviderRefused(error=f"{cause} ({status}: {said})")
    if status != 400:
        return Stop(refused)
    return (Rejected if said.startswith("messages.") else BadRequest)(refused, said)  # it begins with the field's path


def _certificate_error(error: BaseException | None) -> BaseException | None:
    while error and not isinstance(error, ssl.SSLCertVerificationError):
        error = error.__cause__ or error.__context__
    return error


def _retry_after_s(error: anthropic.APIStatusError) -> float | None:
    """HTTP allows a number of seconds or a date."""
    header, seconds = error.response.headers.get("retry-after", ""), 0.0
    with suppress(ValueError, OverflowError):
        seconds = parsedate_to_datetime(header).timestamp() - datetime.now(UTC).timestamp()
    with suppress(ValueError):
        seconds = float(header)
    return min(seconds, LONGEST_RETRY_AFTER_S) if seconds > 0 else None
