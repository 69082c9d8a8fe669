"""Makes an image or a PDF fit for a model. It is a program of its own, as a bad file can hang or crash a decoder.

It takes the file on stdin and a `PageRange` as its argument, and prints JSON. If it fails, stderr ends with the cause.
"""

import json
import resource
import signal
import sys
from base64 import b64encode
from contextlib import suppress
from io import BytesIO
from math import ceil
from typing import Any, NamedTuple

TIMEOUT_S = 30
MAX_MEMORY_BYTES = 2**31
IMAGE_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "BMP", "TIFF")
LONGEST_SIDE = 1568  # the API takes 2,000 pixels in a request of many images, but most models then scale to this
PATCH_SIDE = 28  # each square of this size is a token
MAX_PNG_BYTES = 2**20  # a larger one is sent as JPEG
MAX_PDF_BYTES = 4 * 2**20
PAGE_TOKENS = 5_000  # a full page, which is read both as text and as an image


class PageRange(NamedTuple):
    first: int
    most: int
    as_text: bool


def _image(content: bytes) -> dict[str, Any]:
    """It is always encoded anew, so that what is sent is whole and of the type that it is said to be."""
    from PIL import Image, ImageOps, UnidentifiedImageError

    try:
        opened = Image.open(BytesIO(content), formats=IMAGE_FORMATS)
    except UnidentifiedImageError:
        raise ValueError(f"it is not a PDF, nor an image in any of {', '.join(IMAGE_FORMATS)}") from None
    said = f"a {opened.format} image of {opened.width} by {opened.height} pixels"
    image = ImageOps.exif_transpose(opened)
    if image.mode.startswith("I;16"):  # converting alone would turn nearly all of it white
        image = image.convert("I").point(lambda value: value / 256)
    image = image.convert("RGBA")
    if max(image.size) > LONGEST_SIDE:
        image.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
        said += f", scaled to {image.width} by {image.height}"
    image.info.clear()
    media_type, encoded = "image/png", BytesIO()
    image.save(encoded, "PNG")
    if encoded.tell() > MAX_PNG_BYTES:
        media_type, encoded = "image/jpeg", BytesIO()
        Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB").save(encoded, "JPEG")
    tokens = ceil(image.width / PATCH_SIDE) * ceil(image.height / PATCH_SIDE)
    return {"text": f"[{said}]", "media": _media(media_type, encoded, 1, tokens)}


def _pdf(content: bytes, wanted: PageRange) -> dict[str, Any]:
    """The pages are copied to a new file, as the API takes none that is long or encrypted."""
    from pypdf import PdfReader, PdfWriter

    pages = PdfReader(BytesIO(content)).pages
    if wanted.first > len(pages):
        raise ValueError(f"it has only {len(pages)} pages")
    chosen = list(pages[wanted.first - 1 : wanted.first - 1 + wanted.most])
    while not wanted.as_text:
        writer, encoded = PdfWriter(), BytesIO()
        for page in chosen:
            writer.add_page(page)
        writer.write(encoded)
        if encoded.tell() <= MAX_PDF_BYTES:
            media = _media("application/pdf", encoded, len(chosen), len(chosen) * PAGE_TOKENS)
            return {"text": _which_pages(wanted.first, len(chosen), len(pages)), "media": media}
        if len(chosen) == 1:
            break
        chosen = chosen[: len(chosen) // 2]
    texts = [_which_pages(wanted.first, len(chosen), len(pages)), "[only their text can be shown]"]
    return {"text": "\n".join([*texts, *(page.extract_text() for page in chosen)])}


def _which_pages(first: int, count: int, total: int) -> str:
    more = f"; read on with offset={first + count}" if first + count <= total else ""
    return f"[pages {first} to {first + count - 1} of a PDF of {total}{more}]"


def _media(media_type: str, encoded: BytesIO, pages: int, tokens: int) -> dict[str, Any]:
    return {"media_type": media_type, "data": b64encode(encoded.getvalue()).decode(), "pages": pages, "tokens": tokens}


def main() -> None:
    signal.alarm(TIMEOUT_S)
    with suppress(ValueError, OSError):  # the limit is lower already, or the system has none
        resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
    content, wanted = sys.stdin.buffer.read(), PageRange(*json.loads(sys.argv[1]))
    try:
        is_pdf = content.lstrip().startswith(b"%PDF-")
        print(json.dumps(_pdf(content, wanted) if is_pdf else _image(content)))
    except Exception as error:  # a decoder fails in many ways
        sys.exit(str(error) or type(error).__name__)


if __name__ == "__main__":
    main()
