"""The entry point."""

import sys


def main() -> None:
    try:
        from missionlog.cli.application import run  # here, so that Ctrl-C during the import prints no traceback

        run([*sys.argv[2:], "--help"] if sys.argv[1:2] == ["help"] else sys.argv[1:])
    except KeyboardInterrupt:
        sys.exit(130)
