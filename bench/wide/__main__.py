"""Every route and command, on a small store and a large one, and missions of other shapes than the reference's.

Prints milliseconds, the slowest first. It fails if a route, a command or a tool of the MCP server was not timed.
"""

import argparse

from bench.wide import commands, routes, shapes
from bench.wide.scene import SIZES, scene_of

ON_A_SCENE = {"routes": routes, "commands": commands}


def print_table(columns):
    """`columns` has the figures of each size."""
    last = [*columns.values()][-1]
    print(*(f"{heading:>10}" for heading in columns))
    for name in sorted(last, key=last.get, reverse=True):
        print(*(f"{figures[name]:10,.1f}" for figures in columns.values()), "", name)


def figures_of(part, size, on_postgres):
    with scene_of(SIZES[size], on_postgres) as scene:
        return ON_A_SCENE[part].measure(scene)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("database", choices=["sqlite", "postgres"])
    parser.add_argument("--only", choices=[*ON_A_SCENE, "shapes"])
    parser.add_argument("--size", choices=SIZES, help="for routes and commands (default: both)")
    options = parser.parse_args()
    on_postgres, sizes = options.database == "postgres", [options.size] if options.size else SIZES
    for part in [options.only] if options.only else [*ON_A_SCENE, "shapes"]:
        if part == "shapes":
            print_table({"shapes": shapes.measure(on_postgres)})
        else:
            print_table({size: figures_of(part, size, on_postgres) for size in sizes})


if __name__ == "__main__":
    main()
