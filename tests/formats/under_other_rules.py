"""Prints what a saved store shows, and what a client reads of that, once every limit and price has been changed.

python -m tests.formats.under_other_rules STORE
"""

import json
import re
import sqlite3
import sys
from contextlib import closing
from decimal import Decimal
from importlib import import_module
from pathlib import Path

# The limits are compiled into the field types, so they are changed before any module has imported those.
fields = import_module("missionlog.domain.shared.fields")
source = re.sub(r"^(MAX_(?!REPORTED)\w+) = .*", r"\1 = 1", Path(fields.__file__).read_text(), flags=re.MULTILINE)
source = source.replace("MAX_TEXT_BYTES = 1", "MAX_TEXT_BYTES = 100")  # the code has texts of its own to pass
exec(re.sub(r"max_length=\d+", "max_length=1", source).replace("{0,99}", "{0,99}(?:!!)"), vars(fields))


def main(store):
    from missionlog.app import prices
    from missionlog.contracts.models import MissionView
    from missionlog.domain.billing import credits
    from missionlog.domain.conversation import conversation
    from missionlog.domain.mission.events import Terms
    from missionlog.domain.shared.recorded import as_recorded
    from missionlog.projections.queries import detail
    from missionlog.store.log.repository import fold
    from missionlog.store.log.stored import StoredEvent
    from missionlog.store.log.streams import Stream, kind_of

    prices.LIST_PRICES.clear()
    credits.TERMS = Terms(least_credits=Decimal(9), cancelled_share=Decimal(1), job_timeout_s=1, summary_chars=1)
    conversation.CLASSIFY_TIMEOUT_S = 1

    streams = {}
    with closing(sqlite3.connect(store)) as connection:
        query = "SELECT originator_id, originator_version, topic, state FROM missionlog_events ORDER BY rowid"
        for row in connection.execute(query):
            streams[row[0]] = fold(streams.get(row[0], Stream(row[0])), [StoredEvent(*row)])
    sent = [
        detail.show(stream.state).model_dump(mode="json")
        for name, stream in streams.items()
        if kind_of(name) == "mission" and not stream.is_erased
    ]
    print(json.dumps({view["id"]: as_recorded(MissionView, view).model_dump(mode="json") for view in sent}))


if __name__ == "__main__":
    main(sys.argv[1])
