"""The dashboard in Chromium, on a full store: first paint, the delay until a change shows, and very long pages."""

import argparse
import tempfile
import time
from pathlib import Path
from statistics import median
from types import SimpleNamespace

import uvloop

from bench import standins
from bench.engines import engine_on
from bench.serving import TOKEN, Served, new_store, print_figures
from missionlog.commands.messages.missions import StartMission
from missionlog.commands.runtime.requests import Request
from missionlog.domain.mission.spec import MissionSpec
from missionlog.domain.shared.access import Actor
from tests.dashboard import scenes
from tests.dashboard.browser import chromium

# `painted(selector)` gives the page's clock after the first frame that holds a match.
WATCH = """
window.painted = (selector) => new Promise((resolve) => {
  const look = () => document.querySelector(selector)
    ? setTimeout(() => resolve(performance.now()))
    : requestAnimationFrame(look);
  requestAnimationFrame(look);
});
"""
SLOWEST_FRAME = """async () => {
  const view = document.querySelector(".graph-view");
  const frame = () => new Promise(requestAnimationFrame);
  view.scrollIntoView();
  let [slowest, last] = [0, await frame()];
  for (let step = 1; step <= 60; step++) {
    view.scrollLeft = (step * (view.scrollWidth - view.clientWidth)) / 60;
    const now = await frame();
    [slowest, last] = [Math.max(slowest, now - last), now];
  }
  return slowest;
}"""

# The time that each of 300 frames takes, while the tab is scrolled by 60 px a frame, as a quick wheel does.
FRAMES = """async () => {
  const view = document.querySelector(".mission-body");
  const frame = () => new Promise(requestAnimationFrame);
  const times = [await frame()];
  for (let step = 0; step < 300; step++) {
    view.scrollBy(0, 60);
    times.push(await frame());
  }
  return times.slice(1).map((time, index) => time - times[index]);
}"""
FRAME_MS = 1000 / 60


async def fill(store, count, entries):
    """Gives the mission that has the long transcript."""
    async with engine_on(store) as engine:
        await standins.fill(engine, count)
        spec = MissionSpec(goal="Talk at length", tasks=[{"key": "talk"}], worker="external")
        mission = await engine.missions.start(Request(Actor("bench", "default", "admin")), StartMission(spec))
        await engine.writer.submit(scenes.turns(mission, "task-1", range(entries // 2)))
        return mission


def opened(browser, served, place, selector):
    """A page in a new profile, so with nothing cached, and the milliseconds from navigation until `selector` shows."""
    page = browser.new_page(viewport={"width": 1440, "height": 900})
    page.add_init_script(f"{WATCH}; window.first = painted({selector!r})")
    page.goto(f"{served.url}/#token={TOKEN}&{place}")
    return page, page.evaluate("first")


def paint_ms(browser, served, place, selector, rounds):
    times = []
    for _ in range(rounds):
        page, took = opened(browser, served, place, selector)
        times.append(took)
        page.close()
    return median(times)


def delay_ms(page, change, selector):
    """From before the command is sent until its effect is painted. Both clocks are this machine's."""
    page.evaluate("selector => void (window.next = painted(selector))", selector)
    began = time.time() * 1000
    change()
    return page.evaluate("async () => performance.timeOrigin + await next") - began


def change_delays(browser, served, rounds):
    """Until both the row and the heading show it. Back to back is the worst case, as the page rests after a read."""
    mission = scenes.batch(served)
    page, _ = opened(browser, served, f"mission={mission.id}", ".connection.live")
    both = "main:has(.row .badge.{0}) .mission-head .badge.{0}".format
    steps = [
        (lambda: served.client.pause(mission.id), both("amber")),
        (lambda: served.client.resume(mission.id), both("blue")),
    ]
    delays = [delay_ms(page, *step) for step in steps * rounds]
    page.close()
    return {"change_median_ms": median(delays), "change_max_ms": max(delays)}


def large_graph(browser, served, rounds):
    mission = scenes.wide(served, 1000)
    page, took = opened(browser, served, f"mission={mission.id}", ".node:nth-of-type(1000)")
    jobs = served.client.claim("task", mission_id=mission.id, limit=rounds, wait_s=30, lease_s=3600)
    changes = [
        delay_ms(page, lambda job=job: served.client.complete(job), f".node.green[title^='{job.task.key}:']")
        for job in jobs
    ]
    return {
        "graph_paint_ms": took,
        "graph_change_median_ms": median(changes),
        "graph_slowest_scroll_frame_ms": page.evaluate(SLOWEST_FRAME),
        "graph_open_task_ms": delay_ms(page, lambda: page.dispatch_event(".node[data-id='500']", "click"), ".panel"),
    }


def with_many_changes(served, directory, files):
    """Each file has 200 lines, of which three are changed, far enough apart to make three hunks."""
    for number in range(files):
        lines = (f"value_{line} = compute(part={number}, step={line})  # as measured\n" for line in range(200))
        (directory / f"module_{number:03}.py").write_text("".join(lines))
    task = {"key": "rename", "run": "sed -i -E '/^value_(20|90|160) /s/compute/estimate/' *.py"}
    mission = served.client.start({"goal": "Rename", "workdir": str(directory), "tasks": [task]})
    return served.client.wait(mission.id)


def long_tab(browser, served, mission, tab, selector, rounds):
    """Its first content beside the same mission's own page, and then scrolling, which starts at once."""
    own, place = f"mission={mission.id}", f"mission={mission.id}&tab={tab}"
    pairs = [
        (paint_ms(browser, served, own, ".node", 1), paint_ms(browser, served, place, selector, 1))
        for _ in range(rounds)
    ]
    page_ms, tab_ms = map(median, zip(*pairs, strict=True))
    page, _ = opened(browser, served, place, selector)
    frames = page.evaluate(FRAMES)
    page.close()
    return {
        f"{tab}_mission_page_ms": page_ms,
        f"{tab}_paint_ms": tab_ms,
        f"{tab}_paint_ratio": tab_ms / page_ms,
        f"{tab}_frames_dropped_of_300": sum(round(took / FRAME_MS) - 1 for took in frames if took > FRAME_MS),
        f"{tab}_slowest_frame_ms": max(frames),
    }


def measure(missions, rounds, on_postgres):
    with new_store(on_postgres) as store, tempfile.TemporaryDirectory() as directory:
        talkative = uvloop.run(fill(store, missions, entries=5000))
        with Served(store) as process, process.client() as client, chromium() as browser:
            served = SimpleNamespace(url=process.url, client=client)
            return {
                "missions": client.stats().by_status["satisfied"],
                "first_paint_ms": paint_ms(browser, served, "view=history", ".row", rounds),
                "first_mission_ms": paint_ms(browser, served, "view=history", ".node", rounds),
                "search_miss_ms": paint_ms(browser, served, "view=history&q=absent", ".empty", rounds),
                "center_cards_ms": paint_ms(browser, served, "page=center", ".card", rounds),
                "center_totals_ms": paint_ms(browser, served, "page=center", ".tiles", rounds),
                **change_delays(browser, served, 2 * rounds),
                **long_tab(
                    browser, served, with_many_changes(served, Path(directory), 500), "changes", ".lines", rounds
                ),
                **long_tab(browser, served, talkative, "transcript", ".entry", rounds),
                **large_graph(browser, served, rounds),
            }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="store 200 missions, not 100,000")
    parser.add_argument("--postgres", action="store_true", help="in place of SQLite")
    options = parser.parse_args()
    missions, rounds = (200, 2) if options.quick else (100_000, 5)
    print_figures(measure(missions, rounds, options.postgres))
