"""Anybody can give a file the right hashes and a signature, so what it holds is input like any other."""

import json
from base64 import b64decode, b64encode
from contextlib import redirect_stderr, redirect_stdout
from datetime import UTC, datetime
from io import StringIO

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from hypothesis import given
from hypothesis import strategies as st

from missionlog.cli.render import timeline, verifying
from missionlog.store.audit.keys import public_half
from missionlog.store.audit.sealed import Sealer
from missionlog.store.log import codec
from tests.audit.histories import exported, report
from tests.support.servers import Clock, Server

FORGER = Ed25519PrivateKey.from_private_bytes(bytes(32))
ODD = [None, True, 0, -1, 2, 2**63, 1e308, "", "a", "\x1b[2J", "1e999999", "NaN", [], [[]], ["a"], {}, {"a": 1}]
TIMES = ["0001-01-01T00:00:00+23:00", "9999-12-31T23:59:59-23:00", "2030-01-31T12:00:00"]


class Export:
    def __init__(self, content, file):
        self.lines, self.file = content.splitlines()[:-1], file


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    server = Server(Clock(), home=tmp_path_factory.mktemp("home"))
    try:
        return Export(exported(server, report(server)), server.settings.home / "forged.jsonl")
    finally:
        server.close()


def places(value):
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


def forge(export, line_number, place_number, value):
    """One value is changed, in a line or in its stored event. All else is then made to agree with it."""
    lines = [json.loads(line) for line in export.lines]
    lines[0]["data"]["public_key"] = public_half(FORGER)
    sealer, heads = Sealer(FORGER, "/forged", "forged", datetime.now(UTC)), {}
    for number, line in enumerate(lines):
        del line["linehash"]
        event = json.loads(b64decode(line["stored"])) if "stored" in line else None
        stream = line["id"].rpartition("/")[0]
        if event:
            event["prev"] = heads.get(stream, "")
        if number == line_number % len(lines):
            every = list(places(event or line))
            holder, key = every[place_number % len(every)]
            holder[key] = value
        if event:
            stored = codec.dumps(event)
            heads[stream] = codec.hash_of(stored)
            line |= {name: event[name] for name in ("time", "actor", "data")} | {"stored": b64encode(stored).decode()}
            line |= {"causationid": event["cause"]} if event["cause"] else {}
    export.file.write_bytes(b"".join([*map(sealer.line, lines), sealer.last()]))


def test_a_forgery_that_changes_nothing_is_intact(export):
    forge(export, 0, 0, "1.0")
    assert verifying.verify_export(export.file, trusted=())


@given(st.integers(0, 999), st.integers(0, 999), st.sampled_from(ODD + TIMES))
def test_any_forged_export_is_told_as_text_or_refused_with_its_line(export, line_number, place_number, value):
    forge(export, line_number, place_number, value)
    with redirect_stdout(printed := StringIO()), redirect_stderr(printed):
        if verifying.verify_export(export.file, trusted=()):
            records = timeline.from_file(export.file, trusted=())
            for as_json in (False, True):
                timeline.print_timeline(timeline.until(records, "9000-01-01T00:00:00Z"), True, as_json)
                timeline.print_approvals(records, as_json)
                timeline.print_causes(records, len(records), as_json)
        else:
            assert ": line " in printed.getvalue()
    assert "\x1b" not in printed.getvalue()
