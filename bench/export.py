"""Verifying one large export, against a bare replay of the same mission's stream."""

import io
import time
from statistics import median

import uvloop

from bench import standins
from bench.engines import engine_on
from bench.serving import new_store, print_figures
from missionlog.commands.handlers import keys
from missionlog.store.audit.export import ExportReader, write_export
from missionlog.store.audit.keys import public_half
from missionlog.store.log.streams import mission_stream

TASKS = 10_000
ROUNDS = 5


async def measure():
    with new_store() as store:
        async with engine_on(store) as engine:
            mission = await standins.Starter(engine).run(standins.fan_spec(TASKS))
            stream = mission_stream("default", mission.id)
            key = await keys.signing_key(engine.writer, engine.settings.home)
            export = b"".join([line async for line in write_export(engine.database, stream, key, mission.updated_at)])
            replays, verifications = [], []
            for _ in range(ROUNDS):
                began = time.perf_counter()
                await engine.repository.as_of(stream, mission.version)
                replayed = time.perf_counter()
                events = sum(1 for _ in ExportReader(io.BytesIO(export), [public_half(key)]))
                replays.append(mission.version / (replayed - began))
                verifications.append(events / (time.perf_counter() - replayed))
    return {"replay_events_per_s": median(replays), "verify_events_per_s": median(verifications)}


if __name__ == "__main__":
    print_figures(uvloop.run(measure()))
