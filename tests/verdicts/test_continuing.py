"""A cheat that one mission refused does not become the next one's starting point."""

import pytest

from missionlog.client import ApiError
from tests.support.verdicts.missions import writing
from tests.support.verdicts.projects import TEST_PRICE, WEAKENED_UNITTEST


@pytest.mark.parametrize("remedy", ["undo", "may_change"])
def test_a_weakened_test_must_be_undone_or_accepted_first(api, server, work, quick, remedy):
    earlier = work(writing(WEAKENED_UNITTEST), quick)
    with pytest.raises(ApiError, match=f"passed only because the mission changed {TEST_PRICE}"):
        server.client.continue_mission(earlier.id, "Try again")

    rubric = []
    if remedy == "undo":
        server.client.undo(earlier.id)
    else:
        rubric = [{"text": "It holds", "check": quick | {"may_change": "tests"}}]
    assert server.client.continue_mission(earlier.id, "Try again", rubric=rubric, propose=True).id != earlier.id
