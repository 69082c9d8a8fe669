"""The budget, usage and estimates."""

from datetime import datetime
from decimal import Decimal

from missionlog.domain.mission import events as e
from missionlog.domain.mission.folds.registry import Folds
from missionlog.domain.mission.state.mission import Mission
from missionlog.domain.mission.state.spending import DayStart, Spending
from missionlog.domain.shared.structs import replace

folds = Folds[Spending]()


@folds.on(e.BudgetChanged)
def _limits_changed(spending: Spending, event: e.BudgetChanged, m: Mission, at: datetime) -> Spending:
    return replace(spending, budget=event.budget)


@folds.on(e.MissionLaunched)
def _launched(spending: Spending, event: e.MissionLaunched, m: Mission, at: datetime) -> Spending:
    return replace(spending, metered=event.metered or spending.metered)


def _days_until(at: datetime, spending: Spending) -> tuple[DayStart, ...]:
    day, days = at.toordinal(), spending.days
    return days if days and days[-1].day >= day else (*days, DayStart(day, spending.tokens_used, spending.cost))


@folds.on(e.UsageCharged)
def _charged(spending: Spending, event: e.UsageCharged, m: Mission, at: datetime) -> Spending:
    cost, unpriced = event.credits or Decimal(0), spending.unpriced
    if event.credits is None:
        unpriced = unpriced.set(event.job, (*unpriced.get(event.job, ()), event.usage) if spending.metered else ())
    return replace(
        spending,
        tokens_used=spending.tokens_used + event.usage.total,
        cost=spending.cost + cost,
        overhead=spending.overhead if m.unbilled_task_of(event.job) else spending.overhead + cost,
        unpriced=unpriced,
        days=_days_until(at, spending),
    )


@folds.on(e.UsagePriced)
def _priced(spending: Spending, event: e.UsagePriced, m: Mission, at: datetime) -> Spending:
    task = m.task_of(event.job)
    return replace(
        spending,
        cost=spending.cost + event.credits,
        overhead=spending.overhead if task and task.unpriced else spending.overhead + event.credits,
        unpriced=spending.unpriced.delete(event.job),
        days=_days_until(at, spending),
    )


@folds.on(e.SpendReported)
def _reported(spending: Spending, event: e.SpendReported, m: Mission, at: datetime) -> Spending:
    tokens, cost = spending.reported_tokens + event.tokens, spending.reported_cost + event.credits
    return replace(spending, reported_tokens=tokens, reported_cost=cost)


@folds.on(e.TasksPlanned)
def _planned(spending: Spending, event: e.TasksPlanned, m: Mission, at: datetime) -> Spending:
    workers = [m.spec.worker_of(task) for task in event.tasks]
    return replace(spending, estimate=spending.estimate + m.start.estimate_of(workers))


@folds.on_each(e.TaskCancelled, e.TaskSkipped)
def _dropped(spending: Spending, event: e.TaskEvent, m: Mission, at: datetime) -> Spending:
    task = m.graph.tasks[event.task]
    if task.attempts:
        return spending
    return replace(spending, estimate_dropped=spending.estimate_dropped + m.start.estimate_of([task.worker]))


@folds.on(e.PlanWithdrawn)
def _withdrawn(spending: Spending, event: e.PlanWithdrawn, m: Mission, at: datetime) -> Spending:
    return replace(spending, estimate=Decimal(0), estimate_dropped=Decimal(0))


@folds.on(e.MissionForked)
def _forked(spending: Spending, event: e.MissionForked, m: Mission, at: datetime) -> Spending:
    workers = [m.spec.worker_of(kept.spec) for kept in event.tasks if kept.status == "pending"]
    return replace(spending, estimate=m.start.estimate_of(workers))
