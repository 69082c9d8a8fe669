"""The entry point."""

import gc
import sys


def main() -> None:
    # Imports make many objects and little garbage. An engine's are fewer than this, so none is walked at the start.
    gc.set_threshold(300_000)
    try:
        from missionlog.cli.application import run  # here, so that Ctrl-C during the import prints no traceback

        run([*sys.argv[2:], "--help"] if sys.argv[1:2] == ["help"] else sys.argv[1:])
    except KeyboardInterrupt:
        sys.exit(130)
    finally:
        gc.freeze()  # or the interpreter would walk them once more as it ends
