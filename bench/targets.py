"""The targets. Each is a ratio to a peer, or to a baseline, that was measured in the same run."""

PEERS = ("langgraph", "dbos")


def row(name, ours, peer, must):
    """`must` is the bound on the ratio, as in ">= 3"."""
    comparison, bound = must.split()
    ratio = None if ours is None or peer is None else ours / peer
    met = None if ratio is None else ratio >= float(bound) if comparison == ">=" else ratio <= float(bound)
    return {"name": name, "ours": ours, "peer": peer, "ratio": ratio and round(ratio, 2), "must": must, "met": met}


def worst(name, must, *pairs):
    """For a target with several parts: the one that is nearest to failing, or furthest past it."""
    choose = min if must.startswith(">=") else max
    return row(name, *choose(pairs, key=lambda pair: pair[0] / pair[1]), must)


def rows(figures):
    def rate(name):
        return figures.get(name, {}).get("missions_per_s")

    fastest, temporal = max(rate(f"{peer}_throughput") for peer in PEERS), rate("temporal_throughput")
    scale, export, subscribers, cli = (figures[name] for name in ("scale", "export", "subscribers", "cli"))
    stores = [figures["audit"][database]["large"] for database in ("sqlite", "postgres")]
    return [
        row("Throughput, one process, Postgres (missions/s)", rate("throughput"), fastest, ">= 3"),
        row("The same, missions created over HTTP", rate("over_http"), fastest, ">= 2"),
        row("Throughput through Kafka, roles in separate processes", rate("kafka"), temporal, ">= 5"),
        row("The same steps done by external workers over HTTP", rate("external"), temporal, ">= 4"),
        row(
            "One mission on an idle system (ms)",
            figures["latency"]["median_ms"],
            min(figures[f"{peer}_latency"]["median_ms"] for peer in PEERS),
            "<= 1",
        ),
        row("1,000 parallel tasks (ms)", figures["fan"]["ms"], min(figures[f"{p}_fan"]["ms"] for p in PEERS), "<= 0.5"),
        worst(
            "10,000 tasks against 1,000 (ms or MB)",
            "<= 12",
            (figures["wide_fan"]["ms"], figures["fan"]["ms"]),
            (scale["fan_mb_10000"], scale["fan_mb_1000"]),
        ),
        worst(
            f"A page and one mission, at {scale['many']:,} missions against 1,000 (ms)",
            "<= 1.5",
            *((scale[f"{read}_ms_many"], scale[f"{read}_ms_few"]) for read in ("page", "mission")),
        ),
        worst(
            "Rebuilding views, verifying an export, against replay (events/s)",
            ">= 0.5",
            *((store["rebuild"]["events_per_s"], store["replay"]["events_per_s"]) for store in stores),
            (export["verify_events_per_s"], export["replay_events_per_s"]),
        ),
        worst(
            "10,000 waiting missions, against 2% of a core or 300 MB",
            "<= 1",
            (scale["waiting_cpu_percent"], 2),
            (scale["waiting_rss_mb"], 300),
        ),
        worst(
            "Throughput with 500 SSE subscribers, against none",
            ">= 0.5",
            *((rate, subscribers["missions_per_s_alone"]) for rate in _rates_with_subscribers(subscribers)),
        ),
        row("`missionlog ls` with a server, against a bare Python start (ms)", cli["ls_ms"], cli["python_ms"], "<= 15"),
        row("The same with none", cli["ls_own_engine_ms"], cli["python_ms"], "<= 50"),
    ]


def _rates_with_subscribers(figures):
    return [rate for name, rate in figures.items() if name.startswith("missions_per_s_") and not name.endswith("alone")]
