"""Every error leaves as an RFC 9457 problem document."""

import json
import logging
from collections.abc import Mapping
from http import HTTPStatus

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.types import Scope

from missionlog.domain.mission.files.changes import MAX_FILE_BYTES
from missionlog.domain.shared.errors import OverLimit, Refusal, Unaffordable
from missionlog.domain.shared.explaining import explain
from missionlog.domain.shared.fields import MAX_BODY_BYTES, MAX_JSON_DEPTH
from missionlog.store.errors import DISK_FULL, HostFault, Unavailable, Undecodable, host_fault_in, says_disk_is_full

log = logging.getLogger(__name__)


def problem(status: int, detail: str, headers: Mapping[str, str] | None = None, **more: str) -> Response:
    document = {"type": "about:blank", "title": HTTPStatus(status).phrase, "status": status, "detail": detail, **more}
    return Response(json.dumps(document), status, headers, "application/problem+json")


def body_limit(scope: Scope) -> int:
    return MAX_FILE_BYTES if (scope.get("method"), scope.get("path")) == ("POST", "/v1/files") else MAX_BODY_BYTES


def too_large(scope: Scope, headers: Mapping[str, str] | None = None) -> Response:
    what = "a request" if body_limit(scope) == MAX_BODY_BYTES else "a file"
    return problem(413, f"{what} is limited to {body_limit(scope) // 2**20} MiB", headers)


def _try_again(cause: str) -> Response:
    return problem(503, f"{cause}; try again", {"Retry-After": "1"})


def handle_errors(app: FastAPI, for_one_command: bool) -> None:
    @app.exception_handler(Refusal)
    async def refused(http: Request, refusal: Refusal) -> Response:
        headers = {"WWW-Authenticate": "Bearer"} if refusal.status == 401 else None
        if isinstance(refusal, OverLimit):
            headers = {"Retry-After": str(refusal.retry_after_s)}
        if isinstance(refusal, OverLimit | Unaffordable) and "auth" in http.scope:
            reason = refusal.limit if isinstance(refusal, OverLimit) else "credits"
            http.app.state.services.quotas.refusals[http.scope["auth"][1].workspace, reason] += 1
        return problem(refusal.status, str(refusal), headers, **refusal.figures)

    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> Response:
        errors = error.errors()
        if errors[0]["type"] == "json_invalid":
            return problem(422, f"the body is not JSON: {errors[0]['ctx']['error']} at character {errors[0]['loc'][1]}")
        if isinstance(error.body, bytes):
            return problem(422, "send the body as JSON, with `Content-Type: application/json`")
        return problem(422, explain({**each, "loc": each["loc"][1:] or each["loc"]} for each in errors))

    @app.exception_handler(HTTPException)
    async def http_error(http: Request, error: HTTPException) -> Response:
        if error.status_code == 413:
            return too_large(http.scope, {"Connection": "close"})  # with no length, the rest might never end
        if error.status_code == 400:  # how FastAPI reports a body that its JSON parser gave up on
            limits = f"nesting limited to {MAX_JSON_DEPTH} levels and integers limited to 64 bits"
            return problem(422, f"the body must be JSON in UTF-8, with {limits}")
        return problem(error.status_code, error.detail, error.headers)

    @app.exception_handler(Unavailable)
    async def unavailable(http: Request, error: Unavailable) -> Response:
        log.warning("%s", error)  # the cause names hosts, which are not for every tenant to see
        if isinstance(error, HostFault) or for_one_command:  # whoever runs that command has the database's address
            return _try_again(str(error))
        cause = DISK_FULL if says_disk_is_full(str(error)) else await http.app.state.why_not_ready()
        return _try_again(f"the database is not available: {cause}" if cause else "the database is not available")

    @app.exception_handler(OSError)
    @app.exception_handler(MemoryError)
    @app.exception_handler(RuntimeError)
    async def perhaps_the_hosts(_: Request, error: Exception) -> Response:
        if fault := host_fault_in(error):
            return _try_again(str(fault))
        raise error

    @app.exception_handler(Undecodable)
    async def undecodable(_: Request, error: Undecodable) -> Response:
        return problem(409, str(error))

    @app.exception_handler(Exception)
    async def broken(_: Request, error: Exception) -> Response:
        return problem(500, "the server met a fault of its own; its log has the details")
