"""A word that is put wherever a mission takes text, and the search for what is left of it."""

import subprocess

import sqlalchemy as sql

from tests.audit.histories import USAGE, satisfied
from tests.support.servers import EXTERNAL

CANARY = "canary7f3a9"


def full_of(word, server, client, **fields):
    """A satisfied mission with the word in all that its worker, its evaluator and people can say."""
    spec = {"goal": word, "title": word, "rubric": f"{word} is done", "metadata": {word: word}, "evaluate_on": "idle"}
    mission = client.start({**spec, **EXTERNAL, "tasks": [{"key": word, "prompt": word}], **fields})
    client.steer(mission.id, word)

    def claim(kind):
        return client.claim(kind, mission_id=mission.id, wait_s=30)[0]

    client.approve(client.ask_approval(claim("task"), word, {"to": word}, checkpoint=word), word)
    client.complete(claim("task"), {"summary": word, "artifacts": [{"name": word, "content": word * 2000}]}, USAGE)
    client.complete(claim("evaluation"), {**satisfied(word), "explanation": word})
    [artifact] = client.artifacts(mission.id)
    client.http.get(f"/missions/{mission.id}/artifacts/{artifact.sha256}").raise_for_status()
    return client.wait(mission.id)


def tables_with(word, server):
    """Any table at all, so that one which is added later is searched too."""
    tables, engine = sql.MetaData(), server.engine.database.engine
    tables.reflect(engine)
    with engine.connect() as connection:
        return {name for name, table in tables.tables.items() if word in repr(connection.execute(table.select()).all())}


def files_with(word, *homes):
    """By content or by name. Another process reads: closing a file here would drop the server's locks on it."""
    found = subprocess.run(["grep", "-rlF", "-D", "skip", word, *homes], capture_output=True, text=True).stdout.split()
    return found + [str(path) for home in homes for path in home.rglob(f"*{word}*")]
