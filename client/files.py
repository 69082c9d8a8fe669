"""A mission's files, and what it changed in them."""

from missionlog.client.transport import Transport


class FileCalls(Transport):
    pass
