"""The agent for tasks that have a `run` command."""

import asyncio
import codecs
from contextlib import suppress
from pathlib import Path

import orjson
from pydantic import ValidationError

from missionlog.agents.environment import consent
from missionlog.agents.environment.base import Environment
from missionlog.agents.environment.host import Host
from missionlog.agents.environment.output import Excerpt, Mask, tail
from missionlog.agents.environment.process import CommandResult
from missionlog.agents.environment.scratch import Scratch
from missionlog.agents.files.pool import for_jobs
from missionlog.agents.job import Job
from missionlog.agents.tools.confined import FileError, open_regular
from missionlog.domain.mission.outcomes import Cycle, Done, Failed, NeedsApproval, Outcome, Result, Usage
from missionlog.domain.mission.rules import stalls
from missionlog.domain.mission.session import Entry
from missionlog.domain.shared.errors import Invalid
from missionlog.domain.shared.explaining import explain
from missionlog.domain.shared.fields import storable_json
from missionlog.domain.shared.limits import refuse_huge
from missionlog.domain.shared.surrogates import without_lone_surrogates
from missionlog.store.errors import raise_if_host_fault

MAX_RESULT_BYTES = 16 * 2**20
SUMMARY_CHARS = 4_000
FLUSH_S = 0.5
LIVE_CHARS = 2_000_000  # of one attempt's output; of the rest only an excerpt is recorded, when the command ends
LATE_CHARS = 60_000
_PROGRESS_CHARS = 30  # the longest that a progress mark can be


class ShellAgent:
    def __init__(self, host: Host) -> None:
        self._host = host

    async def __call__(self, job: Job, environment: Environment) -> Outcome:
        command = job.task.spec.run
        assert command, "a shell task has a command"
        await environment.workplace.before_writing()  # first, as an approval is used up when it is obtained
        denied = await consent.obtain(environment, job, {"run": command})
        if isinstance(denied, NeedsApproval):
            return denied
        if denied:
            return Failed(error=denied["run"], retry=False)

        if job.task.attempts > 1:  # the engine that had the last attempt may have been killed
            await for_jobs.run(job.mission.id, self._host.recover)
        scratch = Scratch(self._host.config.home)
        try:
            (scratch.path / "context.json").write_bytes(orjson.dumps(await job.context()))
            ran = await self._run(job, environment, command, scratch.path)
        finally:  # its usage counts also when it is stopped or runs out of time
            result = await for_jobs.run(job.mission.id, self._collect, job, scratch, environment.mask)

        ending = tail(ran.output.strip(), SUMMARY_CHARS)
        if ran.exit_code:
            return Failed(error=f"the command exited with status {ran.exit_code}\n{ending}".strip())
        if isinstance(result, Failed):
            return result
        return Done(result=result if result.summary else result.model_copy(update={"summary": ending}))

    def _collect(self, job: Job, scratch: Scratch, mask: Mask) -> Result | Failed:
        try:
            return _take_result(job, scratch.path / "result.json", mask)
        except FileError as error:
            return Failed(error=f"the file named by MISSIONLOG_RESULT cannot be used: {error}")
        finally:
            scratch.remove()

    async def _run(self, job: Job, environment: Environment, command: str, scratch: Path) -> CommandResult:
        env = {
            "MISSIONLOG_RESULT": str(scratch / "result.json"),
            "MISSIONLOG_CONTEXT": str(scratch / "context.json"),
            "MISSIONLOG_ITERATION": str(job.mission.iteration),
            "MISSIONLOG_IDEMPOTENCY_KEY": f"{job.mission.id}.{job.id}",
        }
        transcript = _Transcript(job)
        running = asyncio.create_task(environment.run(command, env=env, shared=[scratch], on_output=transcript.add))
        try:
            while not (await asyncio.wait([running], timeout=FLUSH_S))[0]:
                await transcript.flush()
        finally:
            running.cancel()
            await asyncio.wait([running])
        await transcript.flush(last=True)
        return running.result()


class _Transcript:
    """Gathers output between checkpoints."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._batch: list[str] = []
        self._room = LIVE_CHARS
        self._late = Excerpt(LATE_CHARS)
        self._recent = ""  # a progress mark may arrive in two pieces
        self._progress: float | None = None
        self._reported: float | None = None

    def add(self, text: str) -> None:
        live = text[: self._room]
        if live:
            self._batch.append(live)
            self._room -= len(live)
        self._late.add(text[len(live) :])
        if (progress := stalls.written_progress(self._recent + text)) is not None:
            self._progress = progress
        self._recent = (self._recent + text)[-_PROGRESS_CHARS:]

    async def flush(self, *, last: bool = False) -> None:
        text = "".join(self._batch) + (str(self._late) if last else "")
        cycle = None if self._progress == self._reported else Cycle(progress=self._progress)
        self._batch, self._reported = [], self._progress
        if text or cycle:
            await self._job.record(*([Entry("output", {"text": text})] if text else []), cycle=cycle)


def _take_result(job: Job, path: Path, mask: Mask) -> Result:
    """The usage is taken first: those tokens were spent, whatever is wrong with the rest."""
    content = None
    try:
        with suppress(FileNotFoundError), open_regular(path) as file:
            content = file.read(MAX_RESULT_BYTES + 1)
        if content is None:
            return Result()
        if len(content) > MAX_RESULT_BYTES:
            raise FileError("it is larger than 16 MiB")
        refuse_huge(parsed := orjson.loads(without_lone_surrogates(content.removeprefix(codecs.BOM_UTF8))))
        fields = mask.json(storable_json(parsed))
        if not isinstance(fields, dict):
            raise FileError("it must hold a JSON object")
        if (usage := fields.pop("usage", None)) is not None:
            job.last_usage = Usage.model_validate(usage)
        return Result.model_validate(fields)
    except ValidationError as error:
        raise FileError(("usage: " if error.title == "Usage" else "") + explain(error.errors())[:2000]) from None
    except Invalid as error:
        raise FileError(str(error)) from None
    except ValueError as error:
        raise FileError(f"it is not valid JSON: {error}") from None
    except OSError as error:
        raise_if_host_fault(error)
        raise FileError("it is a link" if path.is_symlink() else error.strerror) from None
