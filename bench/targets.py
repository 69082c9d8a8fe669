"""The targets. Each is a ratio to a peer, or to a baseline, that was measured in the same run."""

PEERS = ("langgraph", "dbos", "absurd")
LOOP_PEERS = ("langgraph", "pydantic_ai")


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
    scale, export, subscribers = (figures[name] for name in ("scale", "export", "subscribers"))
    cli, search = figures["cli"], figures["search"]
    stores = [figures["audit"][database]["large"] for database in ("sqlite", "postgres")]
    return [
        *loop_rows(figures),
        *file_rows(figures["files"]),
        row("Throughput, one process, Postgres (missions/s)", rate("throughput"), fastest, ">= 4"),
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
        row(
            "Missions/s until 500 SSE subscribers have every event, against none",
            subscribers["missions_per_s_everything"],
            subscribers["missions_per_s_alone"],
            ">= 0.3",
        ),
        row("`ls` with a server, against a bare Python start (ms)", cli["ls_ms"], cli["python_ms"], "<= 15"),
        row("`ls` with none", cli["ls_own_engine_ms"], cli["python_alone_ms"], "<= 50"),
        row("A search for a rare actor, against a page (ms)", search["actor_ms"], search["page_ms"], "<= 5"),
    ]


def loop_rows(figures):
    def against_best(name, shape, figure, must):
        if f"loop_missionlog_{shape}" not in figures:
            return row(name, None, None, must)
        best = max if must.startswith(">=") else min
        peers = [figures[f"loop_{peer}_{shape}"][figure] for peer in LOOP_PEERS]
        return row(name, figures[f"loop_missionlog_{shape}"][figure], best(peers), must)

    cpu_ms = [1000 / figures[name]["turns_per_cpu_s"] for name in ("loop_500", "loop_50")]
    return [
        against_best("Agent loop, 64 sessions of 30 turns (turns a CPU second)", "wide", "turns_per_cpu_s", ">= 3"),
        against_best("Agent loop, one session of 200 turns", "long", "turns_per_cpu_s", ">= 5"),
        row("CPU a turn, in a session of 500 against one of 50 (ms)", *cpu_ms, "<= 1.3"),
        against_best("Stored for a turn (KB)", "wide", "stored_kb_per_turn", "<= 0.7"),
        against_best("1,000 sessions open at once (MB)", "crowd", "peak_mb", "<= 1"),
    ]


def file_rows(files):
    small, large = files["small_tree"], files["large_tree"]
    added = [tree["shell_call_ms"] - tree["empty_call_ms"] - tree["bare_command_ms"] for tree in (small, large)]
    return [
        row("What a sandboxed command adds, against 20 ms", added[0], 20, "<= 1"),
        row("The same in a large tree, against `git status` there (ms)", added[1], large["git_status_ms"], "<= 1.5"),
        row("`search_files` there, against `grep -r` (ms)", large["search_ms"], large["grep_ms"], "<= 1.5"),
    ]
