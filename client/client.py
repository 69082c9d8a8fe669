from missionlog.client.audit import AuditCalls
from missionlog.client.events import EventCalls
from missionlog.client.files import FileCalls
from missionlog.client.jobs import JobCalls
from missionlog.client.missions import MissionCalls
from missionlog.client.outbound import OutboundCalls
from missionlog.client.tenancy import TenancyCalls
from missionlog.client.uploads import UploadCalls
from missionlog.client.workspace import WorkspaceCalls


class Client(
    MissionCalls, JobCalls, WorkspaceCalls, TenancyCalls, EventCalls, OutboundCalls, AuditCalls, FileCalls, UploadCalls
):
    """`Client(url, token)` has a method for each route. A refusal raises `ApiError`, with the server's reason."""
