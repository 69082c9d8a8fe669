"""The times of a cron expression. cronsim treats a clock change as Debian's cron does."""

from datetime import UTC, datetime
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError

from missionlog.domain.shared.errors import Invalid

_SHORT_FORMS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
}
_FORM = "write five fields (minute, hour, day of month, month, day of week), as in '30 6 * * MON-FRI'"


def next_time(cron: str, timezone: str, after: datetime) -> datetime:
    fields = _SHORT_FORMS.get(cron, cron)
    if len(fields.split()) != 5:  # with a sixth, cronsim would take the first for seconds
        raise Invalid(f"cron: {_FORM}")
    try:
        for time in CronSim(fields, after.astimezone(ZoneInfo(timezone))):
            # In an hour that the clocks repeat, it can give a time of the first pass, which is over.
            if time.astimezone(UTC) > after:
                return time.astimezone(UTC)
    except CronSimError as error:
        raise Invalid(f"cron: {str(error).lower()}; {_FORM}") from None
    raise Invalid("cron: no date fits it")


def must_be_a_timezone(timezone: str) -> None:
    """This blocks, the first time."""
    if timezone not in _timezones():
        raise Invalid(f"timezone: there is no {timezone!r}; give a name such as Europe/Berlin or UTC")


@cache
def _timezones() -> set[str]:
    return available_timezones() - {"localtime"}  # which differs from host to host
