"""A guest's result: its last message, which may end in a block for what prose cannot carry."""

import re
from base64 import b64encode

from pydantic import Field, ValidationError

from missionlog.agents.environment.base import Environment
from missionlog.agents.environment.output import Mask
from missionlog.agents.providers.storable import storable
from missionlog.agents.tools.calls import MAX_SAVED_CHARS
from missionlog.agents.tools.confined import FileError
from missionlog.agents.tools.definitions import SaveArtifact
from missionlog.domain.mission.outcomes import Artifact, Failed, Result
from missionlog.domain.shared.explaining import explain
from missionlog.domain.shared.fields import Items, Line, Metric, Value

_OPENING = re.compile(r"^```result[ \t\r]*\n", re.MULTILINE)


class ResultBlock(Value):
    metrics: dict[Line, Metric] = Field(default_factory=dict)
    citations: Items[str] = ()
    artifacts: Items[SaveArtifact] = ()
    gave_up: str | None = None


def result_in(words: str, environment: Environment, mask: Mask) -> Result | Failed:
    """This blocks."""
    openings = list(_OPENING.finditer(words := words.strip()))
    if not openings or not words.endswith("\n```"):
        return Result(summary=words)
    inside = words[openings[-1].end() :].removesuffix("```")
    try:
        block = ResultBlock.model_validate_json(inside)
        if block.gave_up:
            return Failed(error=f"the worker gave up: {block.gave_up}", retry=False)
        artifacts = _artifacts(block, environment, mask)
    except ValidationError as error:
        return Failed(error=f"the `result` block of the last message is not valid: {explain(error.errors())}")
    except FileError as error:
        return Failed(error=f"an artifact in the `result` block cannot be saved: {error}")
    summary = words[: openings[-1].start()].strip()
    return Result(summary=summary, metrics=block.metrics, citations=block.citations, artifacts=artifacts)


def _artifacts(block: ResultBlock, environment: Environment, mask: Mask) -> tuple[Artifact, ...]:
    artifacts, size = [], 0
    for given in block.artifacts:
        content = environment.files.content(given.path) if given.path else (given.content or "").encode()
        if (size := size + len(content)) > MAX_SAVED_CHARS:
            raise FileError(f"a task can save {MAX_SAVED_CHARS:,} bytes in all")
        text = mask.text(content.decode(errors="surrogateescape"))
        if storable(text) == text:
            artifacts.append(Artifact(name=given.name, type=given.type, content=text))
        else:
            encoded = b64encode(text.encode(errors="surrogateescape")).decode()
            artifacts.append(Artifact(name=given.name, type=given.type, content=encoded, encoding="base64"))
    return tuple(artifacts)
