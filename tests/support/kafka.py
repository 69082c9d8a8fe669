"""A real Apache Kafka broker, fetched through Maven and run without Docker."""

import base64
import hashlib
import os
import shutil
import subprocess
import tempfile
import time
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Self

from filelock import FileLock
from platformdirs import user_cache_path

from tests.support.ports import free_port
from tests.support.service import Service, run

EXTERNAL_VARIABLE = "MISSIONLOG_TEST_KAFKA"
POM = Path(__file__).with_name("kafka-pom.xml")
START_SECONDS = 90
STOP_SECONDS = 30
# These processes are short-lived, so a quick start matters more than peak speed.
JVM_FLAGS = ("-Xms64m", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData")


def missing() -> str | None:
    """What is absent and how to get it, or None when there is a broker to be had."""
    return None if os.environ.get(EXTERNAL_VARIABLE) else missing_java_tools()


def missing_java_tools() -> str | None:
    """The same for `Kafka.java`, which needs the jars even when the broker runs elsewhere."""
    if not shutil.which("java"):
        absent, package = "Java 17 or later", "default-jre-headless"
    elif not _jar_directory().exists() and not shutil.which("mvn"):
        absent, package = "Maven", "maven"
    else:
        return None
    return (
        f"Kafka needs {absent}. Install it (`apt install {package}` or `brew install maven`), "
        f"or set {EXTERNAL_VARIABLE} to the bootstrap servers of a running broker."
    )


def _jar_directory() -> Path:
    # Named after the pom, so that editing it fetches afresh.
    digest = hashlib.sha256(POM.read_bytes()).hexdigest()[:12]
    return user_cache_path("missionlog") / f"kafka-{digest}"


def _fetch_jars() -> Path:
    if problem := missing_java_tools():
        raise RuntimeError(problem)
    jars = _jar_directory()
    jars.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(jars.with_suffix(".lock")):
        if not jars.exists():
            # Renamed into place, so that an interrupted download never passes for a whole one.
            with tempfile.TemporaryDirectory(dir=jars.parent) as scratch:
                shutil.copy(POM, Path(scratch, "pom.xml"))
                copy_jars = ["dependency:copy-dependencies", "-DincludeScope=runtime"]
                run(["mvn", "--batch-mode", "--quiet", *copy_jars], cwd=scratch)
                Path(scratch, "target", "dependency").rename(jars)
    return jars


class Kafka(Service):
    """`properties` add to or replace the broker's settings. `listeners` maps the name of each extra
    listener to its security protocol, and `addresses[name]` says where it listens.

    When MISSIONLOG_TEST_KAFKA names bootstrap servers, nothing is started and `external` is true.
    Such a broker cannot be stopped or configured from here, and trying to raises.
    """

    def __init__(
        self, properties: Mapping[str, object] | None = None, listeners: Mapping[str, str] | None = None
    ) -> None:
        external_servers = os.environ.get(EXTERNAL_VARIABLE)
        self.external = bool(external_servers)
        if properties or listeners:
            self._require_own_broker()
        self._extra_properties = dict(properties or {})
        self._protocols = {"PLAINTEXT": "PLAINTEXT", "CONTROLLER": "PLAINTEXT", **(listeners or {})}
        self._process: subprocess.Popen[bytes] | None = None
        self.addresses = {name: f"127.0.0.1:{free_port()}" for name in self._protocols}
        self.bootstrap = external_servers or self.addresses["PLAINTEXT"]

    def __enter__(self) -> Self:
        return self if self.external else super().__enter__()

    def __exit__(self, *_: object) -> None:
        if not self.external:
            super().__exit__()

    def java(self, main_class: str, *arguments: str) -> list[str]:
        """The command line that runs a class from Kafka's jars, such as its console consumer."""
        return ["java", *JVM_FLAGS, "-cp", str(_fetch_jars() / "*"), main_class, *arguments]

    def start(self) -> None:
        self._require_own_broker()
        if self._process and self._process.poll() is None:
            raise RuntimeError("The broker is already running.")
        with self._log.open("wb") as log:
            self._process = subprocess.Popen(
                self.java("kafka.Kafka", str(self._settings)),
                cwd=self._home,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=subprocess.STDOUT,
            )
        deadline = time.monotonic() + START_SECONDS
        # An open port would not show that the controller has let the broker in.
        while "Kafka Server started" not in (output := self._log.read_text(errors="replace")):
            if self._process.poll() is not None or time.monotonic() > deadline:
                self.stop(immediate=True)
                raise RuntimeError(f"Kafka did not start:\n{output[-4000:]}")
            time.sleep(0.05)

    def stop(self, immediate: bool = False) -> None:
        self._require_own_broker()
        process, self._process = self._process, None
        if process is None:
            return
        try:
            if not immediate:
                process.terminate()
                process.wait(STOP_SECONDS)
        finally:
            process.kill()
            process.wait()

    def _require_own_broker(self) -> None:
        if self.external:
            raise RuntimeError(f"The broker that {EXTERNAL_VARIABLE} names cannot be controlled from here.")

    def _prepare(self) -> None:
        self._settings = self._home / "server.properties"
        self._settings.write_text("".join(f"{key}={value}\n" for key, value in self._properties().items()))
        cluster_id = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
        options = ["--standalone", f"--cluster-id={cluster_id}", f"--config={self._settings}"]
        run(self.java("kafka.tools.StorageTool", "format", *options), cwd=self._home)

    def _properties(self) -> dict[str, object]:
        listeners = ",".join(f"{name}://{address}" for name, address in self.addresses.items())
        protocols = ",".join(f"{name}:{protocol}" for name, protocol in self._protocols.items())
        return {
            "node.id": 1,
            "process.roles": "broker,controller",
            "log.dirs": self._data,
            "listeners": listeners,
            "advertised.listeners": listeners,
            "listener.security.protocol.map": protocols,
            "inter.broker.listener.name": "PLAINTEXT",
            "controller.listener.names": "CONTROLLER",
            "controller.quorum.bootstrap.servers": self.addresses["CONTROLLER"],
            # One node holds one replica, and the usual fifty partitions slow the first group down.
            "offsets.topic.replication.factor": 1,
            "offsets.topic.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "transaction.state.log.num.partitions": 1,
            "group.initial.rebalance.delay.ms": 0,
            "group.min.session.timeout.ms": 1000,  # for tests that wait out several sessions
            # The cleaner's usual buffer would take a quarter of the heap.
            "log.cleaner.dedupe.buffer.size": 8 * 2**20,
            # After a kill, the new broker is kept out until the old one's session has run out.
            "broker.session.timeout.ms": 3000,
            "broker.heartbeat.interval.ms": 500,
            **self._extra_properties,
        }
