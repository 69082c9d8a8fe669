import pytest

from missionlog.agents.providers import web
from tests.support.messages import Gate, Reply, by_turn, call, calls, error, finish
from tests.support.messages_models import CLAUDE
from tests.support.messages_web import fetched, searched

BOTH = ["web_search", "web_fetch"]
RESEARCH = {"goal": "Choose", "tasks": [{"key": "work", "prompt": "Choose one", "workflow": "recommendation"}]}


@pytest.fixture(autouse=True)
def _models(api):
    api.models = CLAUDE


def hands_in(*citations):
    return calls(call("save_artifact", name="report", content="A"), finish(citations=citations or ["a book"]))


def offered(request):
    return [name for name in request.tools if name in BOTH]


def test_by_default_only_research_with_nothing_private_gets_the_web(api, server, tmp_path):
    def tools(mission):
        server.wait(mission)
        return offered(api.of("worker")[-1])

    start = server.client.start
    api.scripts["worker"] = hands_in()
    (tmp_path / "private").write_text("private")
    given = {"files": {"private": server.client.upload(tmp_path / "private").id}}
    server.client.save_agent({"name": "careful", "require_approval": ["web_fetch"]})
    assert tools(start(RESEARCH)) == BOTH
    assert tools(start(RESEARCH | {"agent": "careful"})) == ["web_search"]
    assert tools(start(RESEARCH | {"web": False})) == []
    assert tools(start(RESEARCH | {"tasks": [{"key": "work", "prompt": "Code"}]})) == []
    assert tools(start(RESEARCH | {"workdir": str(tmp_path)})) == []
    assert tools(start(RESEARCH | {"sandbox": False})) == []
    assert tools(with_files := start(RESEARCH | given)) == []
    assert tools(server.client.continue_mission(with_files.id, **RESEARCH)) == []
    assert tools(server.client.fork(with_files.id, at=3)) == []
    assert tools(start(RESEARCH | given | {"web": True})) == BOTH


def test_what_was_read_is_billed_replayed_and_on_record(api, server):
    search, found = searched("which", "https://a.example/found")
    fetch, page = fetched("https://b.example/old", "The text", led_to="https://b.example/new")
    paused = [Reply(searched("again"), "pause_turn") for _ in range(3)]
    cited = [f"https://{each}" for each in ("a.example/found", "b.example/old", "b.example/new#top", "c.example/gone")]
    api.scripts["worker"] = [
        Reply((search,), "pause_turn").thinking(),
        calls(Reply((found, *fetched(cited[3]), fetch)), call("report_progress", percent=50)),
        Reply((page,), "pause_turn"),
        *paused,
        hands_in(*cited, "https://d.example/invented").thinking(),
    ]
    mission = server.run(**RESEARCH)
    assert (mission.tasks[0].attempts, api.refused, api.of("handover")) == (1, [], [])
    assert list(mission.tasks[0].unverified_citations) == ["https://c.example/gone", "https://d.example/invented"]
    events = [event.data for event in server.client.events(mission.id)]
    assert sum(event["usage"].get("web_searches", 0) for event in events if event.get("usage")) == 4
    transcript = repr(list(server.client.transcript(mission.id)))
    assert "The text" in transcript and "encrypted_content" not in transcript


def test_a_directive_ends_a_turn_in_which_a_search_waits(api, server):
    gate = Gate()
    api.scripts["worker"] = [
        Reply(searched("which")[:1], "pause_turn").saying("First").thinking().held(gate),
        hands_in(),
    ]
    mission = server.client.start(RESEARCH)
    gate.arrived.wait(30)
    server.client.steer(mission.id, "Only free ones")
    gate.release()
    server.wait(mission)
    assert "Only free ones" in api.of("worker")[1].last and api.of("worker")[1].turn == 1
    assert (api.refused, api.of("handover")) == ([], [])


def test_a_reply_that_read_its_prompt_many_times_does_not_fill_the_context(api, start_with):
    many = [block for _ in range(5) for block in (*searched("which"), *fetched("https://a.example", "word " * 100))]
    api.scripts["worker"] = by_turn(calls(Reply(tuple(many)), call("report_progress", percent=50)), hands_in())
    start_with(context_tokens=20_000, max_tokens=2_000).run(**RESEARCH)
    assert api.of("worker")[0].usage["input_tokens"] > 20_000 and not api.of("handover")


@pytest.mark.parametrize(("asked", "status"), [(None, "completed"), (True, "paused")])
def test_a_provider_that_refuses_the_tools_stops_only_a_mission_that_asked_for_them(api, server, asked, status):
    api.scripts["worker"] = lambda request: error(400, "search is turned off") if offered(request) else hands_in()
    mission = server.run(**RESEARCH | {"web": asked})
    assert mission.status == status and ("search is turned off" in repr(mission)) == bool(asked)


def test_a_server_that_does_not_name_the_tools_is_offered_them_only_on_request(api, server):
    api.models = None
    api.scripts["worker"] = by_turn(call("web_search", query="which"), hands_in())
    for asked in (None, True):
        assert server.run(**RESEARCH | {"web": asked}).status == "completed"
        assert offered(api.of("worker")[-1]) == (BOTH if asked else [])
        assert api.of("worker")[-1].last == "You have no tool of that name."


def test_the_worst_case_counts_each_reading():
    tools = web.definitions(BOTH, uses=1)
    assert web.most_input_with(tools, 1_000) == 3 * 1_000 + 3 * web.RESULT_TOKENS
    assert web.most_input_with([{"name": "shell"}], 1_000) == 1_000
