"""Does the tasks of the queue `words`. It needs MISSIONLOG_URL, and a worker's token in MISSIONLOG_TOKEN."""

import os

from missionlog.client.worker import FinalFailure, Worker

worker = Worker(os.environ["MISSIONLOG_URL"], os.environ["MISSIONLOG_TOKEN"], queue="words")


@worker.task
def count_words(job):
    lines = job.task.prompt.splitlines()
    if not lines:
        raise FinalFailure("there is no text to count")
    done, words = job.checkpoint or (0, 0)  # after a crash or a deployment, it goes on from here
    for line in lines[done:]:
        done, words = done + 1, words + len(line.split())
        job.report(checkpoint=(done, words), progress=100 * done / len(lines))
    return {"summary": f"{words} words", "metrics": {"words": words}}


worker.run()
