"""An erasure is signed with a key that is not in the database, so whoever can only write there cannot forge one."""

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from missionlog.domain.shared.erasure import Erasure

UNSIGNED = "0" * 128
_PURPOSE = b"missionlog erasure\n"  # the same key signs exports


def _field(signature: str) -> bytes:
    return b'"signature":"%s"' % signature.encode()


def signed(stored: bytes, key: Ed25519PrivateKey) -> bytes:
    """`stored` is the whole event, with `UNSIGNED` for its signature. So its actor and time are signed too."""
    return stored.replace(_field(UNSIGNED), _field(key.sign(_PURPOSE + stored).hex()))


def is_signed(stored: bytes, erasure: Erasure) -> bool:
    unsigned = stored.replace(_field(erasure.signature), _field(UNSIGNED))
    try:
        key = Ed25519PublicKey.from_public_bytes(bytes.fromhex(erasure.public_key))
        key.verify(bytes.fromhex(erasure.signature), _PURPOSE + unsigned)
    except (InvalidSignature, ValueError):
        return False
    return True
