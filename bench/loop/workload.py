"""The agent loop, which every engine runs: in each turn the model writes 400 bytes, and reads another file of 4 KB."""

import sysconfig
import tempfile
from pathlib import Path

MODEL, KEY, MAX_TOKENS = "claude-opus-5-5", "sk-ant-made-up-0123456789", 16_000
SYSTEM = "You are a careful engineer. Read the files, one at a time, and say what you found."
FILES, FILE_BYTES, TEXT_BYTES = 200, 4096, 400
WARM_UP_SESSIONS, WARM_UP_TURNS = 4, 3


def source_code():
    """Real code, so that it escapes and compresses as real files do."""
    paths = sorted(Path(sysconfig.get_path("stdlib")).glob("[a-z]*.py"))[:60]
    return b"".join(path.read_bytes() for path in paths).decode("ascii", "ignore")


def files_to_read():
    folder, text = tempfile.TemporaryDirectory(prefix="agent-loop-"), source_code()
    for number in range(FILES):
        Path(folder.name, f"f{number}.txt").write_text(text[number * FILE_BYTES : (number + 1) * FILE_BYTES])
    return folder


def prompt(turns):
    return f"Read the files and report. turns={turns};"
