"""What the capped child runs."""

from contextlib import redirect_stderr, redirect_stdout
from io import StringIO

from missionlog.cli import application

CAP_BYTES = 2**30


def command(*arguments):
    """Its exit code, and all that it printed."""
    printed = StringIO()
    try:
        with redirect_stdout(printed), redirect_stderr(printed):
            application.run([str(argument) for argument in arguments])
    except SystemExit as exited:
        return exited.code, printed.getvalue()
