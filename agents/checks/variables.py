"""The variables that checks name. Their values are masked in all that is kept of a run."""

from collections.abc import Iterable, Mapping

from missionlog.agents.environment.output import MIN_SECRET_CHARS, Mask
from missionlog.agents.environment.variables import variables_named
from missionlog.domain.mission.checks.run import RunCheck
from missionlog.domain.mission.rubric import Criterion


def of_all_checks(rubric: Iterable[Criterion]) -> dict[str, str]:
    """One check can print what another has written to a file."""
    return variables_named(name for each in rubric if isinstance(each.check, RunCheck) for name in each.check.env)


def masked(secrets: Mapping[str, str], text: str) -> str:
    """A runner's report may have cut the text in the middle of a secret, so a part of one at either end goes too."""
    text = Mask(secrets).text(text)
    for name, value in secrets.items():
        lengths = range(len(value) - 1, MIN_SECRET_CHARS - 1, -1)
        if cut := next((length for length in lengths if text.startswith(value[-length:])), 0):
            text = f"[masked ${name}]{text[cut:]}"
        if cut := next((length for length in lengths if text.rstrip().endswith(value[:length])), 0):
            text = f"{text.rstrip()[:-cut]}[masked ${name}]"
    return text


def not_set(check: RunCheck) -> str:
    """A sentence on the variables that could not be passed on, if there are any."""
    absent = [name for name in check.env if name not in variables_named(check.env)]
    return f"Not set in the process that runs the checks, so not passed on: {', '.join(absent)}" if absent else ""
