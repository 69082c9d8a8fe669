"""The reference mission on LangGraph, with a PostgreSQL checkpoint committed after each stage."""

import argparse
import operator
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated, TypedDict

from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from langgraph.graph import START, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.types import Send
from langsmith import configure
from psycopg.rows import dict_row
from psycopg_pool import AsyncConnectionPool

from bench import harness, reference

BEST_IN_FLIGHT = 8
CONNECTIONS = 16


class State(TypedDict, total=False):
    width: int
    results: Annotated[list[str], operator.add]


async def step(_: State) -> State:
    return {"results": [reference.run_step()]}


def mission_graph() -> StateGraph:
    graph = StateGraph(State)
    previous: tuple[str, ...] = (START,)
    for stage in reference.STAGES:
        for name in stage:
            graph.add_node(name, step)
            # A stage is one superstep, so plain edges join it without the cost of a barrier.
            for earlier in previous:
                graph.add_edge(earlier, name)
        previous = stage
    return graph


def fan_graph() -> StateGraph:
    async def spread(state: State) -> list[Send]:
        return [Send("step", {}) for _ in range(state["width"])]

    return StateGraph(State).add_node("step", step).add_conditional_edges(START, spread)


async def invoke(graph: CompiledStateGraph, state: State, steps: int) -> None:
    thread = {"configurable": {"thread_id": uuid.uuid4().hex}}
    final = await graph.ainvoke(state, thread, durability="sync")
    reference.check_results(final["results"], steps)


@asynccontextmanager
async def open_engine(options: argparse.Namespace) -> AsyncIterator[harness.Engine]:
    configure(enabled=False)  # No tracing, whatever the environment says.
    settings = {"autocommit": True, "prepare_threshold": 0, "row_factory": dict_row}
    async with AsyncConnectionPool(options.database, min_size=CONNECTIONS, kwargs=settings) as pool:
        await pool.wait()
        checkpointer = AsyncPostgresSaver(pool)
        await checkpointer.setup()
        mission = mission_graph().compile(checkpointer)
        fan = fan_graph().compile(checkpointer)
        yield harness.Engine(
            run_mission=lambda: invoke(mission, {"results": []}, reference.STEPS_PER_MISSION),
            run_fan=lambda width: invoke(fan, {"width": width}, width),
            steps_run=reference.steps_run,
        )


if __name__ == "__main__":
    harness.run_on_postgres(open_engine, __doc__, BEST_IN_FLIGHT)
