"""TLS and SASL, against a broker's real SASL_SSL listener."""

import os
import socket
import threading
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer
from kafka.errors import KafkaTimeoutError
from pydantic import ValidationError

from missionlog.app.cluster import broker_of
from missionlog.app.settings import Settings
from missionlog.consumers.kafka import broker
from tests.support import kafka as kafka_part
from tests.support.cluster import Cluster, metrics
from tests.support.parts import require
from tests.support.servers import PATIENCE_S

PASSWORD = "correct-horse-battery"


def self_signed(directory, name):
    """A certificate for 127.0.0.1 in NAME.crt, and with its key in NAME.pem."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
    valid = now - timedelta(days=1), now + timedelta(days=1)
    certificate = (
        x509.CertificateBuilder(subject, subject, key.public_key(), x509.random_serial_number(), *valid)
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), critical=False)
        .sign(key, hashes.SHA256())
        .public_bytes(serialization.Encoding.PEM)
    )
    plain = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    (directory / f"{name}.crt").write_bytes(certificate)
    (directory / f"{name}.pem").write_bytes(key.private_bytes(*plain) + certificate)


def test_missions_run_over_sasl_ssl_and_a_wrong_password_or_certificate_is_named_in_the_log(postgres, home, tmp_path):
    require(kafka_part.missing_java_tools())
    if os.environ.get(kafka_part.EXTERNAL_VARIABLE):
        pytest.skip("this configures a broker of its own")
    for name in ("broker", "stranger"):
        self_signed(tmp_path, name)
    properties = {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": tmp_path / "broker.pem",
        "sasl.enabled.mechanisms": "PLAIN",
        "listener.name.secure.plain.sasl.jaas.config": (
            f'org.apache.kafka.common.security.plain.PlainLoginModule required user_missionlog="{PASSWORD}";'
        ),
    }
    with (
        kafka_part.Kafka(properties, {"SECURE": "SASL_SSL"}) as kafka,
        Cluster(postgres.new_database(), kafka, home) as cluster,
    ):
        secure = cluster.env | {
            "MISSIONLOG_KAFKA": kafka.addresses["SECURE"],
            "MISSIONLOG_KAFKA_SECURITY_PROTOCOL": "SASL_SSL",
            "MISSIONLOG_KAFKA_SSL_CAFILE": str(tmp_path / "broker.crt"),
            "MISSIONLOG_KAFKA_SASL_USERNAME": "missionlog",
            "MISSIONLOG_KAFKA_SASL_PASSWORD": PASSWORD,
        }
        refused = []
        for change in ({"SASL_PASSWORD": "wrong-horse"}, {"SSL_CAFILE": str(tmp_path / "stranger.crt")}):
            cluster.env = secure | {f"MISSIONLOG_KAFKA_{name}": value for name, value in change.items()}
            refused += cluster.start("worker")
        cluster.env = secure | {"MISSIONLOG_LOG_LEVEL": "debug"}
        api, worker = cluster.start("api,relay", "worker")

        mission = api.client.start({"goal": "Work", "tasks": [{"key": "a", "run": "true"}], "sandbox": False})
        assert api.client.wait(mission.id, timeout_s=PATIENCE_S).status == "completed"
        cluster.assert_topic_equals_log(api)
        refused[0].expect("check the SASL user name and password")
        refused[1].expect("CERTIFICATE_VERIFY_FAILED")
        assert not any(metrics(each)["consumer_assignments_total"] for each in refused)
        assert not any("horse" in each.out + each.err for each in (api, worker, *refused))


@pytest.mark.timeout(PATIENCE_S)
@pytest.mark.parametrize("protocol", ["PLAINTEXT", "SSL"])
@pytest.mark.parametrize("client", [KafkaAdminClient, KafkaConsumer, KafkaProducer])
def test_a_peer_that_accepts_and_says_nothing_is_given_up_on_and_no_thread_is_left(monkeypatch, client, protocol):
    monkeypatch.setattr(broker, "CONNECT_S", 0.1, raising=False)
    before = set(threading.enumerate())
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(KafkaTimeoutError):
        settings = Settings(kafka=f"127.0.0.1:{silent.getsockname()[1]}", kafka_security_protocol=protocol)
        broker_of(settings).connect(client)
    assert not [thread for thread in set(threading.enumerate()) - before if thread.name.startswith("kafka")]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"kafka": "kafka://broker:9092"}, "HOST:PORT"),
        ({"kafka": "broker:99999"}, "HOST:PORT"),
        ({"kafka_prefix": "two words"}, "kafka_prefix"),
        ({"kafka_security_protocol": "SASL_SSL", "kafka_sasl_password": PASSWORD}, "SASL_USERNAME"),
        ({"kafka_sasl_username": "me", "kafka_sasl_password": PASSWORD}, "SECURITY_PROTOCOL"),
        ({"kafka_ssl_cafile": __file__}, "SECURITY_PROTOCOL"),
        ({"kafka_security_protocol": "SSL", "kafka_ssl_cafile": "absent.pem"}, "kafka_ssl_cafile"),
    ],
)
def test_settings_that_could_not_work_or_would_be_ignored_are_refused(settings, cause):
    with pytest.raises(ValidationError, match=cause) as refusal:
        Settings(**settings)
    assert PASSWORD not in str(refusal.value)
