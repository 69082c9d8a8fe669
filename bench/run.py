"""Runs missionlog and its peers in turn, and holds the medians against the targets.

Each measurement is a process of its own. Run nothing else on the machine meanwhile.
"""

import argparse
import json
import statistics
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT))  # so that it runs as a script

from bench import targets  # noqa: E402
from bench.peers import temporal_peer  # noqa: E402
from tests.support import kafka, postgres  # noqa: E402


def side_by_side(quick):
    """Each name's module and arguments. A faster engine gets more missions, so that all run for a few seconds."""

    def throughput(count):
        return ["throughput", "--count", count // 2 if quick else count]

    runs = {
        "throughput": ["in_process", *throughput(4000)],
        "over_http": ["over_http", *throughput(3000)],
        "external": ["over_http", *throughput(1000), "--external"],
        "latency": ["in_process", "latency"],
        "fan": ["in_process", "fan"],
        "wide_fan": ["in_process", "fan", "--count", 10_000],
    }
    for peer in targets.PEERS:
        workloads = {"throughput": throughput(600), "latency": ["latency"], "fan": ["fan"]}
        runs |= {f"{peer}_{name}": [f"peers.{peer}_peer", *arguments] for name, arguments in workloads.items()}
    for engine in ("missionlog", *targets.LOOP_PEERS):
        shapes = {"wide": [64, 30], "long": [1, 200]} | ({} if quick else {"crowd": [1000, 4, "--together"]})
        runs |= {f"loop_{engine}_{name}": [f"loop.on_{engine}", *shape] for name, shape in shapes.items()}
    runs |= {"loop_50": ["loop.on_missionlog", 10, 50, "--in-turn"], "loop_500": ["loop.on_missionlog", 1, 500]}
    if is_here(temporal_peer.missing()):
        runs["temporal_throughput"] = ["peers.temporal_peer", *throughput(120)]
    return runs


def alone(quick):
    """These start what they need themselves, and repeat their own measurements where that matters."""
    size = ["--quick"] if quick else []
    runs = {name: [name, *size] for name in ("scale", "audit", "subscribers", "cli", "files", "search")} | {
        "export": ["export"]
    }
    return runs | ({"kafka": ["kafka", *size]} if is_here(kafka.missing()) else {})


def is_here(missing):
    if missing:
        print(f"left out: {missing}", file=sys.stderr)
    return not missing


def measure(name, module, *arguments):
    command = [sys.executable, "-m", f"bench.{module}", *map(str, arguments)]
    last_line = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, text=True, check=True).stdout.splitlines()[-1]
    print(f"{name}: {last_line}", file=sys.stderr)
    return json.loads(last_line)


def measure_all(quick, rounds):
    samples, runs = defaultdict(list), side_by_side(quick)
    with postgres.Postgres() as server:
        for _ in range(rounds):
            for name, arguments in runs.items():
                samples[name].append(measure(name, *arguments, "--database", server.new_database()))
    medians = {
        name: {figure: statistics.median(sample[figure] for sample in taken) for figure in taken[0]}
        for name, taken in samples.items()
    }
    return medians | {name: measure(name, *arguments) for name, arguments in alone(quick).items()}


def print_table(rows):
    print(f"{'':66}{'ours':>10}{'against':>10}{'ratio':>8}  must")
    for row in rows:
        ours, peer, ratio = ("-" if row[name] is None else f"{row[name]:,.2f}" for name in ("ours", "peer", "ratio"))
        verdict = {True: "met", False: "NOT MET", None: "not measured"}[row["met"]]
        print(f"{row['name']:66}{ours:>10}{peer:>10}{ratio:>8}  {row['must']}: {verdict}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="one round on smaller stores")
    parser.add_argument("--rounds", type=int, help="of the rows against peers (default: 3, or 1 if quick)")
    parser.add_argument("--json", action="store_true", help="print a list with an entry for each target")
    options = parser.parse_args()
    if missing := postgres.missing():
        parser.exit(2, f"{missing}\n")
    rows = targets.rows(measure_all(options.quick, options.rounds or (1 if options.quick else 3)))
    print(json.dumps(rows, indent=1)) if options.json else print_table(rows)
