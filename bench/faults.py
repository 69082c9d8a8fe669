"""Missions on real PostgreSQL and Kafka while every part fails in turn. It raises unless every promise is kept."""

import argparse
import json
import tempfile

from tests.support import faults
from tests.support.kafka import Kafka

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="70 missions and 10 faults, not 1,000 and 40")
    parser.add_argument("--sqlite", action="store_true", help="two processes on SQLite, with kills and a full disk")
    parser.add_argument("--missions", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    size = {"missions": 70, "faults": 10} if options.quick else {"missions": options.missions, "faults": 40}
    with tempfile.TemporaryDirectory() as home:
        if options.sqlite:
            figures, _ = faults.run_on_sqlite(home, seed=options.seed, **size)
        else:
            with Kafka() as kafka:
                figures, _ = faults.run_on_cluster(kafka, home, seed=options.seed, **size)
    print(json.dumps(figures))
