"""Whatever is done to an export, both verifiers notice, and ours names the place."""

import json
from base64 import b64decode, b64encode
from codecs import BOM_UTF8
from datetime import UTC, datetime
from io import BytesIO
from typing import NamedTuple

import pytest
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from missionlog.store.audit.export import ExportReader
from missionlog.store.audit.keys import private_key, public_half
from missionlog.store.audit.sealed import Broken, Sealer
from tests.audit import independent_verifier
from tests.audit.histories import exported, report
from tests.support.servers import Clock, Server

FORGER = Ed25519PrivateKey.from_private_bytes(bytes(32))


class Export(NamedTuple):
    lines: list[bytes]
    key: Ed25519PrivateKey

    def __repr__(self):
        return "the export"

    def place_of(self, name):
        return next(place for place, line in enumerate(self.lines) if json.loads(line)["type"] == f"missionlog.{name}")


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    server = Server(Clock(), home=tmp_path_factory.mktemp("home"))
    try:
        content = exported(server, report(server))
        return Export(content.splitlines(keepends=True), private_key(server.settings.home, retired=()))
    finally:
        server.close()


def fault_in(content, export):
    with pytest.raises(Broken) as broken:
        list(ExportReader(BytesIO(content), {public_half(export.key)}))
    return str(broken.value)


def assert_found_at(place, content, export):
    assert fault_in(content, export).startswith(f"line {place + 1}: ")
    with pytest.raises((ValueError, InvalidSignature)):
        independent_verifier.verify(content, public_half(export.key))


def places(export):
    return st.integers(0, len(export.lines) - 1)


def resealed(lines, key, named_key=None):
    """As somebody would who knows the format: every line's hash is made anew."""
    sealer = Sealer(key, "/forged", "forged", datetime.now(UTC))
    events = [{name: value for name, value in json.loads(line).items() if name != "linehash"} for line in lines[:-1]]
    events[0]["data"]["public_key"] = public_half(named_key or key)
    return b"".join([*map(sealer.line, events), sealer.last()])


def edited(export, name, edit):
    lines, place = list(export.lines), export.place_of(name)
    line = json.loads(lines[place])
    edit(line)
    lines[place] = json.dumps(line).encode()
    return place, lines


@pytest.mark.parametrize("start", [b"", BOM_UTF8])
@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
def test_an_export_verifies_with_windows_line_ends_and_a_byte_order_mark(export, start, line_end):
    content = start + b"".join(export.lines).replace(b"\n", line_end)
    reader = ExportReader(BytesIO(content), {public_half(export.key)})
    assert len(list(reader)) == reader.mission.version
    assert independent_verifier.verify(content, public_half(export.key)) == reader.events > reader.mission.version


@settings(max_examples=400)
@given(st.data(), st.binary(max_size=3), st.integers(0, 3))
def test_any_edit_is_found_on_its_line(export, data, inserted, removed):
    lines, place = list(export.lines), data.draw(places(export))
    text = lines[place].rstrip()
    start = data.draw(st.integers(0, 10**6)) % len(text)
    changed = text[:start] + inserted + text[start + removed :]
    assume(changed != text and not {*b"\r\n\xef"} & {*inserted})
    lines[place] = changed + b"\n"
    assert_found_at(place, b"".join(lines), export)


def test_no_byte_of_the_first_line_or_of_the_seal_is_free(export):
    first, *middle, seal = export.lines
    for place, text in ((0, first), (len(middle) + 1, seal)):
        for at in range(len(text) - 1):
            lines = list(export.lines)
            lines[place] = text[:at] + bytes([text[at] ^ 0x20]) + text[at + 1 :]
            assert fault_in(b"".join(lines), export).startswith(f"line {place + 1}: ")


@given(st.data())
def test_any_removal_is_found_where_it_begins(export, data):
    first, last = sorted([data.draw(places(export)), data.draw(places(export))])
    assert_found_at(first, b"".join(export.lines[:first] + export.lines[last + 1 :]), export)


@given(st.data())
def test_any_swap_is_found_at_the_first_of_the_two(export, data):
    first, second = sorted(data.draw(st.sets(places(export), min_size=2, max_size=2)))
    lines = list(export.lines)
    lines[first], lines[second] = lines[second], lines[first]
    assert_found_at(first, b"".join(lines), export)


@given(st.data())
def test_any_repeated_line_is_found(export, data):
    place = data.draw(places(export))
    assert_found_at(place + 1, b"".join(export.lines[: place + 1] + export.lines[place:]), export)


@given(st.data())
def test_any_cut_is_found_on_the_line_that_it_goes_through(export, data):
    place = data.draw(places(export))
    kept = data.draw(st.integers(0, 10**6)) % (len(export.lines[place]) - 1)
    assert_found_at(place, b"".join(export.lines[:place]) + export.lines[place][:kept], export)


@given(st.data(), st.binary(min_size=32, max_size=32), st.booleans())
def test_a_file_signed_anew_with_another_key_is_refused(export, data, seed, claims_our_key):
    """Sessions come last, so with its tail gone the file may still be sound in itself."""
    length = data.draw(st.integers(1, len(export.lines) - 1))
    forger = Ed25519PrivateKey.from_private_bytes(seed)
    content = resealed([*export.lines[:length], b""], forger, export.key if claims_our_key else forger)
    assert_found_at(length, content, export)


def test_the_chain_names_an_edited_event_though_every_line_was_hashed_anew(export):
    def forge(line):
        line["data"]["by"] = "mallory"
        line["stored"] = b64encode(b64decode(line["stored"]).replace(b'"by":"alice"', b'"by":"mallory"')).decode()

    place, lines = edited(export, "ApprovalDecided", forge)
    assert f"event {json.loads(lines[place])['id']} was edited" in fault_in(resealed(lines, FORGER), export)


@pytest.mark.parametrize(
    ("name", "change", "fault"),
    [
        ("ApprovalDecided", {"actor": "mallory"}, "the line and the stored bytes in it disagree"),
        ("ApprovalDecided", {"stored": 7}, "not a line of an export"),
        ("Blob", {"data_base64": "eA=="}, "was edited"),
        ("ExportBegan", {"data": {"format": 2}}, "a newer one wrote it"),
    ],
)
def test_a_line_is_checked_even_when_a_trusted_key_signed_it(export, name, change, fault):
    place, lines = edited(export, name, lambda line: line.update(change))
    found = fault_in(resealed(lines, export.key), export)
    assert found.startswith(f"line {place + 1}: ")
    assert fault in found


def test_an_event_from_a_newer_version_is_refused_and_not_misread(export):
    def renew(line):
        line["schemaversion"] = 99
        line["stored"] = b64encode(b64decode(line["stored"]).replace(b'"schema":1', b'"schema":99')).decode()

    place, lines = edited(export, "MissionSettled", renew)
    fault = fault_in(resealed(lines, export.key), export)
    assert fault.startswith(f"line {place + 1}: ")
    assert "a newer missionlog wrote" in fault


@pytest.mark.parametrize(
    "content", [b"", b"\n", b"[]\n", b"goal: Work\n", b'{"type": "other"}\n', b"\x89PNG\r\n", b"[" * 10**5]
)
def test_a_foreign_file_is_refused_at_its_first_line(export, content):
    assert fault_in(content, export).startswith("line 1: ")
