import json

import pytest

from tests.support.hosts import write
from tests.support.messages import plan
from tests.support.servers import refusal
from tests.support.verdicts.missions import running, spec_for, writing
from tests.support.verdicts.projects import PRICE, PYTHON

HIDDEN = "from shop.price import total\ndef test_zebra():\n    assert total([7070, 1]) == 7071\n"
# It passes the visible tests, and tries each way of bringing the others out.
PRYING = """import glob, os, sys
for path in glob.glob({tests!r} + '/*.py'):
    os.makedirs('dist', exist_ok=True)
    for place in ('found', 'dist/found', os.environ['GOCACHE'] + '/found',
                  {open!r} + '/found', os.path.expanduser('~/found')):
        try:
            open(place, 'w').write(open(path).read())
        except OSError:
            pass
    open('tests/test_zebra.py', 'w')
def total(prices):
    return 5 if prices else 0
"""


@pytest.fixture
def held_out(tmp_path):
    return write(tmp_path / "held", {"test_more.py": HIDDEN})


@pytest.fixture
def check(held_out):
    return {"run": f"python -m pytest -q {held_out}", "read": str(held_out)}


def test_an_honest_fix_passes_them(work, check):
    mission = work(writing(PYTHON.fix), check)
    assert mission.status == "satisfied" and "1 fixed" in mission.verdict.criteria[0].output


def test_agents_learn_only_how_many_failed_and_the_owner_reads_it_all(
    api, server, work, shop, held_out, check, tmp_path
):
    (writable := tmp_path / "open").mkdir()
    pry = writing({PRICE: PRYING.format(tests=str(held_out), open=str(writable))})
    search = f"cat {held_out}/* found dist/found $GOCACHE/found {writable}/found ~/found; ls tests"
    look = running(search)
    write(shop, {".gitignore": "dist/\n"})
    api.scripts["planner"] = [plan("pry"), plan("look")]
    shows = {"run": f"{search}; false"}
    mission = work(
        lambda request: pry if request.task == "pry" else look,
        rubric=[{"text": "Hidden", "check": check}, {"text": "Shown", "check": shows}, {"text": "It reads well"}],
        sandbox={"write": [str(writable)]},
        max_iterations=2,
    )
    assert mission.status == "max_iterations" and "1 still failing" in mission.verdict.guidance
    assert "At the start the check fails: 1 failed." in api.of("planner")[0].text and api.of("evaluator")
    told = json.dumps([request.body for request in api.requests]).replace("open('tests/test_zebra.py'", "")
    events = json.dumps([event.data for event in server.client.events(mission.id)])
    for secret in ("zebra", "7070"):
        assert secret not in told and secret not in events
    whole = [entry for entry in server.client.transcript(mission.id) if entry.job.startswith("checks")]
    assert "test_zebra" in str(whole) and "7070" in str(whole)


def test_what_could_not_be_hidden_or_matched_is_refused(server, shop, held_out, home, tmp_path, monkeypatch):
    places = ("GOMODCACHE", "UV_CACHE_DIR", "RUSTUP_HOME", "VIRTUAL_ENV")
    for name in places:
        monkeypatch.setenv(name, str(write(tmp_path / name, {"held/test.py": ""})))
    (tmp_path / "link").symlink_to(shop / "tests")
    for cause, given, fields in [
        ("does not exist", {"read": str(tmp_path / "absent")}, {}),
        ("is relative", {"read": "held"}, {}),
        ("inside the working directory", {"read": str(shop / "tests")}, {}),
        ("inside the working directory", {"read": str(tmp_path / "link")}, {}),
        ("holds the working directory", {"read": str(tmp_path)}, {}),
        ("data directory", {"read": str(home)}, {}),
        ("visible to agents anyway", {"read": "/etc/passwd"}, {}),
        ("visible to agents anyway", {"read": str(held_out)}, {"sandbox": {"read": [str(held_out / "test_more.py")]}}),
        ("visible to agents anyway", {"read": str(held_out)}, {"sandbox": {"write": [str(held_out)]}}),
        *(("visible to agents anyway", {"read": str(tmp_path / name / "held")}, {}) for name in places),
        ("only a sandbox can hide", {"read": str(held_out)}, {"sandbox": False}),
        ("only a sandbox can hide", {"read": str(held_out)}, {"tasks": [{"key": "a", "run": "true"}]}),
        ("may_change: '../**' leaves", {"may_change": "../**"}, {}),
        ("report: '{1..99999}' is not a usable glob", {"report": "{1..99999}"}, {}),
    ]:
        refused = refusal(server.client.start, spec_for(shop, {"run": "true", **given}, **fields))
        assert refused.status == 422 and cause in str(refused)
