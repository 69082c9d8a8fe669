"""Images and PDFs, which a tool's result shows to the model beside its text."""

import json
import os
import subprocess
from collections.abc import Sequence

from missionlog.agents.environment import programs
from missionlog.agents.providers.config import ModelConfig
from missionlog.agents.providers.provider import Block
from missionlog.agents.roles.text import clipped
from missionlog.agents.tools.definitions import ToolError
from missionlog.agents.tools.media_reader import PAGE_TOKENS, PageRange
from missionlog.domain.shared.wording import brief

SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".bmp", ".tif", ".tiff", ".pdf")
MAX_PAGES = 20  # in one result
MAX_ATTACHED = 8  # to one result of an MCP tool


def is_media(path: str) -> bool:
    return os.path.splitext(path)[1].lower() in SUFFIXES


def show(
    name: str, content: bytes, config: ModelConfig, offset: int = 1, limit: int | None = None
) -> tuple[str, Block]:
    """What the model is told, and what else the result's entry holds. This blocks."""
    if offset < 1 or (limit is not None and limit < 1):
        raise ToolError("offset and limit count pages, and start at 1")
    room = config.prompt_tokens // 3 if config.facts.takes_pdfs else config.page_chars
    most = max(1, min(limit or MAX_PAGES, MAX_PAGES, room // PAGE_TOKENS))
    wanted = PageRange(offset, most, as_text=not config.facts.takes_pdfs)
    # -P: nothing from the current directory. A Ctrl-C passes a new process group by.
    command = [programs.PYTHON, "-P", "-m", "missionlog.agents.tools.media_reader", json.dumps(wanted)]
    done = subprocess.run(command, input=content, capture_output=True, process_group=0)
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        cause = brief(said, 500) if done.returncode > 0 else "decoding it took too much time or memory"
        raise ToolError(f"{name} cannot be shown: {cause}")
    read = json.loads(done.stdout)
    if "media" not in read:
        return clipped(read["text"], config.page_chars, "; ask for fewer pages"), {}
    if read["media"]["media_type"].startswith("image/") and not config.facts.takes_images:
        raise ToolError(f"{name} cannot be shown, as this model is not known to take images. {read['text']}")
    return read["text"], {"media": [read["media"]]}


def show_all(text: str, attached: Sequence[bytes], config: ModelConfig) -> tuple[str, Block]:
    """For an MCP result. One that cannot be shown does not spoil the rest."""
    texts, media = [text], []
    for number, content in enumerate(attached[:MAX_ATTACHED], 1):
        try:
            said, more = show(f"attachment {number}", content, config)
        except ToolError as error:
            said, more = f"[{error}]", {}
        texts.append(said)
        media += more.get("media", [])
    if left_out := attached[MAX_ATTACHED:]:
        texts.append(f"[{len(left_out)} more attachments are not shown]")
    return "\n".join(filter(None, texts)), {"media": media} if media else {}
