"""A command that somebody asked for, which takes effect once however often it is retried."""

import asyncio
import hmac
import secrets
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from missionlog.commands.runtime.batch import RefusalWithEvents, Tx
from missionlog.commands.runtime.writer import Writer
from missionlog.domain.shared import errors
from missionlog.domain.shared.access import Actor
from missionlog.domain.workspace.receipt import RequestRecorded
from missionlog.store.log.codec import TokenUsed
from missionlog.store.log.streams import request_stream

T = TypeVar("T")
Shown = TypeVar("Shown")
_REFUSALS = {kind.status: kind for kind in errors.Refusal.__subclasses__()}


class Key(NamedTuple):
    """An idempotency key, with its route. `fingerprint` stands for the body."""

    of_workspace: bytes  # the same whichever token of the workspace sends it
    fingerprint: str
    of_token: bytes = b""  # known only to the holder of the token that sent it

    def derive(self, purpose: str) -> str:
        return hmac.digest(self.of_workspace, purpose.encode(), "sha256").hex()

    def derive_secret(self, purpose: str) -> str:
        return hmac.digest(self.of_token or self.of_workspace, purpose.encode(), "sha256").hex()


@dataclass(frozen=True, slots=True)
class Request:
    actor: Actor
    key: Key | None = None
    retry_key: Key | None = None  # a second key, which the server derives from the body
    correlation: str = field(default_factory=lambda: secrets.token_hex(16))

    def new_id(self, purpose: str) -> str:
        """A retry derives the same one with any token of the workspace. So can whoever guesses the key."""
        return self.key.derive(purpose) if self.key else secrets.token_hex(32)

    def secret(self, purpose: str) -> str:
        """A retry derives the same one only with the same token, so that none has to be stored."""
        return self.key.derive_secret(purpose) if self.key else secrets.token_hex(32)


def submit(writer: Writer, request: Request, command: Callable[[Tx], T]) -> asyncio.Future[T]:
    """With a key, the command's answer is stored, so it must be plain JSON and hold no secret."""
    return submit_and_read(writer, request, command, lambda _, answer: answer)


def submit_and_read(
    writer: Writer, request: Request, command: Callable[[Tx], T], read: Callable[[Tx, T], Shown]
) -> asyncio.Future[Shown]:
    """`read` looks at what the command, or its first try, has left. A read after the commit could meet an outage."""
    for key in (request.retry_key, request.key):
        if key:
            command = _with_receipt(request.actor.workspace, key, command)
    actor = request.actor
    token = TokenUsed(actor.token_id, actor.token_name) if actor.token_name else None
    return writer.submit(lambda tx: read(tx, command(tx)), actor.name, request.correlation, token)


def _with_receipt(workspace: str, key: Key, command: Callable[[Tx], T]) -> Callable[[Tx], T]:
    stream = request_stream(workspace, key.derive("receipt")[:32])
    in_format_1 = request_stream(workspace, key.derive_secret("receipt")[:32])  # there a key belongs to its token

    def decide(tx: Tx) -> Any:
        receipt: RequestRecorded | None = (
            tx.stream(in_format_1, probably_new=True).state or tx.stream(stream, probably_new=True).state
        )
        if receipt is None:
            try:
                answer = command(tx)
            except RefusalWithEvents as recorded:
                refused = (recorded.refusal.status, str(recorded.refusal))
                tx.emit(stream, [RequestRecorded(fingerprint=key.fingerprint, refused=refused)])
                raise
            if answer != []:  # a claim that found nothing may be tried again
                tx.emit(stream, [RequestRecorded(fingerprint=key.fingerprint, answer=answer)])
            return answer
        must_be_a_retry(receipt.fingerprint, key.fingerprint)
        if receipt.refused:
            raise _REFUSALS[receipt.refused[0]](receipt.refused[1])
        return receipt.answer

    return decide


def must_be_a_retry(first_fingerprint: str, fingerprint: str) -> None:
    if fingerprint != first_fingerprint:
        raise errors.Invalid("this Idempotency-Key was already used with another body; use a new key")
