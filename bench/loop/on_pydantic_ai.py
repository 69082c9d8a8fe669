"""The agent loop on Pydantic AI with DBOS: each model request and each tool call is a step of one workflow."""

import os
from contextlib import asynccontextmanager
from pathlib import Path

from dbos import DBOS
from pydantic_ai import Agent, UsageLimits
from pydantic_ai.durable_exec.dbos import DBOSDurability
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.providers.anthropic import AnthropicProvider

from bench.loop import meter, workload

QUIET = {"enable_otlp": False, "log_level": "ERROR"}


@asynccontextmanager
async def open_agent(database, model, folder):
    DBOS(config={"name": "bench", "system_database_url": database, "max_executor_threads": 8, **QUIET})

    @DBOS.step()
    async def read_file(path: str) -> str:
        """Read a text file."""
        return Path(folder, path).read_text()

    agent = Agent(
        AnthropicModel(workload.MODEL, provider=AnthropicProvider(api_key=workload.KEY, base_url=model)),
        name="reader",
        instructions=workload.SYSTEM,
        tools=[read_file],
        model_settings={"max_tokens": workload.MAX_TOKENS},
        capabilities=[DBOSDurability()],
    )

    @DBOS.workflow()
    async def session(turns):
        await agent.run(workload.prompt(turns), usage_limits=UsageLimits(request_limit=None))

    DBOS.launch()
    try:
        yield session
    finally:
        DBOS.destroy()


if __name__ == "__main__":
    os.environ["PYDANTIC_AI_NO_BANNER"] = "1"
    meter.run_in_this_process(__doc__, open_agent)
