from tests.audit.conftest import any_server, missionlog, server

__all__ = ["any_server", "missionlog", "server"]
