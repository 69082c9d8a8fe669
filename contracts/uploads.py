"""The answer to an upload."""

from pydantic import AwareDatetime

from missionlog.contracts.models import Answer


class UploadedFile(Answer):
    id: str
    size: int
    sha256: str
    expires_at: AwareDatetime
