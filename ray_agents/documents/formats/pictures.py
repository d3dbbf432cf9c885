"""Image files, and scans that were pasted into a document, by OCR."""

import warnings
from io import BytesIO
from typing import BinaryIO

from ray_agents.core.errors import UsageError
from ray_agents.documents import ocr, watchdog
from ray_agents.documents.blocks import Block
from ray_agents.documents.document import Document
from ray_agents.documents.formats.common import contents
from ray_agents.documents.layout.columns import reading_order
from ray_agents.documents.layout.pages import PrintedPage, page_blocks

MAX_PIXELS = 100_000_000
MAX_PAGES = 500  # of a TIFF


def read_picture(file: BinaryIO, name: str) -> Document:
    if not ocr.is_installed():
        raise UsageError(f"{name} is a picture, which is read only by OCR: {ocr.INSTALL}")
    return Document(_blocks(contents(file, name), name))


def embedded_scan(data: bytes, name: str, problems: list[str]) -> list[Block]:
    if not ocr.is_installed():
        problems.append(f"{name} has large pictures that were not read. For OCR: {ocr.INSTALL}")
        return []
    try:
        return _blocks(data, name)
    except (OSError, ValueError):
        problems.append(f"{name} has a large picture that could not be opened.")
        return []


def _blocks(data: bytes, name: str) -> list[Block]:
    from PIL import Image, ImageOps

    with warnings.catch_warnings(action="ignore"):  # of a size that we check ourselves
        source = Image.open(BytesIO(data), formats=("PNG", "JPEG", "TIFF", "WEBP", "BMP", "GIF"))
    count = getattr(source, "n_frames", 1) if source.format == "TIFF" else 1
    pages = []
    for number in range(count):
        source.seek(number)
        if source.width * source.height > MAX_PIXELS or count > MAX_PAGES:
            raise UsageError(
                f"{name} is over {MAX_PIXELS // 10**6} megapixels or {MAX_PAGES} pages: split it."
            )
        picture = ImageOps.exif_transpose(source).convert("RGBA")
        picture.thumbnail((ocr.PIXELS, ocr.PIXELS))
        picture = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture)
        scale = 800 / max(picture.size)  # to about the points of a page
        lines = reading_order(ocr.words_in(picture, scale), [])
        box = (0, 0, picture.width * scale, picture.height * scale)
        pages.append(PrintedPage((number + 1) * (count > 1), box, lines, ocr=True))
        watchdog.progress()
    return page_blocks(pages)
