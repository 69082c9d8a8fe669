"""Git's base 85. The standard library's loops over each word in Python, and takes several times as long."""

from base64 import b85encode

_WORDS = 4096  # at a time
_LANE_BYTES = 8
_LANE_BITS = 8 * _LANE_BYTES
_ALPHABET = bytes(b85encode(digit.to_bytes(4))[-1] for digit in range(85)).ljust(256)
# For any word of 32 bits, `word * _RECIPROCAL >> _SHIFT` is `word // 85`, and the product fits a lane.
_SHIFT = 38
_RECIPROCAL = 2**_SHIFT // 85 + 1
_QUOTIENTS = int.from_bytes((2 ** (_LANE_BITS - _SHIFT) - 1).to_bytes(_LANE_BYTES) * _WORDS)


def encode(content: bytes) -> bytes:
    """The same as `b85encode(content, pad=True)`."""
    content += bytes(-len(content) % 4)
    runs = (content[start : start + 4 * _WORDS] for start in range(0, len(content), 4 * _WORDS))
    return b"".join(map(_digits, runs)).translate(_ALPHABET)


def _digits(words: bytes) -> bytearray:
    """Each word gets a lane in one long integer, so that one operation on it works on them all."""
    lanes = bytearray(len(words) // 4 * _LANE_BYTES)
    for place in range(4):
        lanes[_LANE_BYTES - 4 + place :: _LANE_BYTES] = words[place::4]
    left = digits = int.from_bytes(lanes)
    for place in range(4):
        left = (left * _RECIPROCAL >> _SHIFT) & _QUOTIENTS
        digits += left * ((256 - 85) << 8 * place)  # what is left now counts 256 times, and not 85
    in_lanes, packed = digits.to_bytes(len(lanes)), bytearray(len(words) // 4 * 5)
    for place in range(5):
        packed[place::5] = in_lanes[_LANE_BYTES - 5 + place :: _LANE_BYTES]
    return packed
