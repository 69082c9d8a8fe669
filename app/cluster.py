"""Wiring for a process that has Kafka set."""

from collections.abc import Sequence

from missionlog.app.settings import Settings
from missionlog.consumers.jobs.wakeups import Wakeups
from missionlog.consumers.kafka.broker import Broker
from missionlog.consumers.kafka.group import Member, group_name
from missionlog.consumers.kafka.relay import Relay
from missionlog.projections.maintenance.projector import Projector
from missionlog.store.log.database import Database
from missionlog.store.log.follower import Follower


def broker_of(settings: Settings) -> Broker:
    assert settings.kafka
    secrets = {"ssl_password": settings.kafka_ssl_password, "sasl_plain_password": settings.kafka_sasl_password}
    files = {
        "ssl_cafile": settings.kafka_ssl_cafile,
        "ssl_certfile": settings.kafka_ssl_certfile,
        "ssl_keyfile": settings.kafka_ssl_keyfile,
    }
    security = {
        "security_protocol": settings.kafka_security_protocol,
        "sasl_mechanism": settings.kafka_sasl_mechanism,
        "sasl_plain_username": settings.kafka_sasl_username,
        **{option: secret.get_secret_value() for option, secret in secrets.items() if secret},
        **{option: str(file) for option, file in files.items() if file},
    }
    return Broker(
        servers=settings.kafka,
        prefix=settings.kafka_prefix,
        partitions=settings.kafka_partitions,
        replicas=settings.kafka_replicas,
        session_s=settings.kafka_session_s,
        security=security,
    )


class KafkaParts:
    """Making them does not touch the broker, so a process starts while that is down."""

    def __init__(
        self,
        settings: Settings,
        job_roles: Sequence[str],
        volume: str,
        database: Database,
        follower: Follower,
        wakeups: Wakeups,
        projector: Projector,
    ) -> None:
        broker = broker_of(settings)
        self.relay = Relay(broker, database, follower)
        self.member = None
        if job_roles:
            self.member = Member(broker, group_name(broker.prefix, job_roles, volume), wakeups, projector)
