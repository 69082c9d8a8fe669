"""A budget of money is a hard ceiling."""

import pytest

from missionlog.client import ApiError
from missionlog.domain.conversation.chat import parse
from missionlog.domain.shared.counts import parse_count
from tests.support import messages_models as models
from tests.support.messages import Gate, by_turn, call, finish
from tests.support.servers import eventually


@pytest.mark.parametrize("written", ["$1,250.5", "1250.50 USD", "usd 1250.5", "US$1250.50", "$1250.50"])
def test_an_amount_is_read_as_people_write_it(written):
    assert parse_count(written) == parse(f"/mission budget {written}").budget == "$1250.50"


@pytest.mark.parametrize("written", ["$0", "$-5", "$1,5", "$1.000", "$5k", "5 EUR", "$", "", "$5 tokens"])
def test_an_amount_that_is_unclear_is_refused(written):
    with pytest.raises(ValueError, match=r"'\$5'"):
        parse_count(written)


def test_parallel_tasks_stop_short_of_the_budget_and_go_on_when_it_is_raised(api, server, spec):
    api.models = models.CLAUDE
    long_notes = [call("report_progress", percent=turn, note="word " * 2_000) for turn in (30, 60)]
    api.scripts["worker"] = by_turn(*long_notes, finish())
    mission = server.run(**spec | {"tasks": [{"key": "a"}, {"key": "b"}, {"key": "c"}]}, budget="$0.30")
    assert (mission.pause_reason, mission.budget, mission.budget_credits) == ("budget", None, 30)
    assert 10 < mission.credits <= 30 and "spent of $0.30, and up to $" in mission.pause_detail
    with pytest.raises(ApiError, match="raise or remove it"):
        server.client.resume(mission.id)

    server.client.set_budget(mission.id, "5 USD")
    mission = server.wait(server.client.resume(mission.id))
    assert (mission.status, mission.tokens_used) == ("satisfied", api.tokens)
    assert {task.attempts for task in mission.tasks} == {1}


def test_calls_run_side_by_side_and_their_worst_cases_fit_together(api, server, spec):
    api.models = models.CLAUDE
    api.scripts["worker"] = finish().held(gate := Gate())
    mission = server.client.start(spec | {"tasks": [{"key": key} for key in "abcd"], "budget": "$3"})
    eventually(lambda: len(api.requests) == 4 and all(request.usage for request in api.requests))
    at_most = [sum(each.usage.values()) * 5 + each.body["max_tokens"] * 20 for each in api.requests]
    assert sum(at_most) <= 3_000_000
    gate.release()
    assert server.wait(mission).status == "satisfied"


def test_a_model_with_no_price_cannot_have_a_budget_of_money(api, server, spec):
    with pytest.raises(ApiError, match="'my-own' has no price"):
        server.client.start(spec | {"budget": "$5", "model": "my-own"})
    mission = server.client.start(spec | {"model": "my-own", "propose": True})
    with pytest.raises(ApiError, match="'my-own' has no price"):
        server.client.set_budget(mission.id, "$5")
