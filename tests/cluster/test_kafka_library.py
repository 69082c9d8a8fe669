"""The workarounds in library_internals.py. Others are tested in test_security.py and test_relay.py."""

from contextlib import closing

from kafka import KafkaConsumer

from missionlog.app.cluster import broker_of
from missionlog.app.settings import Settings


def asks_to_create_topics(consumer):
    with closing(consumer):
        return consumer._client.cluster.config["allow_auto_create_topics"]


def test_the_library_still_drops_the_option_that_we_set_by_hand(kafka):
    assert asks_to_create_topics(KafkaConsumer(bootstrap_servers=kafka.bootstrap, allow_auto_create_topics=False))
    assert not asks_to_create_topics(broker_of(Settings(kafka=kafka.bootstrap)).connect(KafkaConsumer))
