from contextlib import ExitStack, closing, suppress

import pytest
from kafka import KafkaAdminClient

from tests.support import kafka as kafka_part
from tests.support.cluster import Cluster, kafka_settings
from tests.support.messages import MessagesServer
from tests.support.parts import require
from tests.support.proxies import BrokerProxy


@pytest.fixture(scope="session")
def kafka():
    """Shared, so a test that stops it leaves it running."""
    require(kafka_part.missing())
    with kafka_part.Kafka() as broker:
        yield broker


@pytest.fixture
def own_kafka(kafka):
    if kafka.external:
        pytest.skip(f"this needs a broker of its own, and not the one that {kafka_part.EXTERNAL_VARIABLE} names")
    yield kafka
    with suppress(RuntimeError):  # it is running already
        kafka.start()


@pytest.fixture
def logged_errors(logged_errors):
    """Not the Kafka client's own, which it logs for each connection that closes."""
    yield logged_errors
    logged_errors[:] = [record for record in logged_errors if not record.name.startswith("kafka")]


@pytest.fixture
def model():
    with MessagesServer() as server:
        yield server


@pytest.fixture
def make_cluster(postgres, kafka, home, model):
    """What a process logs as an error fails the test."""
    checked = []

    def make(env=None, **settings):
        cluster = Cluster(postgres.new_database(), kafka, home, {**model.env, **(env or {})}, **settings)
        checked.append(cluster)
        return stack.enter_context(cluster)

    with ExitStack() as stack:
        yield make
        assert not [error for cluster in checked for error in cluster.logged_errors()]


@pytest.fixture
def on_kafka(postgres, kafka):
    """Settings for `start_server`, whose engines then share a database and topics."""
    return {"database_url": postgres.new_database(), **kafka_settings(kafka)}


@pytest.fixture
def topic(on_kafka):
    return f"{on_kafka['kafka_prefix']}.missions"


@pytest.fixture
def admin(kafka):
    with KafkaAdminClient(bootstrap_servers=kafka.bootstrap) as client:
        yield client


@pytest.fixture
def make_proxy(own_kafka):
    with ExitStack() as stack:
        yield lambda: stack.enter_context(closing(BrokerProxy(own_kafka)))
