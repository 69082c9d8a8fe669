"""The agent loop on LangGraph at its best: messages in a DeltaChannel, no streaming, and durability="sync"."""

import os
import uuid
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Annotated

from langchain.agents import AgentState, create_agent
from langchain_anthropic import ChatAnthropic
from langgraph.channels.delta import DeltaChannel
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from langgraph.graph.message import _messages_delta_reducer  # the reducer that DeltaChannel's docstring names
from psycopg.rows import dict_row
from psycopg_pool import AsyncConnectionPool

from bench.loop import meter, workload


class DeltaState(AgentState):
    messages: Annotated[list, DeltaChannel(_messages_delta_reducer)]


@asynccontextmanager
async def open_agent(database, model, folder):
    async def read_file(path: str) -> str:
        """Read a text file."""
        return Path(folder, path).read_text()

    chat = ChatAnthropic(model=workload.MODEL, base_url=model, api_key=workload.KEY, max_tokens=workload.MAX_TOKENS)
    settings = {"autocommit": True, "prepare_threshold": 0, "row_factory": dict_row}
    async with AsyncConnectionPool(database, max_size=16, kwargs=settings, open=False, timeout=600) as pool:
        saver = AsyncPostgresSaver(pool)
        await saver.setup()
        agent = create_agent(
            chat, [read_file], system_prompt=workload.SYSTEM, checkpointer=saver, state_schema=DeltaState
        )

        async def session(turns):
            config = {"configurable": {"thread_id": str(uuid.uuid4())}, "recursion_limit": 2 * turns + 10}
            await agent.ainvoke({"messages": [("user", workload.prompt(turns))]}, config, durability="sync")

        yield session


if __name__ == "__main__":
    os.environ["LANGSMITH_TRACING"] = "false"
    meter.run_in_this_process(__doc__, open_agent)
