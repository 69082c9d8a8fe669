"""A request that the scripted Messages API received, as scripts and assertions read it."""

import json
import re
from dataclasses import dataclass, field

from tests.support import messages_rules as rules

ROLES = ("planner", "worker", "evaluator", "verifier", "summariser", "classifier", "handover")


@dataclass
class Request:
    body: dict
    usage: dict = field(default_factory=dict)  # as it was billed
    headers: dict = field(default_factory=dict)

    @property
    def system(self):
        return "".join(block["text"] for block in rules.as_blocks(self.body.get("system", [])))

    @property
    def role(self):
        named = re.match(r"You are (?:the|a) (\w+)", self.system)
        return named[1] if named and named[1] in ROLES else "guest"

    @property
    def turn(self):
        """How many replies the conversation holds already."""
        return sum(message["role"] == "assistant" for message in self.body["messages"])

    @property
    def tools(self):
        return [tool["name"] for tool in self.body.get("tools", [])]

    @property
    def text(self):
        """All that the model has been told, tool results included, apart from the system prompt."""
        return "\n".join(_words(message) for message in self.body["messages"] if message["role"] == "user")

    @property
    def last(self):
        """What it has been told since its last reply."""
        return _words(self.body["messages"][-1])

    @property
    def results(self):
        """The tool results since its last reply."""
        return [b for b in rules.as_blocks(self.body["messages"][-1]["content"]) if b["type"] == "tool_result"]

    @property
    def task(self):
        """The key of a worker's or verifier's task."""
        return json.loads(re.search(r'<task key=(".*")>', self.text)[1])

    @property
    def criteria(self):
        return re.findall(r'<criterion id="(c\d+)"', self.text)

    @property
    def completed(self):
        """The keys of the completed tasks that a planner or evaluator is shown."""
        return [json.loads(key) for key in re.findall(r'<record name=(".*") status="completed">', self.text)]


def _words(message):
    blocks = rules.as_blocks(message["content"])
    return "\n".join(_words(block) if "content" in block else block.get("text", "") for block in blocks)
