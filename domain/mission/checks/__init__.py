"""The kinds of check that a criterion can have, one module each."""

from typing import Annotated, Any, get_args

from pydantic import Discriminator, Tag

from missionlog.domain.mission.checks.base import BaseCheck
from missionlog.domain.mission.checks.metric import MetricCheck
from missionlog.domain.mission.checks.run import RunCheck
from missionlog.domain.mission.checks.unchanged import UnchangedCheck

# List a new kind here, tagged with its `key`.
AnyKind = (
    Annotated[RunCheck, Tag("run")]
    | Annotated[UnchangedCheck, Tag("unchanged")]
    | Annotated[MetricCheck, Tag("metric")]
)
KINDS: list[type[BaseCheck]] = [get_args(tagged)[0] for tagged in get_args(AnyKind)]


def _key_of(check: Any) -> str | None:
    if isinstance(check, BaseCheck):
        return check.key
    return next((kind.key for kind in KINDS if kind.key in check), None) if isinstance(check, dict) else None


_FORMS = f"a check is {', '.join(kind.form for kind in KINDS[:-1])} or {KINDS[-1].form}"
Check = Annotated[AnyKind, Discriminator(_key_of, custom_error_type="unknown_check", custom_error_message=_FORMS)]
