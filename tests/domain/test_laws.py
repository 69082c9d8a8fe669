"""Every command, racing with verdicts, expiries and restarts, against the laws that stand over all rules."""

from collections import Counter
from contextlib import contextmanager, suppress
from datetime import timedelta
from decimal import Decimal

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from missionlog.commands.handlers.consequences import change
from missionlog.commands.messages.jobs import AllowCall
from missionlog.commands.messages.steering import ResumeMission
from missionlog.domain.billing import credits
from missionlog.domain.billing.account import CreditsCharged
from missionlog.domain.billing.ceiling import PlannedCall, WaitForOtherCalls
from missionlog.domain.mission import outcomes as o
from missionlog.domain.mission.rules import amendments, budget, due, planning, steering, tasks, waits
from missionlog.domain.mission.spec import TaskSpec
from missionlog.domain.shared.errors import Refusal, Unaffordable
from missionlog.store.log import codec
from tests.support.story import ACCOUNT, HOST_ADMIN, MODELS, Story, World

METRIC = {"text": "m", "check": {"metric": "errors", "value": 0}}
RUN = {"text": "r", "check": {"run": "true"}}
CHAIN = [{"key": "a"}, {"key": "b", "depends_on": ["a"]}, {"key": "c", "wait_for": "go"}]
KINDS = [
    {"rubric": "It works"},
    {"rubric": ["It works", RUN, METRIC], "tasks": CHAIN},
    {"rubric": "It works", "tasks": CHAIN[:2], "planner": "repeat"},
    {"rubric": [METRIC], "tasks": CHAIN, "planner": "repeat"},
    {"rubric": [RUN]},
    {"kind": "goal"},
    {"kind": "batch", "tasks": CHAIN},
    {"kind": "batch"},
]
SETTINGS = st.fixed_dictionaries(
    {
        "budget": st.sampled_from([None, None, 3000]),
        "strict_budget": st.booleans(),
        "max_iterations": st.sampled_from([1, 3, 8]),
        "max_parallel": st.sampled_from([1, 8]),
        "evaluate_on": st.sampled_from(["task", "idle"]),
        "eval_interval_s": st.sampled_from([0, 30]),
        "propose": st.sampled_from([False, False, False, True]),
    }
)
PLANS = [
    o.Plan(tasks=[{"key": "a"}]),
    o.Plan(tasks=[{"key": "a"}, {"key": "b", "depends_on": ["a"]}, {"key": "d", "workflow": "drafting"}]),
    o.Plan(tasks=[{"key": "e", "depends_on": ["b"]}, {"key": "c", "wait_for": "go"}]),
    o.Plan(complete=True),
    o.Plan(),
]
GRADES = [{"id": "c1", "met": True, "evidence": ["a", "agent"]}]
VERDICTS = [
    o.Judgement(verdict="needs_revision"),
    o.Judgement(verdict="blocked", proposed_rubric="Another"),
    o.Judgement(verdict="failed", proposed_rubric=[METRIC]),
    o.Judgement(verdict="satisfied", criteria=GRADES),
    o.Unreadable(error="prose"),
]
ANSWERS = {
    "plan": PLANS,
    "evaluation": VERDICTS,
    "task": [o.Done(result=o.Result(summary="done", metrics={"errors": errors})) for errors in (1, 0)],
    "checks": [o.Checked(results=[{"id": name, "met": met} for name in ("c1", "c2")]) for met in (False, True)],
    "baseline": [o.Baselines(checks=())],
    "summary": [o.Summary(text="All done")],
}
PICK = st.integers(0, 20)
KEYS = st.sampled_from(["a", "b", "c", "reply"])
TOKENS = st.sampled_from([0, 0, 7, 1000])


class Missions(RuleBasedStateMachine):
    """Up to three missions share one workspace, which may be metered. Each rule acts on one of them."""

    @initialize(grant=st.sampled_from([None, None, 30, 100]), kind=st.sampled_from(KINDS), fields=SETTINGS)
    def begin(self, grant, kind, fields):
        self.world, self.stories, self.endings = World(), [], {}
        self.proofs, self.calls = [], 0
        self.metered = grant is not None
        if self.metered:
            self.world.grant(grant)
        with suppress(Unaffordable):
            self.start(kind, fields)
        if not self.stories:
            self.start(KINDS[0], fields)

    def start(self, kind, fields):
        self.stories.append(Story(self.world, **kind, **fields))

    def story(self, pick):
        return self.stories[pick % len(self.stories)]

    @contextmanager
    def may_be_refused(self, only_usage_may_stay=False):
        before = len(self.world.rows)
        try:
            yield
        except Refusal:
            assert only_usage_may_stay or len(self.world.rows) == before, "a refused command changed something"

    @precondition(lambda self: len(self.stories) < 3 and (self.metered or self.stories[-1].mission.ending))
    @rule(kind=st.sampled_from(KINDS), fields=SETTINGS)
    def start_another(self, kind, fields):
        with self.may_be_refused():
            self.start(kind, fields)

    def take(self, story, pick):
        if not story.due:
            return None
        mission = story.mission
        assert not mission.pause and not mission.lifecycle.proposed
        assert mission.spending.budget is None or mission.tokens_used < mission.spending.budget, (
            "a job started on a spent budget"
        )
        kind = story.due[pick % len(story.due)]
        assert kind != "checks" or not any(lease.task for lease in mission.leases.values()), "a task could cheat them"
        self.proofs.append((story, story.claim(kind, lease_s=60)))
        return self.proofs[-1]

    def answer(self, story, proof, pick, tokens=0):
        answers = ANSWERS[proof.job.partition("-")[0]]
        with self.may_be_refused(only_usage_may_stay=True):
            story.finish(proof, answers[pick % len(answers)], tokens)

    def proof(self, pick):
        return self.proofs[-1 - pick % min(len(self.proofs), 4)]

    @rule(which=PICK, pick=PICK)
    def claim(self, which, pick):
        self.take(self.story(which), pick)

    @rule(which=PICK, picks=st.lists(PICK, min_size=1, max_size=8))
    def work_a_while(self, which, picks):
        for pick in picks:
            if taken := self.take(self.story(which), pick):
                self.answer(*taken, pick)

    @precondition(lambda self: self.proofs)
    @rule(which=PICK, pick=PICK, tokens=TOKENS)
    def finish(self, which, pick, tokens):
        self.answer(*self.proof(which), pick, tokens)

    @precondition(lambda self: self.proofs)
    @rule(which=PICK, pick=PICK, tokens=TOKENS)
    def give_up(self, which, pick, tokens):
        (story, proof), self.calls = self.proof(which), self.calls + 1
        outcomes = [
            o.Failed(error="broke"),
            o.Failed(error="impossible", retry=False),
            o.Wait(reason="429", until=self.world.now + timedelta(seconds=40)),
            o.Released(reason="shutdown"),
            o.ProviderRefused(error="401"),
            o.NeedsApproval(calls=[o.ToolCall(id=f"{self.calls}{part}", tool="mail") for part in "xy"]),
        ]
        with self.may_be_refused(only_usage_may_stay=True):
            story.finish(proof, outcomes[pick % len(outcomes)], tokens)

    @rule(which=PICK, asks=st.booleans())
    def claim_and_wait(self, which, asks):
        if self.take(self.story(which), 0):
            self.give_up(0, 5 if asks else 2, 0)

    @precondition(lambda self: self.proofs)
    @rule(which=PICK, turns=st.sampled_from([1, 3, 7]), worst_case=st.sampled_from([100, 2000]))
    def call_the_model(self, which, turns, worst_case):
        story, proof = self.proof(which)
        with self.may_be_refused(only_usage_may_stay=True):
            for _ in range(turns):
                call = PlannedCall(MODELS.default, worst_case, 0)
                allowed = budget.must_wait(story.mission) or self.world.commit(
                    lambda tx, call=call: self.world.jobs.allow_call(tx, AllowCall(proof, call))
                )
                if isinstance(allowed, WaitForOtherCalls):
                    break
                if allowed != call:
                    return story.finish(proof, allowed)
                ceiling, used = story.mission.spending.budget, story.mission.tokens_used
                if ceiling:
                    assert used + worst_case <= ceiling if story.mission.spec.strict_budget else used < 2 * ceiling
                story.report(proof, tokens=worst_case // 2, cycle=o.Cycle(calls="ls", results="same"))
        return None

    @rule(seconds=st.sampled_from([1, 31, 61, 901]))
    def time_passes(self, seconds):
        for number, story in enumerate(self.stories):
            story.wait(0 if number else seconds)

    @rule(which=PICK, verb=st.sampled_from(["pause", "resume", "resume", "steer", "signal", "launch", "single"]))
    def steer(self, which, verb):
        story = self.story(which)
        single = (planning.withdraw_plan, planning.plan_single_agent)
        with self.may_be_refused():
            {
                "pause": story.pause,
                "resume": lambda: story.send(ResumeMission),
                "steer": lambda: story.do(steering.steer, "Go left"),
                "signal": lambda: story.do(waits.send_signal, "go", None),
                "launch": lambda: story.do(planning.launch, launches=True),
                "single": lambda: self.world.commit(lambda tx: change(tx, story.stream, *single, launches=True)),
            }[verb]()

    @rule(which=PICK, key=KEYS, verb=st.sampled_from(["redirect", "stop", "add"]))
    def change_a_task(self, which, key, verb):
        story = self.story(which)
        with self.may_be_refused():
            if verb == "add":
                story.do(planning.add_task, TaskSpec(key=f"after-{key}", depends_on=[key]), HOST_ADMIN)
            else:
                story.do(steering.redirect if verb == "redirect" else tasks.stop, key, "because")

    @precondition(
        lambda self: any(story.mission.people.approvals or story.mission.judging.proposal for story in self.stories)
    )
    @rule(which=PICK, pick=PICK, yes=st.booleans())
    def decide(self, which, pick, yes):
        story = self.story(which)
        approvals = sorted(story.mission.people.approvals)
        with self.may_be_refused():
            if approvals and not story.mission.judging.proposal:
                story.do(waits.decide, approvals[pick % len(approvals)], yes, "olive", "")
            elif yes:
                story.do(amendments.accept, HOST_ADMIN, None)
            else:
                story.do(amendments.reject, "no", None, self.world.now)

    @rule(which=PICK, ceiling=st.sampled_from([None, 1, 3000, 9000]))
    def change_the_budget(self, which, ceiling):
        with self.may_be_refused():
            self.story(which).do(budget.change_limits, budget=ceiling)

    @precondition(lambda self: len(self.world.rows) > 25)
    @rule(which=PICK, cascade=st.booleans())
    def cancel(self, which, cascade):
        with self.may_be_refused():
            self.story(which).cancel(cascade)

    @rule()
    def restart(self):
        before = dict(self.world.streams)
        self.world.restart()
        assert self.world.streams == before, "replay gives another state"

    @invariant()
    def no_mission_hangs(self):
        for mission in (story.mission for story in self.stories if not story.mission.settled):
            signals = [task for task in mission.graph if task.status == "blocked" and task.signal]
            named = mission.pause or mission.lifecycle.proposed or mission.people.open_approvals or signals
            assert bool(named) <= bool(due.waits_for(mission, self.world.now))
            owed = due.jobs_due(mission, self.world.now) or due.next_alarm(mission, self.world.now, {})
            assert mission.leases or owed or named

    @invariant()
    def an_ended_mission_stays_as_it_ended(self):
        for story in self.stories:
            mission = story.mission
            assert mission.iteration <= mission.lifecycle.max_iterations and len(mission.judging.amendments) <= 2
            if story.stream in self.endings or mission.ending:
                assert mission.status == self.endings.setdefault(story.stream, mission.status)
                assert mission.graph.open == mission.graph.running and not mission.people.open_approvals
            if mission.status == "satisfied":
                assert mission.verdict.final and all(grade.met for grade in mission.verdict.criteria)

    @invariant()
    def the_graphs_counts_agree_with_its_tasks(self):
        for mission in (story.mission for story in self.stories):
            graph, statuses = mission.graph, Counter(task.status for task in mission.graph)
            assert (graph.running, graph.completed) == (statuses["running"], statuses["completed"])
            assert graph.open == statuses["pending"] + statuses["running"] + statuses["blocked"]
            assert graph.running <= mission.spec.max_parallel
            assert all(task.attempts <= task.spec.max_attempts for task in graph)
            assert all(task.job in mission.leases for task in graph if task.status == "running")

    def teardown(self):
        """With people and workers who cooperate, every mission comes to an end, and then the books balance."""
        for story in getattr(self, "stories", ()):
            for _ in range(400):
                if not story.mission.settled:
                    self.cooperate(story)
            assert story.mission.settled, f"it hangs as {story.status}"
        if getattr(self, "metered", False):
            self.restart()
            events = [codec.decode(stored).event for stored in self.world.stored(ACCOUNT)]
            bills = [event for event in events if isinstance(event, CreditsCharged)]
            assert set(Counter((bill.mission, bill.task) for bill in bills if bill.task).values()) <= {1}
            owed = sum((credits.total(story.mission) for story in self.stories), Decimal(0))
            account = self.world.account
            assert (account.reserved, dict(account.missions)) == (0, {})
            assert (account.held, dict(account.holds)) == ((0, 0), {})
            assert account.granted - account.available == sum(bill.amount for bill in bills) == owed

    def cooperate(self, story):
        mission = story.mission
        if mission.judging.proposal:
            story.do(amendments.reject, "", None, self.world.now)
        elif mission.pause or mission.lifecycle.proposed:
            story.do(budget.change_limits, budget=None)
            if self.metered:
                self.world.grant(1000)
            story.do(planning.launch) if mission.lifecycle.proposed else story.resume()
        elif mission.people.open_approvals:
            story.do(waits.decide, min(mission.people.open_approvals), True, "olive", "")
        elif "go" not in mission.people.signals and not mission.ending:
            story.do(waits.send_signal, "go", None)
        elif taken := self.take(story, 0):
            self.answer(*taken, 3 if mission.spec.kind != "batch" else 0)
        else:
            story.wait(61)

    @invariant()
    def what_is_reserved_is_what_open_missions_hold(self):
        if self.metered:
            account = self.world.account
            assert account.reserved == sum(held.left for held in account.missions.values()) >= 0


TestLaws = Missions.TestCase
TestLaws.settings = settings(max_examples=250, stateful_step_count=50)
