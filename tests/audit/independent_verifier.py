"""Verifies an export from the description in docs/auditing.md alone: `python THIS_FILE EXPORT PUBLIC_KEY`."""

import json
import sys
from base64 import b64decode
from hashlib import sha256
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey


def contents_of(data):
    for change in data["changes"]:
        for side in (change.get("before"), change.get("after")):
            if side and (name := side.get("sha256")):
                yield name, side.get("size", 0), tuple(data.get("pieces", {}).get(name, [name]))


def verify(content, public_key):
    """Raises at the first fault, and gives the number of events."""
    *lines, seal = content.removeprefix(b"\xef\xbb\xbf").splitlines()
    link, heads, blobs, contents = b"", {}, {}, set()
    for number, text in enumerate(lines, 1):
        body, _, rest = text.rpartition(b',"linehash":"')
        link = sha256(link + body).hexdigest().encode()
        if rest != link + b'"}':
            raise ValueError(f"line {number} does not match its hash")
        line = json.loads(text)
        if number == 1 and (line["type"], line["data"]["format"]) != ("missionlog.ExportBegan", 1):
            raise ValueError("this is no export of format 1")
        if "stored" in line:
            stored = b64decode(line["stored"])
            event = json.loads(stored)
            stream = event["id"].rpartition("/")[0]
            version, head = heads.get(stream, (0, ""))
            if (event["id"], event["prev"], event["data"]) != (f"{stream}/{version + 1}", head, line["data"]):
                raise ValueError(f"line {number} breaks the chain of {stream}")
            heads[stream] = version + 1, sha256(stored).hexdigest()
            if line["type"] in ("missionlog.FilesChanged", "missionlog.FilesMerged"):
                contents.update(contents_of(event["data"]))
        elif line["type"] == "missionlog.Blob":
            blobs[line["sha256"]] = b64decode(line["data_base64"])
            if sha256(blobs[line["sha256"]]).hexdigest() != line["sha256"]:
                raise ValueError(f"line {number} is not the blob that it names")
    for name, size, pieces in contents:
        if all(piece in blobs for piece in pieces):
            whole = b"".join(blobs[piece] for piece in pieces)
            if (sha256(whole).hexdigest(), len(whole)) != (name, size):
                raise ValueError(f"the pieces of {name} do not add up")
    body, _, rest = seal.rpartition(b',"signature":"')
    signature = bytes.fromhex(rest[:128].decode())
    if rest != signature.hex().encode() + b'"}':
        raise ValueError("the last line is no seal")
    signed = sha256(link + body).hexdigest().encode()
    Ed25519PublicKey.from_public_bytes(bytes.fromhex(public_key)).verify(signature, signed)
    return sum(version for version, _ in heads.values())


if __name__ == "__main__":
    print(verify(Path(sys.argv[1]).read_bytes(), sys.argv[2]), "events")
