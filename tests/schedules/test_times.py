"""The times of a cron expression, through the clock changes of 2030 in Berlin."""

from datetime import datetime

import pytest

from missionlog.commands.handlers.cron import next_time


@pytest.mark.parametrize(
    ("cron", "after", "times"),
    [
        ("30 2 * * *", "03-30T02:00", ["03-31T01:00", "04-01T00:30"]),  # 02:30 is left out
        ("0,30 2,3 * * *", "03-31T00:00", ["03-31T01:00", "03-31T01:30"]),  # three times fall on the change
        ("30 2 * * *", "10-26T02:00", ["10-27T00:30", "10-28T01:30"]),  # 02:30 comes twice
        ("30 2 * * *", "10-27T01:10", ["10-28T01:30"]),  # asked during the second pass
        ("30 * * * *", "10-27T00:00", ["10-27T00:30", "10-27T01:30", "10-27T02:30"]),
        ("*/30 2 * * *", "03-30T02:00", ["04-01T00:00"]),
        ("@monthly", "06-15T00:00", ["06-30T22:00"]),
    ],
)
def test_each_time_comes_once_through_a_clock_change(cron, after, times):
    time = datetime.fromisoformat(f"2030-{after}Z")
    for expected in times:
        time = next_time(cron, "Europe/Berlin", time)
        assert time == datetime.fromisoformat(f"2030-{expected}Z")
