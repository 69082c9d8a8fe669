"""A conversation: its messages, its one active mission, and plain messages that wait to be classified."""

from datetime import datetime, timedelta
from typing import Literal, NamedTuple

from immutables import Map
from msgspec import Struct

from missionlog.domain.mission.events import Claim, EarlierMessage
from missionlog.domain.mission.outcomes import Size
from missionlog.domain.mission.spec import MissionSpec, Profile, TaskSpec
from missionlog.domain.mission.state.work import Lease
from missionlog.domain.shared.access import Role
from missionlog.domain.shared.event import Event
from missionlog.domain.shared.structs import replace
from missionlog.domain.shared.wording import brief

CLASSIFY_TIMEOUT_S = 60
REMEMBERED_MESSAGES = 20
REMEMBERED_CHARS = 8_000  # of each


class ConversationEvent(Event, abstract=True):
    pass


class MessagePosted(ConversationEvent):
    """A person, or the platform, said something. `mission_id` is the run that it concerns."""

    author: Literal["user", "platform"]
    text: str
    mission_id: str | None = None
    agent: str | None = None  # the one that a person addressed


class MissionLinked(ConversationEvent):
    """This run is the conversation's own from here on."""

    mission_id: str


class ClassificationRequested(ConversationEvent):
    """A plain message arrived with no run active, so its size is to be judged."""

    text: str
    sender: str
    role: Role
    profile: Profile
    timeout_s: float = 60  # the default is for the events that were stored without it; never change it


class ClassificationStarted(Claim, ConversationEvent):
    """The oldest waiting message went to the small model."""


class MessageClassified(ConversationEvent):
    """The oldest waiting message has its size. With `fallback`, the classifier gave none."""

    size: Size
    fallback: str | None = None


class MessagesErased(ConversationEvent):
    """Earlier messages were erased: those about this mission or, with none, all of them."""

    mission_id: str | None


class Waiting(NamedTuple):
    request: ClassificationRequested
    since: datetime


class Conversation(Struct, frozen=True):
    version: int = 0
    mission_id: str | None = None
    waiting: tuple[Waiting, ...] = ()
    classified: int = 0
    leases: Map[str, Lease] = Map()
    title: str = ""  # the start of its first message
    agent: str | None = None  # the one that was addressed last
    updated_at: datetime | None = None
    recent: tuple[EarlierMessage, ...] = ()

    def said_before(self, text: str) -> tuple[EarlierMessage, ...]:
        """What a person's message may refer to. Those that were sent after it are left out."""
        message = _remembered("user", text.strip())
        places = [place for place, each in enumerate(self.recent) if each == message]
        return self.recent[: places[-1]] if places else ()

    @property
    def job(self) -> str:
        return f"classify-{self.classified + 1}"

    @property
    def gives_up_at(self) -> datetime | None:
        """Whether or not a classifier has claimed it, no message waits longer than this."""
        if not self.waiting:
            return None
        return self.waiting[0].since + timedelta(0, self.waiting[0].request.timeout_s)


def _remembered(author: Literal["user", "platform"], text: str) -> EarlierMessage:
    cut = text if len(text) <= REMEMBERED_CHARS else text[:REMEMBERED_CHARS] + "\n[cut here]"
    return EarlierMessage(author=author, text=cut)


def as_remembered(event: Event) -> EarlierMessage | None:
    """A platform's message that concerns no run is a receipt or help, and not worth remembering."""
    if isinstance(event, MessagePosted) and (event.author == "user" or event.mission_id):
        return _remembered(event.author, event.text.strip())
    return None


def _posted(conversation: Conversation, event: MessagePosted) -> Conversation:
    recent = conversation.recent
    if message := as_remembered(event):
        recent = (*recent[1 - REMEMBERED_MESSAGES :], message)
    title, agent = conversation.title or brief(event.text, 80), event.agent or conversation.agent
    return replace(conversation, recent=recent, title=title, agent=agent)


def evolve(conversation: Conversation | None, event: Event, at: datetime) -> Conversation:
    old = conversation or Conversation()
    new = replace(old, version=old.version + 1, updated_at=at)
    match event:
        case MessagePosted():
            return _posted(new, event)
        case MissionLinked():
            return replace(new, mission_id=event.mission_id)
        case ClassificationRequested():
            return replace(new, waiting=(*old.waiting, Waiting(event, at)))
        case ClassificationStarted():
            ends = old.gives_up_at or at
            lease = Lease(
                event.job,
                "classify",
                event.lease_hash,
                event.holder,
                event.lease_s,
                at,
                ends,
                ends,
                new.version,
            )
            return replace(new, leases=Map({event.job: lease}))
        case MessageClassified():
            return replace(new, waiting=old.waiting[1:], classified=old.classified + 1, leases=Map())
    return new


def spec_for(request: ClassificationRequested, size: Size) -> MissionSpec:
    """One answer, one continuing session, or a proposal."""
    goal, agent = request.text, request.profile.name
    if size == "simple":
        answer = TaskSpec(key="answer", title="Answer", prompt=goal)
        return MissionSpec(kind="batch", goal=goal, agent=agent, tasks=(answer,), propose=False)
    if size == "complex" and request.profile.missions_enabled:
        return MissionSpec(kind="batch", goal=goal, agent=agent, propose=True)
    return MissionSpec(kind="goal", goal=goal, agent=agent, propose=False)
