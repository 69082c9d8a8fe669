"""Pieces of wording that the feed, chat replies, prompts and the command line share."""


def brief(text: str, limit: int = 200) -> str:
    line = " ".join(text[: limit * 2].split())
    return line if len(line) <= limit and len(text) <= limit * 2 else line[: limit - 1] + "…"


def because(reason: str) -> str:
    return f": {brief(reason, 500)}" if reason else ""


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
