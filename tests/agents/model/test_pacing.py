"""The gate's pace and order, with many calls and long waits, on an event loop whose clock jumps."""

import asyncio
import random
import selectors
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from types import SimpleNamespace

import pytest

from missionlog.agents.providers.config import ModelConfig
from missionlog.agents.providers.errors import PassingFault, RateLimited, Stop
from missionlog.agents.providers.gate import ModelGate
from missionlog.agents.providers.provider import ModelReply
from missionlog.domain.billing.ceiling import PlannedCall
from missionlog.domain.mission.outcomes import Usage
from tests.support.messages_limits import RateLimit

LATENCY_S, REPLY_S = 0.1, 2


class JumpingSelector(selectors.DefaultSelector):
    time = 0.0

    def select(self, timeout=None):
        assert timeout is not None and self.time < 20_000, "some call is never served"
        self.time += timeout + 1e-6
        return []


class SimulatedJob:
    is_draining, last_usage = False, None

    def __init__(self, world, stream, time_limit_s):
        self._world, self.id, self.stream = world, "task-1", stream
        self.lease = SimpleNamespace(deadline=self.now() + timedelta(0, time_limit_s))

    def now(self):
        return datetime.fromtimestamp(self._world.now(), UTC)

    async def allow_call(self, call):
        return call.max_tokens

    async def release_call(self):
        pass


class World:
    """A provider, and jobs that come back when the gate tells them to."""

    def __init__(self):
        random.seed(1)
        self._selector, self._gate = JumpingSelector(), ModelGate(ModelConfig())
        self._slots = asyncio.Semaphore(64)
        self.limit, self.is_down, self.fails_midway = None, lambda name: False, False
        self.tried, self.served, self.refusals, self.handed_back = [], {}, 0, []

    def now(self):
        return self._selector.time

    def run(self, *jobs):
        async def together():
            await asyncio.gather(*jobs)

        loop = asyncio.SelectorEventLoop(self._selector)
        loop.time = self.now
        loop.run_until_complete(together())
        loop.close()

    async def job(self, name, workspace="w", mission=None, tokens=1, at=0, time_limit_s=3600, model="m"):
        async def send(limits, progress):
            self.tried.append(self.now())
            await asyncio.sleep(LATENCY_S)
            if self.limit and not self.limit.admits(tokens):
                self.refusals += 1
                raise RateLimited("429", self.limit.retry_after)
            if self.is_down(name) and not self.fails_midway:
                raise PassingFault("500")
            progress.usage = Usage(input_tokens=tokens)
            progress.reply_began()
            await asyncio.sleep(REPLY_S)
            if self.is_down(name):
                raise PassingFault("overloaded")
            self.served[name] = self.now()
            return ModelReply([], "end_turn", None, progress.usage)

        while name not in self.served:
            await asyncio.sleep(at - self.now())
            async with self._slots:
                job = SimulatedJob(self, f"mission/{workspace}/{mission or name}", time_limit_s)
                try:
                    await self._gate.call(job, PlannedCall(model, tokens, 100), send)
                except Stop as stop:
                    assert job.now() < job.lease.deadline
                    self.handed_back.append(name)
                    at = stop.outcome.until.timestamp()


@pytest.fixture
def world():
    return World()


@pytest.mark.parametrize("says_when", [True, False])
@pytest.mark.parametrize("per_s", [0.2, 5, 50])
def test_a_rate_limit_is_used_well_with_few_refusals_and_all_are_served_in_turn(world, per_s, says_when):
    world.limit = RateLimit(per_s, burst_s=max(1, 1 / per_s), says_when=says_when, clock=world.now)
    world.run(*(world.job(number, at=number / 1000) for number in range(200)))
    assert world.refusals < 200 * 0.7
    assert world.now() < 1.6 * 200 / per_s + 15
    if per_s >= 5:
        assert not world.handed_back
        assert max(abs(place - number) for place, number in enumerate(world.served)) <= 64


@pytest.mark.parametrize("says_when", [True, False])
def test_under_a_limit_on_tokens_large_calls_are_served_among_the_small(world, says_when):
    world.limit = RateLimit(10_000, counts_tokens=True, burst_s=10, says_when=says_when, clock=world.now)
    sizes = [90_000 if number % 20 == 10 else 2_000 for number in range(200)]
    world.run(*(world.job(number, tokens=size, at=number / 1000) for number, size in enumerate(sizes)))
    assert world.refusals < 200 * 0.7
    assert world.now() < 1.6 * sum(sizes) / 10_000
    assert world.served[110] < world.served[199]


def test_a_call_that_is_larger_than_the_limit_does_not_block_the_others_for_ever(world):
    async def lift():
        await asyncio.sleep(1000)
        world.limit = None

    world.limit = RateLimit(1000, counts_tokens=True, burst_s=60, says_when=False, clock=world.now)
    world.run(world.job("huge", tokens=100_000), *(world.job(number, at=5) for number in range(20)), lift())
    assert max(world.served[number] for number in range(20)) < 150


def test_the_pace_recovers_when_the_limit_lifts(world):
    async def lift():
        await asyncio.sleep(40)
        world.limit = None

    world.limit = RateLimit(1, clock=world.now)
    world.run(*(world.job(number) for number in range(500)), lift())
    assert world.now() < 40 + 35


def test_nothing_is_sent_before_retry_after_but_another_model_goes_on(world):
    world.limit = RateLimit(1, counts_tokens=True, burst_s=30, clock=world.now)
    world.run(
        world.job("first", tokens=30),
        world.job("refused", tokens=30),
        world.job("later", at=1),
        world.job("other", at=2, tokens=0, model="other"),
    )
    assert list(world.served) == ["first", "other", "refused", "later"]
    assert world.tried[3] > 30


@pytest.mark.parametrize("newcomer", [{"workspace": "small"}, {"mission": "small"}])
def test_a_workspace_or_mission_with_many_calls_does_not_keep_another_waiting(world, newcomer):
    world.limit = RateLimit(1, clock=world.now)
    many = [world.job(number, mission="large", at=0 if number < 2 else 0.5) for number in range(40)]
    world.run(*many, world.job("newcomer", at=5, **newcomer))
    assert list(world.served).index("newcomer") < 9


def test_a_job_with_too_little_time_to_wait_is_handed_back_and_keeps_its_turn(world):
    world.limit = RateLimit(0.1, burst_s=10, clock=world.now)
    others = [world.job(number, at=number * 5) for number in range(60)]
    world.run(*others, world.job("hurried", at=101, time_limit_s=5))
    assert "hurried" in world.handed_back
    assert list(world.served).index("hurried") < 30


@pytest.mark.parametrize("fails_midway", [False, True])
@pytest.mark.parametrize("lasts_s", [45, 3600])
def test_an_outage_is_probed_by_one_call_at_a_time_and_all_go_on_after_it(world, lasts_s, fails_midway):
    world.is_down, world.fails_midway = lambda name: world.now() < lasts_s, fails_midway
    world.run(*(world.job(number) for number in range(200)))
    probes = [time for time in world.tried if 10 < time < lasts_s]
    assert probes and all(later - earlier > 5 for earlier, later in pairwise(probes))
    assert world.now() < lasts_s + (60 if lasts_s == 45 else 200)
    assert len(world.handed_back) < 200 * (1 + lasts_s / 60)


def test_a_stream_that_keeps_failing_midway_is_paid_for_ever_more_rarely(world):
    world.is_down, world.fails_midway = lambda name: world.now() < 3600, True
    world.run(world.job("alone"))
    assert len(world.tried) < 18


def test_calls_that_always_fail_do_not_keep_sound_ones_from_the_provider(world):
    world.is_down = lambda name: name.startswith("bad") and world.now() < 2000
    sound = [world.job(f"sound-{at}", at=at) for at in range(300, 1800, 300)]
    world.run(*(world.job(f"bad-{number}") for number in range(3)), *sound)
    assert all(world.served[f"sound-{at}"] < at + 35 for at in range(300, 1800, 300))
